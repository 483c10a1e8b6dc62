/* Creates the file for a result in text, safely for root in a folder that others can write to. */
#pragma once

#include "base/error.h"

/* It empties a file that is there. A symbolic link is followed only if it is this user's, root's or sudo's caller's. */
FILE *wisp_create_text_file(const char *path, struct wisp_error *error);
