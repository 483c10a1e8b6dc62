/*
 * The source line of an address, and the calls that were inlined there, from a file's DWARF. An optional part.
 * A compilation unit is indexed when it is first hit. For one thread.
 *
 * Views need none of this: the loader has put the answers into the profile's frames and lines.
 */
#pragma once

#include "base/error.h"
#include "image/elf.h"

enum {
    WISP_MAX_INLINE_DEPTH = 256
};

/* A line within a function. Its strings last as long as the wisp_lines. */
struct wisp_source_place {
    const char *function; /* mangled where the compiler says how; empty if unknown */
    const char *file;     /* as it was compiled; NULL if unknown */
    uint32_t line;        /* 0 if unknown */
    /* Where the function is defined, which tells namesakes apart. */
    const char *function_file;
    uint32_t function_line;
};

/* The function that holds the code comes first. Each further one was inlined at the line of the one before. */
struct wisp_inline_chain {
    const struct wisp_source_place *places;
    size_t count; /* 0 if nothing is known */
};

struct wisp_lines;

/* Whether this build can read DWARF. */
bool wisp_lines_are_supported(void);
/* The same, with an error that sends the user to the workstation to run `command`. */
bool wisp_require_lines(const char *command, struct wisp_error *error);

/* `shared` is the file that dwz has moved parts to, or NULL. Both must stay open for as long as the result. */
struct wisp_lines *wisp_lines_open(struct wisp_elf *elf, struct wisp_elf *shared, struct wisp_error *error);
void wisp_lines_free(struct wisp_lines *lines);
/* `address` is a link-time one. The chain is valid until the next search. False when out of memory. */
bool wisp_lines_find(struct wisp_lines *lines, uint64_t address, struct wisp_inline_chain *chain);
