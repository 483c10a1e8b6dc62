/*
 * The perf events on a target: for each CPU, and for each thread that was there at the start, one tracker and each
 * sampled event in each gear. Threads and children made later inherit them.
 */
#pragma once

#include "base/map.h"
#include "source/perf_ring.h"
#include "source/perf_scheduler.h"

struct wisp_open_event {
    uint64_t id;
    int fd;             /* -1 while its CPU is offline */
    uint32_t opened_on; /* the thread */
    uint16_t ring;      /* an index */
    uint8_t source;     /* 0 for a tracker; see also perf_scheduler.h */
    uint8_t gear;
    bool has_standby;
};

/* The sum over some events. A tracker counts nanoseconds of CPU time. */
struct wisp_perf_reading {
    uint64_t count, time_running;
};

struct wisp_perf_events {
    const struct wisp_rings
        *switch_rings; /* with --wall, set it before the opening; they match the others one to one */
    WISP_VECTOR(struct wisp_open_event) open;
    struct wisp_map by_id; /* (the kernel's id, 0) to a place in `open`, plus one */
    /* A thread that appeared during the attach may have both inherited events and its own. */
    bool may_overlap;
    bool has_stepped_down;  /* to the standby gears, for the events that have them */
    size_t first_threads;   /* that they were opened on */
    struct wisp_map chosen; /* (thread and CPU, source and gear) to the `opened_on` whose samples count */
};

/* May take gears out of the plan. Close the events even after a failure. */
bool wisp_perf_events_open(struct wisp_perf_events *events, struct wisp_perf_plan *plan, const struct wisp_rings *rings,
                           struct wisp_error *error);
void wisp_perf_events_close(struct wisp_perf_events *events);

/*
 * Opens the events on a whole CPU afresh, the sampling ones disabled: they stay dead once it has been offline. False if
 * it still is.
 */
bool wisp_perf_events_reopen(struct wisp_perf_events *events, const struct wisp_perf_plan *plan,
                             const struct wisp_rings *rings, size_t ring);
/* Fills in why an event did not open, from errno. `event` is NULL for a tracker. */
void wisp_perf_explain_refusal(const struct wisp_perf_plan *plan, const struct wisp_event *event, unsigned cpu,
                               struct wisp_error *error);

/* Whether a sampling event is one of those that this gear enables. */
bool wisp_perf_events_is_in_gear(const struct wisp_perf_events *events, const struct wisp_open_event *event,
                                 unsigned gear);
/* Enables one gear and disables the others; with WISP_NO_GEAR, disables all. It can miss a thread being created. */
void wisp_perf_events_engage(const struct wisp_perf_events *events, unsigned gear);
uint64_t wisp_perf_events_cpu_time(const struct wisp_perf_events *events);
/* Of one source on one ring, in all gears but the standby ones. */
struct wisp_perf_reading wisp_perf_events_read(const struct wisp_perf_events *events, unsigned source, size_t ring);

/* The event with the kernel's id, or NULL. */
const struct wisp_open_event *wisp_perf_events_find(const struct wisp_perf_events *events, uint64_t id);
/* Whether a sample only repeats what another event already measures. Tell it of each thread's exit, too. */
bool wisp_perf_events_is_duplicate(struct wisp_perf_events *events, const struct wisp_open_event *from, uint32_t tid,
                                   uint32_t cpu);
void wisp_perf_events_forget_thread(struct wisp_perf_events *events, const struct wisp_perf_plan *plan,
                                    const struct wisp_rings *rings, uint32_t tid);
