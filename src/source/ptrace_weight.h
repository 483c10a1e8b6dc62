/*
 * Shares out a thread's CPU time among its samples, which are taken by the wall clock.
 *
 * The time since the last sample is the right weight only for a thread that never sleeps and has an exact clock. After
 * a sleep it would give one burst of work the end of another. There each sample weighs the same, and what that misses
 * of the thread's total is spread over the next ones.
 *
 * A thread that waits for a CPU after a sleep seems to be running in the call that slept. So a sleeper's system calls
 * get no more in all than its time in the kernel.
 */
#pragma once

#include "base/util.h"

/* For one thread. Set the first two, and zero the rest. Times are in nanoseconds. */
struct wisp_weigher {
    uint64_t cpu_time, kernel_time; /* at the last sample */
    int64_t owed;                   /* used, and in no sample's weight yet */
    int64_t kernel_credit;          /* the same for the kernel and system calls */
    int64_t usual;                  /* a running mean of the time between samples; 0 before the first */
};

struct wisp_weighing {
    uint64_t cpu_time;
    uint64_t kernel_time; /* in steps of 10 ms */
    uint64_t unwatched;   /* the wall time since the thread was last looked at, before this sample */
    uint64_t interval;    /* the mean time between looks */
    bool is_coarse;       /* `cpu_time` comes in those steps too */
    bool sleeps;          /* it has done so lately */
    bool is_in_call;      /* matters only if it sleeps, or was slow to stop */
};

/* 0 if the sample should be dropped. */
uint64_t wisp_weigh_sample(struct wisp_weigher *weigher, const struct wisp_weighing *weighing);
