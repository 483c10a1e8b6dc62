/*
 * Shows whether counters count, on work that must: cycles for the cycle counter, and a witness for the event counters.
 * An emulator counts event 0x11 and nothing else, so the witness is instructions, or else branches.
 */
#pragma once

#include "pmu/count.h"

/* On the caller's CPU, and with no other thread. */
struct wisp_proof wisp_prove_here(bool may_see_kernel);

struct wisp_cpu_verdicts {
    struct wisp_cpu_set alive, dead, garbage;
};

struct wisp_proofs {
    struct wisp_cpu_verdicts cycle_counter, event_counters;
};

/* On all those CPUs at once. */
void wisp_prove_on_cpus(bool may_see_kernel, const struct wisp_cpu_set *cpus, struct wisp_proofs *proofs);
/* `cpu` may be WISP_ANY_CPU. */
struct wisp_proof wisp_proof_for(const struct wisp_proofs *proofs, int cpu);
