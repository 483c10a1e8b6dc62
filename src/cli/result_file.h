/* Where a command writes a result: the file that the user named, or standard output for NULL. */
#pragma once

#include "base/error.h"

/* Refuses a path that is this recording's own. */
bool wisp_result_check(const char *path, const char *recording, struct wisp_error *error);
/* Refuses a path that is any recording's. wisp_result_open does so too. */
bool wisp_result_spares_recording(const char *path, struct wisp_error *error);
FILE *wisp_result_open(const char *path, struct wisp_error *error);
/* Closes a file, and reports a failed write, or else that the writer ran out of memory. */
bool wisp_result_close(FILE *out, const char *path, bool had_memory, struct wisp_error *error);
