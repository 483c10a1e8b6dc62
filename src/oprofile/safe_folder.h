/*
 * Changes a session directory, safely for root in one that a user owns. Everything goes through descriptors of folders.
 * Root follows a symbolic link only if root must have made it, or if it leads to a folder of the user who made it.
 * Files are always created afresh, so no hard link or FIFO is written to either. What is created belongs to the user
 * who ran sudo, and follows the umask.
 */
#pragma once

#include "base/error.h"

/* All that return a descriptor return -1 with errno; ELOOP stands for a link that is not trusted. */
int wisp_folder_open(const char *path, bool may_create);
/* Within a session, not even a user's link to their own folder is followed. */
int wisp_folder_enter(int folder, const char *name, bool may_create);
/* Fails with EEXIST if the name is taken. */
int wisp_folder_create_file(int folder, const char *name);
/* Replaces the file with one line. False with errno. */
bool wisp_folder_write_line(int folder, const char *name, const char *line);
/* Removes a file or a whole tree. One that is missing is no failure. False with errno. */
bool wisp_folder_remove(int folder, const char *name);
/* Calls `visit` for each entry until it returns false. Returns whether it never did. */
bool wisp_folder_each(int folder, bool (*visit)(void *context, int folder, const char *name), void *context);

/* Says why a folder could not be opened, by errno, and returns false. */
bool wisp_folder_fail(struct wisp_error *error, const char *path);
