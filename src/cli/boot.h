/* wisprof as `init=` on the kernel's command line. docs/long-runs.md says how it is used. */
#pragma once

#include <stdbool.h>

bool wisp_is_started_as_init(void);
/* Starts a recorder of the whole system, and becomes the real init. It returns only if there is none to be run. */
int wisp_boot(char **arguments);
