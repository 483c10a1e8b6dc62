/* Opens a perf event as a member of a group, whose events count at the same times and are read together. */
#pragma once

#include "pmu/open.h"

/* As wisp_perf_open. A `leader` of -1 starts a group. */
int wisp_perf_open_in_group(const struct perf_event_attr *attributes, int tid, int cpu, int leader);
