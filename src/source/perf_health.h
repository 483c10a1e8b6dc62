/*
 * Judges a counter that has given no sample for a while, and turns the clock's time into the cycles that it stands in
 * for. It only computes, so a test can drive it.
 */
#pragma once

#include "base/util.h"

enum wisp_health {
    WISP_HEALTH_UNKNOWN,   /* nothing proves it broken */
    WISP_HEALTH_SILENT,    /* it counts, and does not interrupt */
    WISP_HEALTH_DEAD,      /* it runs, and does not count */
    WISP_HEALTH_DISPLACED, /* it does not get to run */
};

/* One event on one CPU, since about its last sample there. */
struct wisp_silence {
    uint64_t cpu_time; /* of the target */
    uint64_t count, time_running;
    uint64_t period, frequency; /* as in force; one is 0 */
    uint64_t last_weight;       /* 0 if there was no sample yet */
    uint64_t threads;           /* that may each have used part of a period */
    bool is_cycles;
    bool counts_one_mode; /* so it may rightly stand still */
    bool is_whole_cpu;    /* so `cpu_time` includes idling */
};

enum wisp_health wisp_judge_silence(const struct wisp_silence *silence);

enum {
    WISP_PACE_STEPS = 32
};

/* The latest steps from one sample of cycles to the next of the same thread and CPU. Zero-initialise. */
struct wisp_pace {
    struct {
        uint64_t cycles, time;
    } steps[WISP_PACE_STEPS];
    uint64_t step_count;
};

void wisp_pace_add(struct wisp_pace *pace, uint64_t cycles, uint64_t time);
/* The CPU's cycles a nanosecond, or `otherwise` if there are no steps. */
double wisp_pace_estimate(const struct wisp_pace *pace, double otherwise);
