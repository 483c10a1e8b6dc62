#include "ladder/choice.h"
#include "source/perf_scheduler.h"

#define BY_PTRACE "this profile measures CPU time, sampled by ptrace; time in the kernel counts for the calling code"
#define WALL_BY_PTRACE \
    "this profile is sampled by ptrace, and shows no kernel frames; each wait is timed to about a period"

bool wisp_choice_refuse(const struct wisp_choice *choice, const struct wisp_finding *cause,
                        const struct wisp_event *event)
{
    choice->error->finding = *cause;
    wisp_finding_set_consequence(&choice->error->finding, "%s cannot be sampled, and nothing was recorded",
                                 event->name);
    return false;
}

bool wisp_choice_refuse_forced(const struct wisp_choice *choice, const struct wisp_event *event)
{
    return wisp_fail(choice->error, "--source %s cannot sample %s; leave out one of the two", choice->forced,
                     event->name);
}

/* The clock may have been asked for as well. */
static void drop_repeats(struct wisp_sampling *sampling)
{
    size_t kept = 0;
    for (size_t i = 0; i < sampling->event_count; i++) {
        size_t first = 0;
        while (first < kept && strcmp(sampling->events[first].name, sampling->events[i].name) != 0)
            first++;
        if (first == kept)
            sampling->events[kept++] = sampling->events[i];
    }
    sampling->event_count = kept;
}

void wisp_choice_replace_cycles(const struct wisp_choice *choice)
{
    struct wisp_sampling *sampling = choice->sampling;
    for (struct wisp_event *event = sampling->events; event < sampling->events + sampling->event_count; event++)
        if (wisp_event_is_cycles(event))
            *event = wisp_event_clock_like(event);
    drop_repeats(sampling);
}

/* Whole stacks come before the kernel's time, but not before cycles that were asked for and can be had. */
static bool prefers_ptrace_for_stacks(const struct wisp_choice *choice)
{
    const struct wisp_sampling *sampling = choice->sampling;
    if (choice->forced || sampling->target.kind == WISP_TARGET_SYSTEM ||
        (sampling->stacks != WISP_STACKS_AUTO && sampling->stacks != WISP_STACKS_RAW) ||
        !(choice->is_default || wisp_event_is_clock(&sampling->events[0])))
        return false;
    wisp_gather(choice->evidence, WISP_PART_COPIES);
    return choice->evidence->has_unwinder && !choice->evidence->perf_copies_stacks;
}

static bool take_ptrace_for_stacks(const struct wisp_choice *choice)
{
    if (!prefers_ptrace_for_stacks(choice) || !wisp_choice_take_ptrace(choice))
        return false;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_NO_PERF_EVENTS, "this kernel's perf_event cannot copy user stacks");
    wisp_finding_set_fix(&finding,
                         "use Linux 3.15 or later; or, to see the kernel too, record with --stacks fp or none");
    wisp_findings_add(choice->findings, &finding);
    return true;
}

static void note_hidden_kernel(const struct wisp_choice *choice)
{
    const struct wisp_sampling *sampling = choice->sampling;
    for (size_t i = 0; !sampling->may_see_kernel && i < sampling->event_count; i++) {
        if (!sampling->events[i].user_only) {
            struct wisp_finding finding;
            wisp_perf_explain_hidden_kernel(&choice->evidence->access, &finding);
            wisp_findings_add(choice->findings, &finding);
            return;
        }
    }
}

static bool choose_without_switches(const struct wisp_choice *choice)
{
    struct wisp_finding cause;
    wisp_finding_init(&cause, WISP_NO_PERF_EVENTS, "this kernel's perf_event has no records of context switches");
    wisp_finding_set_fix(&cause, "use Linux 4.3 or later, or leave out --wall");
    choice->error->finding = cause;
    return !choice->forced && wisp_choose_without_perf(choice, &cause);
}

static bool choose(const struct wisp_choice *choice)
{
    wisp_gather(choice->evidence, WISP_PART_ACCESS);
    if (wisp_choice_is_forced(choice, WISP_SOURCE_PTRACE) || wisp_choice_is_forced(choice, WISP_SOURCE_OPROFILEFS))
        return wisp_choose_without_perf(choice, NULL);
    if (choice->evidence->access.refusal) {
        wisp_perf_explain_no_access(&choice->evidence->access, choice->error);
        struct wisp_finding cause = choice->error->finding;
        return !choice->forced && *cause.id && wisp_choose_without_perf(choice, &cause);
    }
    if (choice->sampling->wall && !wisp_perf_reports_switches())
        return choose_without_switches(choice);
    if (choice->is_default && take_ptrace_for_stacks(choice))
        return true;
    if (!wisp_choose_with_perf(choice))
        return false;
    if (choice->sampling->wall && choice->sampling->mechanism == WISP_BY_POLLING)
        return wisp_fail(choice->error, "counters that must be polled cannot be sampled with --wall; leave out -e");
    if (choice->is_default || !take_ptrace_for_stacks(choice))
        note_hidden_kernel(choice);
    return true;
}

bool wisp_choose_by_evidence(struct wisp_evidence *evidence, struct wisp_sampling *sampling,
                             const struct wisp_wishes *wishes, struct wisp_findings *findings, struct wisp_error *error)
{
    const struct wisp_choice choice = {evidence, sampling, wishes->source, wishes->strict, sampling->event_count == 0,
                                       findings, error};
    if (choice.is_default && !wisp_event_parse("cycles", &sampling->events[sampling->event_count++], error))
        return false;
    drop_repeats(sampling);
    size_t earlier_findings = findings->count;
    if (!choose(&choice))
        return false;
    for (size_t i = earlier_findings; sampling->mechanism == WISP_BY_PTRACE && i < findings->count; i++)
        wisp_finding_set_consequence(&findings->items[i], sampling->wall ? WALL_BY_PTRACE : BY_PTRACE);
    return true;
}

bool wisp_choose_sampling(struct wisp_sampling *sampling, const struct wisp_wishes *wishes,
                          struct wisp_findings *findings, struct wisp_error *error)
{
    struct wisp_evidence evidence = {.target = sampling->target};
    return wisp_choose_by_evidence(&evidence, sampling, wishes, findings, error);
}
