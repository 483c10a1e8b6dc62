/*
 * libwisprof: counts hardware and software events in a region of code. See wisp_counters(3).
 *
 *     wisp_counters *counters = wisp_counters_open("cycles,r57,page-faults");
 *     wisp_counters_start(counters);
 *     work();
 *     wisp_counters_stop(counters);
 *     uint64_t value;
 *     if (wisp_counters_value(counters, 1, &value) != WISP_COUNTED)
 *         puts(wisp_counters_explain(counters, 1));
 *     wisp_counters_close(counters);
 *
 * Each counter has a value or a reason, and a 0 is checked before it is given. Use one handle for each thread: a handle
 * has no lock, and handles share nothing. The library never prints or exits, and every function takes a NULL handle.
 */
#ifndef WISPROF_COUNTERS_H
#define WISPROF_COUNTERS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wisp_counters wisp_counters;

/* Only the first two come with a value. A later release may add reasons. */
typedef enum wisp_counter_status {
    WISP_COUNTED = 0,
    WISP_ESTIMATED = 1,      /* scaled up from part of the time, or otherwise inexact */
    WISP_GATED = 2,          /* the counter reads 0, or nonsense, on work that must count */
    WISP_UNSUPPORTED = 3,    /* this kernel or core cannot count the event */
    WISP_BUSY = 4,           /* others had the counters */
    WISP_FORBIDDEN = 5,      /* this user is not permitted to count it */
    WISP_UNKNOWN_NAME = 6,   /* no event has that name */
    WISP_NO_SUCH_COUNTER = 7 /* the index is past the list, or the handle is NULL */
} wisp_counter_status;

/*
 * `events` is a list of up to 64 names that commas separate, as `wisprof events` shows them. NULL only when memory has
 * run out: an event that cannot be counted keeps its place in the list, and has a reason.
 */
wisp_counters *wisp_counters_open(const char *events);
void wisp_counters_close(wisp_counters *counters);

/* Count the calling thread from start to stop. Regions add up. A second start, or a second stop, does nothing. */
void wisp_counters_start(wisp_counters *counters);
void wisp_counters_stop(wisp_counters *counters);
/* Sets every count to 0. Running counters go on. */
void wisp_counters_reset(wisp_counters *counters);

/* The count so far, also while running. Without a value, `*value` is left as it was. */
wisp_counter_status wisp_counters_value(wisp_counters *counters, size_t index, uint64_t *value);
/*
 * The finding's id, cause and fix, in lines of text; for an exact count, what it covers. Never NULL, and valid until
 * the next such call for that counter, or the close.
 */
const char *wisp_counters_explain(wisp_counters *counters, size_t index);
/* The share of the time, from 0 to 1, for which the event had a counter. */
double wisp_counters_coverage(wisp_counters *counters, size_t index);

size_t wisp_counters_count(const wisp_counters *counters);
/* As it stands in the list; NULL past its end. */
const char *wisp_counters_name(const wisp_counters *counters, size_t index);
/* "perf-user-read", "perf-group-read", "armv7-direct" or "none": the way that hardware events, if any, are read. */
const char *wisp_counters_backend(const wisp_counters *counters);

#ifdef __cplusplus
}
#endif

#endif
