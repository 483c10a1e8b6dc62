/* The memory of a live thread, read a block at a time. */
#pragma once

#include "base/stack.h"

struct wisp_live_memory {
    struct wisp_memory memory;
    uint32_t tid;
    uint64_t address;
    size_t size;
    uint8_t block[4 * WISP_KIB];
};

void wisp_live_memory_init(struct wisp_live_memory *live, uint32_t tid);
