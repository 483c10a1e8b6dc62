/* Holds the rate of perf_event's samples to what the kernel allows and a board survives. */
#pragma once

#include "source/source.h"

/* Each change comes with a `throttled` finding. `kernel_limit` is in hertz, or 0 if there is none. */
void wisp_limit_rate(struct wisp_sampling *sampling, long kernel_limit, struct wisp_findings *findings);
/* The fewest events between two samples that cannot freeze a machine. */
uint64_t wisp_shortest_period(const struct wisp_event *event);
