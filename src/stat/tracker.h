/*
 * Gives each thread of a command a place of its own, before it runs. Inherited events cannot: most kernels report only
 * their sum. So the command is traced, and stops for a moment when a thread starts or ends, or gets a signal.
 * Zero-initialise, and use it from one thread.
 */
#pragma once

#include "base/map.h"
#include "stat/meter.h"

struct wisp_tracker {
    struct wisp_meter *meter; /* NULL while nothing is traced */
    struct wisp_map places;   /* by thread: its index, plus one */
    bool lacks_memory;
};

/* The meter is open, on a command that has not been released. From now on each stop causes a SIGCHLD. */
bool wisp_tracker_begin(struct wisp_tracker *tracker, struct wisp_meter *meter, struct wisp_error *error);
/* Lets every stopped thread go on. It does not wait. */
void wisp_tracker_serve(struct wisp_tracker *tracker);
/* Threads that outlive the command are let go when wisprof ends. */
void wisp_tracker_free(struct wisp_tracker *tracker);
