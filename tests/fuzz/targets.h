/*
 * One fuzz target for each parser. A target takes any bytes, and must neither crash, leak nor hang. `./dev fuzz` drives
 * them with libFuzzer, and the tests replay inputs through them.
 */
#pragma once

#include "fake_root.h"

typedef void fuzz_target(struct wisp_bytes input);

/* recordings.c */
fuzz_target fuzz_wisp, fuzz_perf, fuzz_folded, fuzz_session, fuzz_stream;
/* images.c */
fuzz_target fuzz_elf, fuzz_cfi, fuzz_exidx, fuzz_code, fuzz_lines, fuzz_zip;
/* texts.c */
fuzz_target fuzz_text;

/* Makes the folder `fake_root`, which lasts until the exit. Ends the program if there is no such target. */
fuzz_target *start_target(const char *name);
/* Puts the bytes in that folder, in place of any file of this name, and returns its path until the next call. */
const char *file_of(const char *name, struct wisp_bytes bytes);
/* Takes the first byte off the input, as a choice among so many. */
unsigned take_choice(struct wisp_bytes *input, unsigned count);
