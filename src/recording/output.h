/*
 * Creates the file for a recording, safely for root in a folder that others can write to.
 *
 * A new file is created exclusively, with mode 0600, and under sudo is given to the user who ran sudo. A regular file
 * that is in the way becomes PATH.old. A device or a FIFO is written to as it is, unless the FIFO is another user's. A
 * symbolic link is refused, except for /dev/stdout and /dev/fd/N.
 */
#pragma once

#include "base/error.h"

#define WISP_OLD_SUFFIX ".old"

struct wisp_output {
    int fd;
    const char *path;
    bool created, kept_old, kept_older;
};

/* A path of "-" means standard output, of which it takes a duplicate. The path must outlive the output. */
bool wisp_output_open(struct wisp_output *output, const char *path, struct wisp_error *error);
/* The same in two steps, between which an earlier PATH.old is only set aside. */
bool wisp_output_begin(struct wisp_output *output, const char *path, struct wisp_error *error);
void wisp_output_confirm(struct wisp_output *output);
/* For a run that never started: closes and removes a file that was created, and puts back those before. */
void wisp_output_discard(struct wisp_output *output);
/* Under sudo, makes a file or folder that root has just created belong to the user who ran it. */
void wisp_give_to_sudo_user(int fd);
