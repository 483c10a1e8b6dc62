/* Folded stacks: a line `root;...;leaf N` for each, where N is its weight in units of the mean sample. */
#pragma once

#include "profile/selection.h"

/* False when out of memory. */
bool wisp_write_folded(FILE *out, const struct wisp_selection *selection);
