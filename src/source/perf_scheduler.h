/*
 * What perf_event tells of the scheduler, for --wall: how much of it this user may have, the events to ask for, and
 * what their samples mean. docs/waits.md lists the levels.
 */
#pragma once

#include "source/perf_plan.h"

/* These events are numbered as sources are, above the real ones. */
enum {
    WISP_SWITCHES = WISP_MAX_EVENTS + 1, /* a record for each switch */
    WISP_WAKINGS,                        /* a small sample for each wake-up */
    WISP_WAKER_STACKS,                   /* the same again, with a copy of the stack */
    WISP_SWITCH_STACKS,                  /* the stack of each thread that leaves a CPU */
};

/* These two settle the durations. They are always on, and have rings of their own, which no copy of a stack can fill.
 */
static inline bool wisp_source_times_waits(unsigned source)
{
    return source == WISP_SWITCHES || source == WISP_WAKINGS;
}

/* Whether this kernel has records of switches. */
bool wisp_perf_reports_switches(void);
/* Fills in plan->scheduler, with a finding for what cannot be had. */
void wisp_perf_plan_scheduler(struct wisp_perf_plan *plan, struct wisp_findings *findings);
struct perf_event_attr wisp_perf_scheduler_attributes(const struct wisp_perf_plan *plan, unsigned source,
                                                      unsigned gear);
/* Gives a sample of one of these events its role. False if it is malformed. */
bool wisp_perf_interpret_scheduling(const struct wisp_perf_plan *plan, unsigned source,
                                    struct wisp_perf_record *record);
/* For a run in which no switch was marked as forced. False if this kernel would have marked one. */
bool wisp_perf_explain_unmarked_switches(struct wisp_finding *finding);
