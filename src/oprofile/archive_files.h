/* Writes files into a folder under paths that come from sessions and debug info. Each says why if it fails. */
#pragma once

#include "oprofile/report_query.h"

/* FOLDER/PATH with its parents made. No ".." in the path leaves the folder. NULL if it is the file `source` itself. */
const char *wisp_op_prepare_path(struct wisp_op_query *query, const char *folder, const char *path, const char *source);
/* Copies `source` to FOLDER/PATH, with its mode and time of change. */
bool wisp_op_copy_into(struct wisp_op_query *query, const char *folder, const char *path, const char *source);
/* Replaces a file with the buffer's bytes. */
bool wisp_op_write_file(const struct wisp_op_query *query, const char *path, struct wisp_bytes bytes);
