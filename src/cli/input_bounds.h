/* Turns --from, --to, and a --time by another clock, into a range of the recording's own time. */
#pragma once

#include "cli/input.h"

/* If any of those is given, this reads the recording once for its markers and clocks. */
bool wisp_input_resolve_bounds(struct wisp_input *input, const char *path, struct wisp_error *error);
/* Fails if the recording is not tied to the clock that was asked for. */
bool wisp_input_check_clock(const struct wisp_input *input, const struct wisp_profile *profile,
                            struct wisp_error *error);
