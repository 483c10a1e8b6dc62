/* Which of the workstation's files stand for each image, and why others were refused. */
#pragma once

#include "base/json.h"
#include "profile/rows.h"

/* `images` are rows by image. */
void wisp_print_files(FILE *out, const struct wisp_selection *selection, const struct wisp_rows *images);
/* Writes the key "files" and its object. */
void wisp_write_json_files(struct wisp_json *json, const struct wisp_image_files *files);
