/*
 * The hottest functions of a recording that is still being made, in flat memory: over its last few intervals, and over
 * all of it. When the table is full, its colder half is forgotten. Zero-initialise. For one thread at a time.
 */
#pragma once

#include "recording/reader.h"

/* The latest interval is WISP_TOP_LATEST, and the one before it comes next. */
enum wisp_top_span {
    WISP_TOP_WHOLE_RUN,
    WISP_TOP_LATEST,
    WISP_TOP_RECENT_INTERVALS = 3,
    WISP_TOP_SPAN_COUNT = WISP_TOP_LATEST + WISP_TOP_RECENT_INTERVALS
};

enum wisp_top_measure {
    WISP_TOP_SELF,
    WISP_TOP_TOTAL,
    WISP_TOP_CALLS, /* the weight of the samples in which it calls the focus */
    WISP_TOP_MEASURE_COUNT
};

struct wisp_top_sum {
    uint64_t of[WISP_TOP_SPAN_COUNT];
};

struct wisp_top_row {
    char *name;
    const char *image; /* in the same allocation */
    uint64_t key;      /* a hash of both */
    uint64_t counted_for;
    uint64_t rank; /* for whoever sorts the rows */
    bool is_focus;
    struct wisp_top_sum weights[WISP_TOP_MEASURE_COUNT];
};

struct wisp_top_tally {
    WISP_VECTOR(struct wisp_top_row *) rows; /* in any order */
    struct wisp_top_sum samples, weight, weight_of_focus;
    char *focus; /* the name of the function whose callers are counted, or NULL */

    WISP_VECTOR(struct wisp_top_row *) by_age;
    struct wisp_map by_key;                      /* to the index in by_age, plus one */
    WISP_VECTOR(struct wisp_top_row *) of_frame; /* by the segment's ids; NULL until needed */
};

/* False when out of memory. */
bool wisp_top_count(struct wisp_top_tally *tally, const struct wisp_segment *segment, const struct wisp_sample *sample);
void wisp_top_end_segment(struct wisp_top_tally *tally);
void wisp_top_next_interval(struct wisp_top_tally *tally);
/* Counts callers from now on. The name may lack its parameters. NULL ends it. */
void wisp_top_set_focus(struct wisp_top_tally *tally, const char *name);
/* Over the latest so many intervals; over the whole run if that is 0. */
uint64_t wisp_top_over(const struct wisp_top_sum *sum, unsigned intervals);
/* Highest rank first, and then by name. */
void wisp_top_sort(struct wisp_top_tally *tally);
void wisp_top_tally_free(struct wisp_top_tally *tally);
