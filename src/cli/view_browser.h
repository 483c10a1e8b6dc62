/* Opens a file in the user's browser: the first of $BROWSER's commands that starts, or else the desktop's own. */
#pragma once

#include "base/error.h"

/* It does not wait for the browser to end. The error says why none was opened. */
bool wisp_open_in_browser(const char *path, struct wisp_error *error);
