/* What a live recording says of its own run. `started_at` is by wisp_now(). */
#pragma once

#include "pipeline/live.h"

/* The machine, the target, the clocks and the events. */
void wisp_describe_run(struct wisp_writer *writer, const struct wisp_live_request *request, uint64_t started_at,
                       bool has_monotonic_time);
/* The other clocks drift, or are set. So each piece of a long run says anew when, by them, the run would have begun. */
void wisp_tie_clocks(struct wisp_recorder *recorder, const struct wisp_live_request *request, uint64_t started_at);
