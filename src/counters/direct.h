/*
 * The back end for ARMv7 kernels without perf_event: the PMU's own registers, once something has opened them to user
 * mode. They count a CPU, not a thread, so the thread is pinned from start to stop. A helper thread reads them four
 * times a second, since they wrap within seconds.
 */
#pragma once

#include "counters/registers.h"
#include "counters/slot.h"

struct wisp_direct;

/*
 * Takes each refused slot of a hardware event, or refuses it anew, and tries the counters with a witness. NULL if
 * it took none, as where the registers are closed.
 */
struct wisp_direct *wisp_direct_open(const struct wisp_armv7_port *port, struct wisp_slots *slots,
                                     struct wisp_proof *proof);
/* A forked child has no helper thread, and leaves the registers to its parent. */
void wisp_direct_close(struct wisp_direct *direct, bool is_forked);

/* Both are for the thread that is being counted. */
void wisp_direct_start(struct wisp_direct *direct);
void wisp_direct_collect(struct wisp_direct *direct);
/* Puts back the registers and the thread's affinity. Another thread can do neither, and spoils the counts. */
void wisp_direct_stop(struct wisp_direct *direct, bool is_owner);

void wisp_direct_reset(struct wisp_direct *direct);
/* Adds what has been collected for a slot. */
void wisp_direct_observe(const struct wisp_direct *direct, const struct wisp_slot *slot,
                         struct wisp_observation *observation);
