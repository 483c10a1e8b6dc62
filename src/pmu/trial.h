/* Tries a counter on every CPU at once. One that opens may still count nothing, count nonsense, or never interrupt. */
#pragma once

#include "pmu/open.h"

enum wisp_trial_result {
    /* A CPU has one of these five, or none if the trial could not run there or its core has no such event. */
    WISP_TRIAL_REFUSED,
    WISP_TRIAL_HELD,    /* others have the counters */
    WISP_TRIAL_DEAD,    /* it reads 0 */
    WISP_TRIAL_GARBAGE, /* it reads more than any CPU could count */
    WISP_TRIAL_COUNTS,
    /* If it was to be sampled, it may have one of these three as well. */
    WISP_TRIAL_NO_INTERRUPT, /* it opens only for counting */
    WISP_TRIAL_SILENT,       /* it counts, but samples do not come, or do not keep coming */
    WISP_TRIAL_INTERRUPTS,
    WISP_TRIAL_UNFILTERED, /* it opens only for both modes together */
    WISP_TRIAL_RESULT_COUNT
};

struct wisp_trial {
    struct wisp_cpu_set cpus[WISP_TRIAL_RESULT_COUNT];
    int open_errno; /* of a CPU that refused */
};

struct wisp_trial_plan {
    const struct wisp_event *event; /* its modes are ignored. NULL for a witness */
    unsigned witness;               /* the choice of wisp_event_witness */
    bool may_see_kernel;
    bool samples;         /* for an event as frequent as cycles. It can hang a board whose CPUs share one interrupt */
    uint64_t idle_spell;  /* if not 0, the results are those after so long a sleep, with the counter left open */
    bool uses_whole_cpus; /* so that the counter also stays on its CPU through that sleep */
};

/* Takes about a millisecond where all works, and some tens where it does not. */
void wisp_try_counter(const struct wisp_trial_plan *plan, const struct wisp_cpu_set *cpus, struct wisp_trial *trial);
/* On the caller's CPU alone, in the calling thread. */
void wisp_try_counter_here(const struct wisp_trial_plan *plan, struct wisp_trial *trial);

/* Whether any CPU has that result. */
static inline bool wisp_trial_has(const struct wisp_trial *trial, enum wisp_trial_result result)
{
    return wisp_cpu_set_count(&trial->cpus[result]) > 0;
}

/* Kernels have given three answers to a counter that is to leave out a mode, on a core that cannot. */
static inline bool wisp_may_mean_no_filter(int open_errno)
{
    return open_errno == EPERM || open_errno == EOPNOTSUPP || open_errno == EINVAL;
}
