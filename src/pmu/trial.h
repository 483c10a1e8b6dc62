/* Tries the cycle counter on every CPU at once. A counter that opens may still count nothing, or never interrupt. */
#pragma once

#include "pmu/open.h"

/* A CPU on which the trial could not run is in none of the sets. */
struct wisp_cycle_trial {
    int open_errno; /* of a CPU in `refused` */
    struct wisp_cpu_set refused;
    struct wisp_cpu_set busy;   /* others hold the counter */
    struct wisp_cpu_set dead;   /* it reads 0 */
    struct wisp_cpu_set silent; /* it counts, but no sample comes */
    struct wisp_cpu_set working;
};

/* Takes well under a millisecond where all works, and some tens where it does not. */
void wisp_try_cycles(const struct wisp_event *cycles, bool may_see_kernel, struct wisp_cycle_trial *trial);
