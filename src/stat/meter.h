/*
 * Counts events on a target. Each event is opened at each place: a thread with its descendants, a CPU, or a thread on
 * one CPU. An event that cannot be opened has a refusal, and never stops the others.
 */
#pragma once

#include "pmu/access.h"
#include "pmu/count.h"
#include "target/proc.h"

enum wisp_split {
    WISP_NO_SPLIT,
    WISP_BY_CPU,
    WISP_BY_THREAD
};

struct wisp_stat_request {
    struct wisp_event events[WISP_MAX_COUNTERS];
    size_t event_count;
    struct wisp_target target;
    enum wisp_split split;
    struct wisp_ids tasks;    /* if there are any, these processes stand for the target's, which is one of them */
    bool tasks_are_threads;   /* each without the rest of its process */
    struct wisp_cpu_set cpus; /* of the whole system, only these; empty for all */
};

/* Where a count was made. */
struct wisp_meter_site {
    int cpu;           /* or WISP_ANY_CPU */
    uint32_t pid, tid; /* 0 for all threads */
    char name[WISP_TASK_NAME_SIZE];
};

struct wisp_gauge;

struct wisp_meter_place {
    struct wisp_meter_site site;
    struct wisp_gauge *gauges; /* one for each event, and then the place's clock */
    bool is_open;
    uint64_t clock_at_last_look;
};

struct wisp_meter {
    const struct wisp_stat_request *request;
    const struct wisp_perf_access *access;
    struct wisp_finding *refusals; /* the caller's, one for each event, with an empty id while it has none */
    WISP_VECTOR(struct wisp_meter_place) places;
    bool is_running;
};

/* Set the first three members. A command's events start at its exec. Close it even after a failure. */
bool wisp_meter_open(struct wisp_meter *meter, struct wisp_error *error);
void wisp_meter_close(struct wisp_meter *meter);
bool wisp_meter_counts_any(const struct wisp_meter *meter);

void wisp_meter_start(struct wisp_meter *meter);
void wisp_meter_stop(struct wisp_meter *meter);
/*
 * Call it every WISP_METER_ROUND. A 32-bit counter without an interrupt must be read before it wraps, and the events
 * of a CPU that has been offline must be opened again.
 */
void wisp_meter_tend(struct wisp_meter *meter);
#define WISP_METER_ROUND (250 * WISP_NS_PER_MS)

/* For a command that is split by thread: a new thread, which has not run yet. False when out of memory. */
bool wisp_meter_add_thread(struct wisp_meter *meter, uint32_t tid);
void wisp_place_note_name(struct wisp_meter_place *place);
/* Keeps its counts, and frees its descriptors. */
void wisp_meter_retire(const struct wisp_meter *meter, struct wisp_meter_place *place);

/* Adds all that a place has counted so far to `observations`, one for each event. */
void wisp_meter_observe(const struct wisp_meter *meter, struct wisp_meter_place *place,
                        struct wisp_observation *observations);
