/* The file with one image's debug info: finds it, opens it, and keeps what a user may ask about that search. */
#pragma once

#include "base/interner.h"
#include "pipeline/builds.h"
#include "profile/reviser.h"

struct wisp_debug_files {
    struct wisp_located own;
    struct wisp_located shared; /* the file that dwz made */
    struct wisp_lines *lines;   /* NULL if there are none */
    uint64_t kernel_text;       /* the link-time address of _text */
    struct wisp_image_files account;
    struct wisp_interner texts; /* of the account */
};

/* Sought once for each build. `vmlinux` is the user's file, or NULL. NULL when out of memory. */
struct wisp_debug_files *wisp_debug_files_get(struct wisp_builds *builds, const struct wisp_image_entry *image,
                                              const char *vmlinux);
void wisp_debug_files_free(struct wisp_debug_files *files);
