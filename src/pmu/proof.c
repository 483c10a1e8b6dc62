#include "pmu/proof.h"

#include "pmu/trial.h"

enum {
    WITNESS_CHOICES = 2
};

static const struct wisp_event cycles = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};

/* With no `cpus`, on the caller's. */
static void try_counter(const struct wisp_trial_plan *plan, const struct wisp_cpu_set *cpus,
                        struct wisp_cpu_verdicts *verdicts)
{
    struct wisp_trial trial;
    if (cpus)
        wisp_try_counter(plan, cpus, &trial);
    else
        wisp_try_counter_here(plan, &trial);
    verdicts->alive = trial.cpus[WISP_TRIAL_COUNTS];
    verdicts->dead = trial.cpus[WISP_TRIAL_DEAD];
    verdicts->garbage = trial.cpus[WISP_TRIAL_GARBAGE];
}

static bool has(const struct wisp_cpu_set *cpus, int cpu)
{
    return cpu == WISP_ANY_CPU ? wisp_cpu_set_count(cpus) > 0 : wisp_cpu_set_has(cpus, (unsigned)cpu);
}

static enum wisp_liveness liveness_on(const struct wisp_cpu_verdicts *verdicts, int cpu)
{
    if (has(&verdicts->garbage, cpu))
        return WISP_GARBAGE;
    if (has(&verdicts->dead, cpu))
        return has(&verdicts->alive, cpu) ? WISP_PARTLY_ALIVE : WISP_DEAD;
    if (has(&verdicts->alive, cpu))
        return WISP_ALIVE;
    /* A CPU that could not be tried, such as one outside this process's cpuset, is taken to be like the rest. */
    return cpu != WISP_ANY_CPU && has(&verdicts->alive, WISP_ANY_CPU) && !has(&verdicts->dead, WISP_ANY_CPU)
               ? WISP_ALIVE
               : WISP_UNPROVEN;
}

void wisp_prove_on_cpus(bool may_see_kernel, const struct wisp_cpu_set *cpus, struct wisp_proofs *proofs)
{
    struct wisp_trial_plan plan = {.event = &cycles, .may_see_kernel = may_see_kernel};
    try_counter(&plan, cpus, &proofs->cycle_counter);
    plan.event = NULL;
    do
        try_counter(&plan, cpus, &proofs->event_counters);
    while (liveness_on(&proofs->event_counters, WISP_ANY_CPU) == WISP_UNPROVEN && ++plan.witness < WITNESS_CHOICES);
}

struct wisp_proof wisp_proof_for(const struct wisp_proofs *proofs, int cpu)
{
    return (struct wisp_proof){liveness_on(&proofs->cycle_counter, cpu), liveness_on(&proofs->event_counters, cpu)};
}

struct wisp_proof wisp_prove_here(bool may_see_kernel)
{
    struct wisp_proofs proofs;
    wisp_prove_on_cpus(may_see_kernel, NULL, &proofs);
    return wisp_proof_for(&proofs, WISP_ANY_CPU);
}
