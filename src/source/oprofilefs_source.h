/* The source that uses the oprofile driver of kernels up to 5.11, behind source.h. */
#pragma once

#include "source/oprofilefs_driver.h"
#include "source/source.h"

enum wisp_oprofilefs_state {
    WISP_OPROFILEFS_ABSENT,
    WISP_OPROFILEFS_UNUSABLE, /* not permitted, or another program has it */
    WISP_OPROFILEFS_UNTRIED,  /* it drives counters, and a trial of them was not allowed */
    WISP_OPROFILEFS_SILENT,   /* it starts, and on some CPU no sample comes */
    WISP_OPROFILEFS_WORKING,
};

struct wisp_oprofilefs_trial {
    enum wisp_oprofilefs_state state;
    bool is_timer;           /* else it drives the counters */
    bool is_unloaded_module; /* ABSENT, but the finding's fix would load it */
    char cpu_type[WISP_CPU_TYPE_SIZE];
    struct wisp_finding finding; /* for ABSENT, UNUSABLE and SILENT: the cause, the CPUs and the fix */
};

/* Leaves all as it found it. Without `may_try_counters` it starts no counter, since that can hang some boards. */
void wisp_oprofilefs_try(bool may_try_counters, struct wisp_oprofilefs_trial *trial);

/*
 * Where the driver has only its timer, every event must be the CPU clock. Where it has counters, the cycle counter
 * serves for that clock. It fails if no CPU gives samples, and gives a finding if only some do.
 */
struct wisp_source *wisp_oprofilefs_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                                struct wisp_error *error);
