#include "source/ptrace_source.h"

bool wisp_ptrace_is_usable(const struct wisp_target *target, struct wisp_finding *finding)
{
    (void)target;
    wisp_finding_init(finding, WISP_NOT_PERMITTED, "this build has no ptrace source");
    return false;
}

struct wisp_source *wisp_ptrace_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                            struct wisp_error *error)
{
    (void)sampling;
    (void)findings;
    wisp_fail(error, "this build has no ptrace source");
    return NULL;
}
