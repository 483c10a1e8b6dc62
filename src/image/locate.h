/*
 * Finds the files of one build of a program or library: its code, and its symbols and debug tables. A file counts only
 * if it is of that very build. docs/symbols.md gives the order of the search.
 */
#pragma once

#include "base/text.h"
#include "image/elf.h"
#include "image/folder.h"

/* What tells builds apart: the build id if there is one, else the checksum. */
struct wisp_build {
    struct wisp_bytes id;
    uint32_t code_checksum;
};

struct wisp_wanted_file {
    const char *path; /* on the machine where it ran */
    struct wisp_build build;
    uint64_t code_address, code_size; /* of its first segment with code */
    uint64_t file_size;               /* a file of this size is taken for the same, whose symbols are no news */
    bool for_unwinding;               /* symbols alone are not enough */
    bool for_lines;                   /* only DWARF is of use */
    bool may_download;                /* from debuginfod, when all else has failed */
    const char *hint;                 /* a file on this machine to try first, or NULL */
    /* In a search for lines, this is told of each file that should have had them, unless it is NULL. */
    void (*observe)(void *context, const char *path, const char *reason, bool is_other_build);
    void *context;
};

/* Either file may be missing; test it with wisp_elf_is_parsed. */
struct wisp_located {
    struct wisp_elf binary; /* has the code */
    struct wisp_elf debug;  /* has what is wanted, and the binary lacks */
    char *binary_path, *debug_path;
    /* A file of another build that stood where the right one should. NULL if none did, or if that did no harm. */
    char *refused_path;
    struct wisp_short_text refused_build;
};

#define WISP_NOTHING_LOCATED ((struct wisp_located){.binary = WISP_NO_ELF, .debug = WISP_NO_ELF})

/* Searches the folders, and then this machine's own files. Close the result whatever was found. */
void wisp_locate(struct wisp_folder *folders, size_t folder_count, const struct wisp_wanted_file *wanted,
                 struct wisp_located *located);
/* Whichever of the two has DWARF, or NULL. `path` may be NULL. */
struct wisp_elf *wisp_located_with_lines(struct wisp_located *located, const char **path);
void wisp_located_close(struct wisp_located *located);

/* For a binary at `path` on this machine: looks only by build id and by debug link. False if there is none. */
bool wisp_open_debug_file(struct wisp_elf *binary, const char *path, struct wisp_elf *debug);

/* A debug file describes code, but does not hold it. */
bool wisp_elf_has_code(const struct wisp_elf *elf);
bool wisp_elf_is_of_build(struct wisp_elf *elf, struct wisp_build build);
/* "build id 3f2a...", or "code checksum 1c291ca3". */
struct wisp_short_text wisp_format_build(struct wisp_build build);
/* The same for a file, in the terms in which it was compared with `other`. */
struct wisp_short_text wisp_format_build_of(struct wisp_elf *elf, struct wisp_build other);
