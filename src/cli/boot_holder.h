/*
 * Holds a boot's recording in memory, and keeps a file up to date with it from the moment that one can be written.
 * The path is as init sees it. If a mount comes to hide the file, it is written again in the new place.
 */
#pragma once

#include <stdbool.h>

/* Returns a while after the pipe has ended and all is stored, or on SIGTERM. False if it never could be stored. */
bool wisp_hold_boot_recording(int pipe_fd, const char *path);
