/* The three forms of `stat`'s output. Intervals are written as they end, and the totals last. */
#pragma once

#include "base/json.h"
#include "stat/derived.h"

struct wisp_printer {
    FILE *out;
    const struct wisp_stat_context *context;
    const char *target_text;
    bool has_begun;
    struct wisp_json json;
};

struct wisp_stat_format {
    void (*interval)(struct wisp_printer *printer, const struct wisp_table *table);
    void (*totals)(struct wisp_printer *printer, const struct wisp_table *table, const struct wisp_findings *findings);
};

extern const struct wisp_stat_format wisp_stat_text, wisp_stat_csv, wisp_stat_json;
