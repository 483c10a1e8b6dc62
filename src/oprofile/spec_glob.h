/* Globs over bytes. It is fnmatch with no flags and no named classes, which in a static build would cost 15 KiB. */
#pragma once

#include "base/util.h"

/* `*` crosses slashes; `?`, `[a-z]`, `[!a-z]` and a backslash have their usual meanings. */
bool wisp_op_glob_matches(const char *glob, const char *text);
