/* One spelling for each source file, however the compilation units reached it. */
#pragma once

#include <limits.h>

/* `folder` is where the compiler ran, or NULL. The result has no "." in it, and ".." only at its start. */
void wisp_tidy_source_path(const char *folder, const char *path, char tidy[PATH_MAX]);
