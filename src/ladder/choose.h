/* Chooses how to sample, by evidence: cycles where they count and interrupt on every CPU, else the CPU clock. */
#pragma once

#include "pmu/trial.h"
#include "source/source.h"

struct wisp_wishes {
    const char *source; /* the name of a rung to force it; NULL to leave the choice open */
    bool strict;        /* nothing may stand in for an event that was asked for */
};

/*
 * Settles sampling->events, which may be empty for the best measure of CPU time, and sampling->may_see_kernel. Each
 * substitution and each limit is added to the findings.
 */
bool wisp_choose_sampling(struct wisp_sampling *sampling, const struct wisp_wishes *wishes,
                          struct wisp_findings *findings, struct wisp_error *error);

/* Whether a trial shows that cycles can be sampled; if not, the finding says why. */
bool wisp_judge_cycles(const struct wisp_cycle_trial *trial, bool excludes_kernel, struct wisp_finding *finding);
