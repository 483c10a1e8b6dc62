/*
 * Counting an event, for `stat` and the library alike: what to open, how readings add up, and whether a count can be
 * believed. Nothing here prints or keeps state.
 */
#pragma once

#include "pmu/open.h"

enum {
    WISP_MAX_COUNTERS = 64,
    WISP_READ_TIMES = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING
};

/* What read() gives for an event opened with WISP_READ_TIMES. */
struct wisp_reading {
    uint64_t count;
    uint64_t enabled, running; /* for how long it was wanted, and for how long it had a counter */
};

/* A thread may run on any kind of core, so its event is opened once for each PMU. */
struct wisp_event_parts {
    struct wisp_event items[WISP_MAX_CPU_PMUS];
    size_t count;    /* 0 if no core in question has the event */
    bool is_partial; /* some kind of core lacks it */
};

/* Whether counters have 32 bits, and so wrap within seconds. */
bool wisp_counters_are_narrow(void);
/* Unlike software events, and those of caches and buses. */
bool wisp_event_counts_on_cores(const struct wisp_event *event);
/* `cpu` may be WISP_ANY_CPU. */
void wisp_event_split(const struct wisp_event *event, int cpu, struct wisp_event_parts *parts);

/* For other threads, CPUs or times. */
void wisp_reading_add(struct wisp_reading *sum, struct wisp_reading more);
struct wisp_reading wisp_reading_since(struct wisp_reading now, struct wisp_reading before);
/* For the parts of one event. Time on another kind of core is not time missed, so the sum needs no scaling. */
struct wisp_reading wisp_reading_join(const struct wisp_reading *parts, size_t count);

/* What is wrong with a count. */
enum wisp_doubt {
    WISP_NO_DOUBT,
    /* These leave an estimate. */
    WISP_DOUBT_MULTIPLEXED,
    WISP_DOUBT_SOME_CORES_LACK_IT,
    WISP_DOUBT_SOME_CPUS_DEAD,
    WISP_DOUBT_HOTPLUG,
    WISP_DOUBT_OTHER_THREADS,
    WISP_DOUBT_WRAPS,
    /* These leave no value. */
    WISP_DOUBT_NO_TURN,
    WISP_DOUBT_NOT_ON_CORE,
    WISP_DOUBT_DISTURBED,
    WISP_DOUBT_CYCLES_DEAD,
    WISP_DOUBT_EVENTS_DEAD,
    WISP_DOUBT_NO_WITNESS,
    WISP_DOUBT_NO_BRANCHES,
    WISP_DOUBT_GARBAGE,
    WISP_DOUBT_COUNT
};

/* What work that must count has shown of a kind of counter. */
enum wisp_liveness {
    WISP_UNPROVEN,
    WISP_ALIVE,
    WISP_PARTLY_ALIVE, /* on some CPUs */
    WISP_DEAD,
    WISP_GARBAGE
};

struct wisp_proof {
    enum wisp_liveness cycle_counter, event_counters;
};

/* All that is known of one event over some threads, CPUs and time. */
struct wisp_observation {
    struct wisp_reading reading;
    enum wisp_doubt doubt; /* what its source knows against it */
    bool ran_user_code;    /* for certain, so that cycles and instructions are their own witnesses */
};

static inline void wisp_add_doubt(struct wisp_observation *observation, enum wisp_doubt doubt)
{
    observation->doubt = WISP_MAX(observation->doubt, doubt);
}

struct wisp_count {
    enum wisp_doubt doubt;
    uint64_t value;  /* scaled up to the whole time, if it was multiplexed */
    double coverage; /* the share of the time for which it had a counter */
};

struct wisp_count wisp_judge_count(const struct wisp_event *event, const struct wisp_observation *observation,
                                   struct wisp_proof proof);

static inline bool wisp_doubt_leaves_value(enum wisp_doubt doubt)
{
    return doubt < WISP_DOUBT_NO_TURN;
}
