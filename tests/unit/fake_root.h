/* A temporary folder that stands for another machine's root, with its /proc and /sys. */
#pragma once

#include "support.h"

extern char fake_root[];

/* The setup and teardown of a test. */
int make_root(void **unused);
int remove_root(void **unused);

/* Each makes the file, and its folders, if need be. `name` is relative to the root. */
void append_bytes_to(const char *name, struct wisp_bytes bytes);
void append_to(const char *name, const char *text);
