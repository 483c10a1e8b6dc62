/* `counters-gated`, with its likely cause and the fix for the board. Nothing here prints, and any thread may call it.
 */
#pragma once

#include "pmu/board.h"

/*
 * The finding for an event that stayed at 0 on this machine, through work that must cause it. `cycles_count` says
 * whether the cycle counter ran meanwhile. It reads the device tree and some files of /proc and /sys at each call.
 */
void wisp_gating_explain(const char *event_name, bool cycles_count, struct wisp_finding *finding);

/* Completes such a finding, whose message says what stayed at 0, for any board. */
void wisp_gating_advise(const struct wisp_board *board, bool is_virtual, bool cycles_count,
                        struct wisp_finding *finding);
