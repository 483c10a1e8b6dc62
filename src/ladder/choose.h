/* Chooses the rung of the ladder before a run, by evidence or as it is forced. docs/sources.md has the rules. */
#pragma once

#include "ladder/evidence.h"
#include "source/source.h"

struct wisp_wishes {
    const char *source; /* the name of a rung to force it; NULL to leave the choice open */
    bool strict;        /* nothing may stand in for an event that was asked for */
};

/*
 * Settles sampling->events, which may be empty for the best measure of CPU time, and with them `mechanism`,
 * `may_see_kernel`, `may_step_down` and `filters_afterwards`. Each substitution and each limit is added to the
 * findings.
 */
bool wisp_choose_sampling(struct wisp_sampling *sampling, const struct wisp_wishes *wishes,
                          struct wisp_findings *findings, struct wisp_error *error);
/* The same, with evidence for the same target that the caller keeps. What it lacks is gathered. */
bool wisp_choose_by_evidence(struct wisp_evidence *evidence, struct wisp_sampling *sampling,
                             const struct wisp_wishes *wishes, struct wisp_findings *findings,
                             struct wisp_error *error);
