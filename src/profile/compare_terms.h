/* Whether runs can be compared, and on which terms. Private to the comparison. */
#pragma once

#include "profile/compare.h"

bool wisp_check_comparable(const struct wisp_runs *sides, struct wisp_error *error);
/* Of all that was sampled, the part that the run lacks. */
double wisp_lost_share(const struct wisp_compared_run *run);
/* Whether each run is of a command, from its start to its end. */
bool wisp_runs_are_whole(const struct wisp_runs *sides);
/* Why the runs need not have done the same work, or NULL. */
const char *wisp_why_work_may_differ(const struct wisp_runs *sides);
