/* The latest turns that threads had on each CPU, to say who kept one from a thread that was ready. Zero-initialise. */
#pragma once

#include "base/vector.h"

enum {
    WISP_KEPT_TURNS = 64
};

struct wisp_cpu_turns {
    struct {
        uint64_t from;
        uint32_t tid; /* 0: idle, or nobody that is seen */
    } latest[WISP_KEPT_TURNS];
    unsigned count; /* of all so far */
};

struct wisp_turns {
    struct wisp_cpu_turns *items; /* by CPU */
    size_t count, capacity;
};

struct wisp_holder {
    uint32_t tid; /* 0 if none is known */
    uint64_t time;
};

void wisp_turns_add(struct wisp_turns *turns, uint32_t cpu, uint32_t tid, uint64_t from);
/* The thread that had the CPU for longest between those times. */
struct wisp_holder wisp_turns_holder(const struct wisp_turns *turns, uint32_t cpu, uint64_t from, uint64_t to);
