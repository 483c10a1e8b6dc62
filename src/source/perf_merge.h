/*
 * Puts perf records from several CPUs in time order. They come in rounds, and one round's may be older than some of the
 * round before, but not of any earlier one. So each is held back until the next round is in. Zero-initialise.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "source/perf_record.h"

struct wisp_held_record {
    uint64_t time;
    uint32_t offset; /* in its round's buffer */
    uint16_t size;
};

struct wisp_perf_round {
    struct wisp_buffer bytes;
    WISP_VECTOR(struct wisp_held_record) records; /* by time */
    size_t released;
};

struct wisp_perf_merge {
    struct wisp_perf_round earlier, later;
    uint64_t latest_time;
};

/*
 * Takes the records in `round`, and passes on those that can no longer be overtaken. Leaves a used buffer in `round`.
 * An empty round passes on all that is held. False when out of memory.
 */
bool wisp_perf_merge_round(struct wisp_perf_merge *merge, const struct wisp_perf_layout *layout,
                           struct wisp_buffer *round, void (*deliver)(void *context, struct wisp_bytes record),
                           void *context);
void wisp_perf_merge_free(struct wisp_perf_merge *merge);
