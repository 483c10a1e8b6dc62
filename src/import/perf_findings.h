/* Says what an imported perf.data lacks, and what was left out of it. */
#pragma once

#include "import/perf_replay.h"

/* What the reading came across. */
struct wisp_perf_oddities {
    const char *cut_name; /* of the file that ends early, or NULL */
    uint64_t cut_at;
    uint64_t traces, stat_counts, late_symbols;
    uint64_t unknown_records;
    uint32_t unknown_type; /* the first */
};

/* Gives the findings to the replay's recorder. */
void wisp_perf_explain(const struct wisp_perf_replay *replay, const struct wisp_perf_oddities *oddities);
