/* Judged counts, of one interval or of one or more whole runs, and the findings that go with them. */
#pragma once

#include "pmu/proof.h"
#include "stat/sheet.h"

/* A figure over repeated runs. Zero-initialise. */
struct wisp_spread {
    unsigned runs;
    double mean, sum_of_squares; /* of the distances from the mean */
    uint64_t least, most;
};

/* Rounded, and exact for a single run. */
uint64_t wisp_spread_mean(const struct wisp_spread *spread);
/* The standard deviation of a single run; 0 for fewer than two. */
double wisp_spread_deviation(const struct wisp_spread *spread);

struct wisp_stat_cell {
    const char *status; /* counted, estimated or a finding's id; the worst of the runs */
    bool has_value;
    struct wisp_spread value;
    double coverage; /* the least of the runs */
};

struct wisp_table_row {
    struct wisp_meter_site site;
    struct wisp_stat_cell *cells; /* one for each event */
};

/* Zero-initialise. The total comes first. */
struct wisp_table {
    struct wisp_table_row *items;
    size_t count, capacity;
    struct wisp_spread elapsed;
    uint64_t from, to; /* of an interval */
};

/* What all the tables of one `stat` share. */
struct wisp_stat_context {
    struct wisp_stat_request request;
    const char *names[WISP_MAX_COUNTERS]; /* of the events, as the user wrote them */
    struct wisp_perf_access access;
    struct wisp_proofs proofs;
    struct wisp_finding refusals[WISP_MAX_COUNTERS];
    uint32_t doubts[WISP_MAX_COUNTERS]; /* a bit for each that any cell has had */
};

/*
 * Adds a run: what `sheet` has counted since `before`, which is empty for a whole run. False when out of memory.
 */
bool wisp_table_add(struct wisp_table *table, struct wisp_stat_context *context, const struct wisp_sheet *sheet,
                    const struct wisp_sheet *before, uint64_t elapsed);
void wisp_table_free(struct wisp_table *table);

/* One for each cause, with all the events that it concerns. */
void wisp_stat_findings(const struct wisp_stat_context *context, struct wisp_findings *findings);
