/* C++ and Rust names, an optional part. */
#pragma once

/* The readable name, in memory from malloc. NULL if the name is not mangled, or if this build cannot demangle. */
char *wisp_demangle(const char *name);
