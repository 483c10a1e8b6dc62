/*
 * `pmu-polled`: counters that do not interrupt, each in a group whose leader is the clock. A tick reads them all, and
 * gives a sample for each that has moved, which weighs as much as it has.
 *
 * Such a group cannot be inherited. So there is one for each CPU where the user may watch whole CPUs, and other
 * programs' ticks are dropped; else one for each thread and CPU, opened when the thread's birth is heard of.
 */
#pragma once

#include "base/map.h"
#include "source/perf_ring.h"

struct wisp_polled_group {
    uint64_t id; /* the leader's */
    int tid;     /* or WISP_ALL_THREADS */
    unsigned cpu;
    int fds[1 + WISP_MAX_EVENTS]; /* the leader first */
    uint64_t counts[WISP_MAX_EVENTS];
};

struct wisp_polling {
    const struct wisp_perf_plan *plan;
    const struct wisp_rings *rings;
    bool on_whole_cpus, is_enabled;
    WISP_VECTOR(struct wisp_polled_group) groups;
    struct wisp_map by_id;   /* (a leader's id, 0) to a place in `groups`, plus one */
    struct wisp_map threads; /* (tid, 0): the target's */
    uint64_t missed_threads; /* that had ended, or found no descriptors, when their turn came */
};

/* Takes a zeroed struct. Close it even after a failure. */
bool wisp_polling_open(struct wisp_polling *polling, const struct wisp_perf_plan *plan, const struct wisp_rings *rings,
                       struct wisp_error *error);
void wisp_polling_close(struct wisp_polling *polling);
void wisp_polling_enable(struct wisp_polling *polling, bool is_enabled);
/* For a CPU that has come back from being offline. */
void wisp_polling_reopen(struct wisp_polling *polling, size_t ring);

/* Tell it of every fork and exit in the target. */
void wisp_polling_follow(struct wisp_polling *polling, const struct wisp_raw_event *event);
/* Sends the samples that a tick stands for to `sink`, or with NULL only notes its counts. */
void wisp_polling_tick(struct wisp_polling *polling, struct wisp_perf_record *tick, const struct wisp_raw_sink *sink);
/* False if every thread was polled. */
bool wisp_polling_explain_misses(const struct wisp_polling *polling, struct wisp_finding *finding);
