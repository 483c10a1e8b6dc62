/*
 * The perf events on a target: for each CPU, and for each thread that was there at the start, one tracker and each
 * sampled event in each gear. Threads and children made later inherit them.
 */
#pragma once

#include "base/map.h"
#include "source/perf_ring.h"

struct wisp_open_event {
    int fd;
    uint32_t opened_on; /* the thread */
    uint8_t source;     /* 0 for a tracker */
    uint8_t gear;
};

struct wisp_perf_events {
    WISP_VECTOR(struct wisp_open_event) open;
    struct wisp_map by_id; /* (the kernel's id, 0) to a place in `open`, plus one */
    /* A thread that appeared during the attach may have both inherited events and its own. */
    bool may_overlap;
    struct wisp_map chosen; /* (thread and CPU, source and gear) to the `opened_on` whose samples count */
};

/* May take gears out of the plan. Close the events even after a failure. */
bool wisp_perf_events_open(struct wisp_perf_events *events, struct wisp_perf_plan *plan, const struct wisp_rings *rings,
                           struct wisp_error *error);
void wisp_perf_events_close(struct wisp_perf_events *events);

/* Enables one gear and disables the others; with WISP_NO_GEAR, disables all. It can miss a thread being created. */
void wisp_perf_events_engage(const struct wisp_perf_events *events, unsigned gear);
uint64_t wisp_perf_events_cpu_time(const struct wisp_perf_events *events);

/* The event with the kernel's id, or NULL. */
const struct wisp_open_event *wisp_perf_events_find(const struct wisp_perf_events *events, uint64_t id);
/* Whether a sample only repeats what another event already measures. Tell it of each thread's exit, too. */
bool wisp_perf_events_is_duplicate(struct wisp_perf_events *events, const struct wisp_open_event *from, uint32_t tid,
                                   uint32_t cpu);
void wisp_perf_events_forget_thread(struct wisp_perf_events *events, const struct wisp_perf_plan *plan,
                                    const struct wisp_rings *rings, uint32_t tid);
