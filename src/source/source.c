#include "source/source.h"

#include "source/oprofilefs_source.h"
#include "source/perf_source.h"
#include "source/ptrace_source.h"

const char *const wisp_stack_mode_names[WISP_STACK_MODE_COUNT + 1] = {
    [WISP_STACKS_AUTO] = "auto", [WISP_STACKS_FP] = "fp", [WISP_STACKS_RAW] = "raw", [WISP_STACKS_NONE] = "none"};

const char *wisp_source_name(const struct wisp_sampling *sampling, const struct wisp_event *event)
{
    if (sampling->mechanism == WISP_BY_OPROFILEFS)
        return WISP_SOURCE_OPROFILEFS;
    if (sampling->mechanism == WISP_BY_PTRACE)
        return WISP_SOURCE_PTRACE;
    if (wisp_event_is_clock(event))
        return WISP_SOURCE_CLOCK;
    if (sampling->mechanism == WISP_BY_POLLING)
        return WISP_SOURCE_POLLED;
    return wisp_event_needs_pmu(event) ? WISP_SOURCE_PMU : WISP_SOURCE_KERNEL;
}

struct wisp_source *wisp_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                     struct wisp_error *error)
{
    if (sampling->mechanism == WISP_BY_OPROFILEFS)
        return wisp_oprofilefs_source_open(sampling, findings, error);
    if (sampling->mechanism == WISP_BY_PTRACE)
        return wisp_ptrace_source_open(sampling, findings, error);
    return wisp_perf_source_open(sampling, findings, error);
}
