/*
 * The kernel's ring buffers, one for each CPU, even one that is offline for now. Each belongs to an idle event on the
 * recorder itself, so that it outlives any thread of the target; the target's events write into it.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "source/perf_plan.h"

struct wisp_ring {
    int fd;
    unsigned cpu;
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    bool was_offline;   /* when the ring was made */
    bool may_hide_loss; /* it was full, and the kernel says what it dropped only with the next record */
    bool brought_exec;  /* in the latest read */
};

struct wisp_rings {
    struct wisp_ring *items;
    size_t count, capacity;
};

/* Halves plan->ring_size until the rings fit the locked-memory limit. Close them even after a failure. */
bool wisp_rings_open(struct wisp_rings *rings, struct wisp_perf_plan *plan, const struct wisp_cpu_set *cpus,
                     struct wisp_error *error);
void wisp_rings_close(struct wisp_rings *rings);

/*
 * Moves the ring's records to the end of `out`, without the unused part of each stack copy. Returns the last sample
 * among them whose copy stopped early, if any, which is valid until `out` changes.
 */
struct wisp_bytes wisp_ring_read(struct wisp_ring *ring, const struct wisp_perf_layout *layout,
                                 struct wisp_buffer *out);
/* Makes the kernel write what it has dropped. It moves the calling thread to the ring's CPU for good. */
void wisp_ring_reveal_loss(struct wisp_ring *ring);
