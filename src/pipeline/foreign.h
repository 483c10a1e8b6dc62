/* Recognises other tools' files by their content, and converts them. The lean build only says where to take them. */
#pragma once

#include "pipeline/load.h"

/* Whether it is the folder that `perf record --threads` writes. */
bool wisp_is_perf_folder(const char *path);
/* Replaces the input by a temporary recording, unless it is one of wisprof's. `paths` may be NULL. */
bool wisp_convert_foreign(struct wisp_opened_input *input, const struct wisp_symbol_paths *paths,
                          struct wisp_error *error);
