/*
 * Chooses the gear after each round: the shortest copy that the stacks allow, or the economy gear while the recorder is
 * overloaded. It only computes, so a test can drive it. Zero-initialise.
 */
#pragma once

#include "source/perf_plan.h"

/* How the recorder is coping. */
struct wisp_load {
    uint64_t now;
    uint64_t cpu_time;        /* that it has used so far, divided by the number of CPUs */
    unsigned backlog_percent; /* of its queue */
};

struct wisp_gearbox {
    uint32_t stacks;
    size_t deepest_need;

    enum wisp_overload overload; /* why the economy gear is in, if it is */
    struct wisp_load window_start;
    unsigned windows_in_a_row; /* that spoke for a change */
    unsigned relapses;
};

/* A new program may need longer copies than all before it. */
static inline void wisp_gearbox_note_exec(struct wisp_gearbox *gearbox)
{
    gearbox->stacks = 0;
}

unsigned wisp_gearbox_choose(struct wisp_gearbox *gearbox, const struct wisp_perf_plan *plan,
                             const struct wisp_feedback *feedback, const struct wisp_load *load);
