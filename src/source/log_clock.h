/* The kernel stamps its log with the scheduler's clock, which starts at another moment than CLOCK_MONOTONIC, and
 * drifts. */
#pragma once

#include "base/util.h"

/* What to add to a time of CLOCK_MONOTONIC, modulo 2^64, as of now. False where perf_event cannot tell. */
bool wisp_measure_log_clock(uint64_t *offset);
