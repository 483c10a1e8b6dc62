#include "counters/user_read.h"

#include <stdatomic.h>

enum {
    FULL_WIDTH = 64
};

static uint64_t extend_sign(uint64_t value, unsigned width)
{
    uint64_t sign = UINT64_C(1) << (width - 1);
    return ((value & (sign | (sign - 1))) ^ sign) - sign;
}

bool wisp_read_in_user_mode(const volatile struct perf_event_mmap_page *page, wisp_counter_reader *read_counter,
                            struct wisp_reading *reading)
{
    uint32_t sequence = 0;
    do {
        sequence = page->lock;
        atomic_signal_fence(memory_order_seq_cst);
        uint32_t index = page->index;
        unsigned width = page->pmc_width;
        /* arm64 sets the capability even where the read would trap; there the index is 0. */
        if (!page->cap_user_rdpmc || index == 0 || width == 0 || width > FULL_WIDTH)
            return false;
        reading->enabled = page->time_enabled;
        reading->running = page->time_running;
        reading->count = (uint64_t)page->offset + extend_sign(read_counter(index - 1), width);
        atomic_signal_fence(memory_order_seq_cst);
    } while (page->lock != sequence);
    return true;
}
