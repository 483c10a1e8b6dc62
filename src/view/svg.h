/* A static flame graph. Only the full build has it: ask wisp_require_pages first. */
#pragma once

#include "profile/selection.h"

/* The selection must have samples. False when out of memory. */
bool wisp_write_svg(FILE *out, const struct wisp_selection *selection);
