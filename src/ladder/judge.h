/* Turns evidence into findings: what is wrong with the counters, on which CPUs, and the fix for this SoC. */
#pragma once

#include "ladder/evidence.h"

/* From best to worst. */
enum wisp_pmu_state {
    WISP_PMU_SAMPLES,
    WISP_PMU_CYCLES_HELD, /* by others; another event may still find a counter */
    WISP_PMU_ONLY_COUNTS, /* on some CPU it does not interrupt */
    WISP_PMU_UNUSABLE
};

/* Judges CYCLES. Unless all is well it adds at least one finding, the gravest first. */
enum wisp_pmu_state wisp_judge_cycles(const struct wisp_evidence *evidence, struct wisp_findings *findings);
/* Adds what BOARD and MACHINE alone reveal, for a user who may try no counter. */
void wisp_judge_files(const struct wisp_evidence *evidence, struct wisp_findings *findings);

/* Each of these returns true if all is well, and else fills in the finding. */

/* WITNESSES, on those CPUs only. */
bool wisp_judge_witnesses(const struct wisp_evidence *evidence, const struct wisp_cpu_set *cpus,
                          struct wisp_finding *finding);
/* The last wisp_gather_event, and WITNESSES, BOARD and MACHINE if it did not count. */
bool wisp_judge_event(const struct wisp_evidence *evidence, const struct wisp_event *event,
                      struct wisp_finding *finding);
bool wisp_judge_idle(const struct wisp_evidence *evidence, struct wisp_finding *finding);
/* OPROFILEFS and BOARD. */
bool wisp_judge_oprofilefs(const struct wisp_evidence *evidence, struct wisp_finding *finding);
