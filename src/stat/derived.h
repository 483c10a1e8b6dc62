/* Figures that follow from two counts of one row, such as instructions per cycle. */
#pragma once

#include "stat/table.h"

struct wisp_derived {
    const char *name; /* for scripts: ipc, ghz, miss_rate, stall_rate, cpus_used or per_second */
    double value;     /* a rate is a share from 0 to 1 */
    const char *of;   /* the event that it was divided by; NULL for the time that passed */
    bool is_share, is_estimated;
};

/* The figure that has this event's count on top. False if there is none, or a count that it needs is missing. */
bool wisp_derive(const struct wisp_stat_context *context, const struct wisp_table *table,
                 const struct wisp_table_row *row, size_t event, struct wisp_derived *derived);
