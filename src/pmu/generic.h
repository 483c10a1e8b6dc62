/* The events that perf_event names for every architecture. */
#pragma once

#include "pmu/table.h"

struct wisp_generic_event {
    const char *name;
    const char *aliases; /* perf's short names and OProfile's x86 ones, separated by spaces */
    const char *own;     /* its names in the tables of ARM cores, best first */
    uint32_t type, config;
    const char *description;
};

/* NULL past the last. */
const struct wisp_generic_event *wisp_generic_event_at(size_t index);
/* By name or alias, in any case. */
const struct wisp_generic_event *wisp_generic_event_named(const char *name);
const struct wisp_generic_event *wisp_generic_event_of(uint32_t type, uint64_t config);
/* The event of a core's table that the kernel counts for it. */
bool wisp_generic_event_on_model(const struct wisp_generic_event *generic, const struct wisp_core_model *model,
                                 struct wisp_table_event *own);
