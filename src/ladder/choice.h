/* A choice in the making, which choose.c shares with the files for the rungs with and without perf_event. */
#pragma once

#include <string.h>

#include "ladder/choose.h"

struct wisp_choice {
    struct wisp_evidence *evidence;
    struct wisp_sampling *sampling;
    const char *forced; /* or NULL */
    bool is_strict;
    bool is_default; /* no event was asked for, and cycles have been put in */
    struct wisp_findings *findings;
    struct wisp_error *error;
};

static inline bool wisp_choice_is_forced(const struct wisp_choice *choice, const char *source)
{
    return choice->forced && strcmp(choice->forced, source) == 0;
}

/* Whether the event is a clock, or one may stand in for it. */
static inline bool wisp_choice_may_be_clock(const struct wisp_choice *choice, const struct wisp_event *event)
{
    return wisp_event_is_clock(event) || (wisp_event_is_cycles(event) && (choice->is_default || !choice->is_strict));
}

/* Fails with the cause. */
bool wisp_choice_refuse(const struct wisp_choice *choice, const struct wisp_finding *cause,
                        const struct wisp_event *event);
bool wisp_choice_refuse_forced(const struct wisp_choice *choice, const struct wisp_event *event);
void wisp_choice_replace_cycles(const struct wisp_choice *choice);

/* Among pmu, clock and pmu-polled, where perf_event opens. */
bool wisp_choose_with_perf(const struct wisp_choice *choice);
/* Between ptrace and oprofilefs. `cause` says why perf_event is no use; NULL if one of the two is forced. */
bool wisp_choose_without_perf(const struct wisp_choice *choice, const struct wisp_finding *cause);
/* Takes ptrace if it can sample the events and the target. */
bool wisp_choice_take_ptrace(const struct wisp_choice *choice);
