/* The user's cache of files that were pulled from targets. Each is named by its build, and may be deleted at will. */
#pragma once

#include <limits.h>

#include "image/locate.h"

/* Where the file would be. False if the build cannot be told from others, or the user has no home. */
bool wisp_build_cache_path(struct wisp_build build, char path[PATH_MAX]);
