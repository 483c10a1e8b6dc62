/* Opens whatever a command was given as its recording, and loads it. */
#pragma once

#include "pipeline/builds.h"
#include "profile/profile.h"

struct wisp_opened_input {
    int fd;                                            /* the caller's to close */
    const char *name;                                  /* for messages */
    const char *path;                                  /* under which it can be read a second time; NULL for a stream */
    char own_path[sizeof("/proc/self/fd/2147483647")]; /* `path` may point here */
    bool has_all_names;                                /* just converted, with every file that a revision would find */
};

/*
 * "-" is standard input, a directory is a session, and another tool's file is converted. `paths` are places where their
 * binaries may be, or NULL.
 */
bool wisp_open_input(struct wisp_opened_input *input, const char *path, const struct wisp_symbol_paths *paths,
                     struct wisp_error *error);
/* Loads it with what the workstation's files add, unless `paths` is NULL. Free the profile even after a failure. */
bool wisp_load_file(struct wisp_profile *profile, const char *path, const struct wisp_load_options *options,
                    const struct wisp_symbol_paths *paths, struct wisp_error *error);
