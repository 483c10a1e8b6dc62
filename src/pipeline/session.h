/*
 * A session of opcontrol or operf as one recording. Its files may be wisprof's or OProfile's own. The path is that of
 * a session directory, of one session in it, or of what oparchive made.
 */
#pragma once

#include "pipeline/load.h"

/* Whether the folder is a session directory or an archive, or holds OProfile's sample files: not just recordings. */
bool wisp_is_session(const char *path);
/* `paths` are where the binaries of OProfile's files may be, and may be NULL. */
bool wisp_open_session(struct wisp_opened_input *input, const char *path, const struct wisp_symbol_paths *paths,
                       struct wisp_error *error);
