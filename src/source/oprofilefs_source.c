#include "source/oprofilefs_source.h"

void wisp_oprofilefs_try(bool may_try_counters, struct wisp_oprofilefs_trial *trial)
{
    (void)may_try_counters;
    trial->state = WISP_OPROFILEFS_ABSENT;
}

struct wisp_source *wisp_oprofilefs_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                                struct wisp_error *error)
{
    (void)sampling;
    (void)findings;
    wisp_fail(error, "this build has no oprofilefs source");
    return NULL;
}
