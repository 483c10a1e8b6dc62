/*
 * The watch on a run: it looks at each CPU that gives no samples, and finds counters that have failed and CPUs that
 * have come back from being offline. It changes nothing itself. For the thread that delivers the records.
 */
#pragma once

#include "source/perf_events.h"
#include "source/perf_health.h"

/* One event on one CPU. */
struct wisp_watched_counter {
    bool was_heard; /* since the last look */
    bool has_baseline, is_suspect, has_failed;
    struct wisp_perf_reading baseline;
    uint64_t baseline_cpu_time, baseline_exits;
    uint64_t latest_count; /* since the baseline */
    uint64_t last_weight, last_time;
    uint32_t last_tid;
};

struct wisp_watched_cpu {
    bool was_heard;
    uint64_t cpu_time;    /* at the last look at which it was quiet */
    uint64_t switch_time; /* for which its switches had been followed, at the last look */
};

struct wisp_perf_watch {
    const struct wisp_perf_plan *plan;
    const struct wisp_rings *rings;
    const struct wisp_perf_events *events;
    struct wisp_watched_cpu *cpus;         /* by ring */
    struct wisp_watched_counter *counters; /* by ring, then by event */
    struct wisp_pace pace;
    uint64_t forks, exits;
    uint64_t next_look;      /* UINT64_MAX if there is nothing to watch */
    unsigned rounds_to_wait; /* before a suspicion counts: samples may be on their way */
};

struct wisp_watch_news {
    struct wisp_cpu_set stalled; /* the rings whose events have stopped with their CPU */
    /* If `source` is not 0, that event's counter has failed. */
    uint32_t source;
    enum wisp_health health;
    struct wisp_cpu_set cpus;
    uint64_t unsampled;   /* the longest time for which one of them did */
    double cycles_per_ns; /* for cycles */
};

/* False when out of memory. The three must outlive it. */
bool wisp_perf_watch_init(struct wisp_perf_watch *watch, const struct wisp_perf_plan *plan,
                          const struct wisp_rings *rings, const struct wisp_perf_events *events);
void wisp_perf_watch_free(struct wisp_perf_watch *watch);

/* Tell it of each record. `from` may be NULL. */
void wisp_perf_watch_hear(struct wisp_perf_watch *watch, const struct wisp_open_event *from,
                          const struct wisp_raw_event *event);
/* Call it when `next_look` has come, `rounds_to_wait` is 0 and no round is waiting. */
void wisp_perf_watch_look(struct wisp_perf_watch *watch, unsigned gear, struct wisp_watch_news *news);
/* Forgets a ring's readings, as its events were opened afresh. */
void wisp_perf_watch_restart(struct wisp_perf_watch *watch, size_t ring);
/* The finding for a counter that has failed. */
void wisp_perf_watch_explain(const struct wisp_perf_watch *watch, const struct wisp_watch_news *news,
                             struct wisp_finding *finding);
