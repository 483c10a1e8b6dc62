/* The thread that empties the kernel's rings into a queue, a round at a time. It waits for nothing but the rings. */
#pragma once

#include <stdatomic.h>

#include "base/queue.h"
#include "source/perf_ring.h"

enum {
    WISP_TRIED_GAPS = 64
};

struct wisp_tried_gap {
    uint64_t gap;
    uint32_t pid;
};

struct wisp_drain {
    struct wisp_rings *rings, *switch_rings;
    const struct wisp_perf_layout *layout;
    struct wisp_queue rounds;
    pthread_t thread;
    bool running;
    bool is_unhurried; /* set it if no stack is copied, and nothing waits for the samples */
    int stop_fd;
    atomic_bool hurry;        /* set by the reader of the rounds, to have them come more often */
    atomic_bool insists;      /* likewise, to have them come even when they are empty */
    atomic_bool serves_looks; /* likewise, to have them come as often as sleepers should be looked at */
    atomic_bool was_held_up, out_of_memory;
    atomic_uint longest_delay_ms;
    /* If set, the drain's thread calls it each time that the backlog grows to WISP_OVERLOADED_BACKLOG_PERCENT. */
    void (*on_backlog)(void *context);
    void (*on_exec)(void *context); /* likewise, when a program starts */
    void *context;
    bool has_backlog;
    struct wisp_tried_gap tried_gaps[WISP_TRIED_GAPS];
    uint64_t alert_until, watchful_until, next_tick;
    struct wisp_perf_record record;
};

/* Takes a zeroed struct. If there come to be `switch_rings`, the rounds have ticks in them. */
void wisp_drain_init(struct wisp_drain *drain, struct wisp_rings *rings, struct wisp_rings *switch_rings,
                     const struct wisp_perf_layout *layout);
/* False with errno. */
bool wisp_drain_start(struct wisp_drain *drain);
/* How full the queue is. */
unsigned wisp_drain_backlog_percent(struct wisp_drain *drain);
bool wisp_drain_is_caught_up(struct wisp_drain *drain);
/* Queues what is left in the rings and closes the queue. Call it from the thread that opened the rings. */
void wisp_drain_stop(struct wisp_drain *drain);
void wisp_drain_destroy(struct wisp_drain *drain);
