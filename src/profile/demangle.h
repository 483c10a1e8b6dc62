/* C++ and Rust names, an optional part. */
#pragma once

/* The readable name, in memory from malloc. NULL if it is not mangled, is past the limits, or this build cannot. */
char *wisp_demangle(const char *name);
