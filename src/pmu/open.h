/* Opens perf events. */
#pragma once

#include <linux/perf_event.h>

#include "pmu/event.h"

enum {
    WISP_THIS_THREAD = 0,
    WISP_ALL_THREADS = -1,
    WISP_ANY_CPU = -1
};

#define WISP_PARANOID_UNKNOWN (-100)

/* A disabled event, with nothing else set. */
struct perf_event_attr wisp_perf_attributes(const struct wisp_event *event, bool may_see_kernel);
/* A descriptor that closes on exec, or -1 with errno. */
int wisp_perf_open(const struct perf_event_attr *attributes, int tid, int cpu);
/* The events of a group count at the same times, and are read together. A `leader` of -1 starts one. */
int wisp_perf_open_in_group(const struct perf_event_attr *attributes, int tid, int cpu, int leader);

/* kernel.perf_event_paranoid, or WISP_PARANOID_UNKNOWN. */
long wisp_perf_paranoid(void);
