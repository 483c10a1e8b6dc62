/* The rungs that need no perf_event: ptrace and oprofilefs. */
#include "base/text.h"
#include "ladder/choice.h"
#include "ladder/judge.h"

static bool is_same_measure(const struct wisp_event *one, const struct wisp_event *other)
{
    bool both_task_clock_or_neither =
        (one->config == PERF_COUNT_SW_TASK_CLOCK) == (other->config == PERF_COUNT_SW_TASK_CLOCK);
    return both_task_clock_or_neither && one->user_only == other->user_only && one->kernel_only == other->kernel_only;
}

/* The first event that keeps them all from becoming a single clock, or NULL. */
static const struct wisp_event *beyond_a_timer(const struct wisp_choice *choice)
{
    const struct wisp_sampling *sampling = choice->sampling;
    for (const struct wisp_event *event = sampling->events; event < sampling->events + sampling->event_count; event++)
        if (!wisp_choice_may_be_clock(choice, event) || !is_same_measure(event, sampling->events))
            return event;
    return NULL;
}

static const struct wisp_event *beyond_ptrace(const struct wisp_choice *choice)
{
    const struct wisp_event *first = choice->sampling->events;
    return first->kernel_only ? first : beyond_a_timer(choice);
}

static const struct wisp_event *beyond_the_driver(const struct wisp_choice *choice)
{
    const struct wisp_sampling *sampling = choice->sampling;
    if (choice->evidence->oprofilefs.is_timer)
        return beyond_a_timer(choice);
    for (size_t i = 0; i < sampling->event_count; i++)
        if (!wisp_event_needs_pmu(&sampling->events[i]) && !wisp_event_is_clock(&sampling->events[i]))
            return &sampling->events[i];
    return NULL;
}

static bool suits_ptrace(const struct wisp_choice *choice)
{
    return choice->sampling->target.kind != WISP_TARGET_SYSTEM && !beyond_ptrace(choice);
}

bool wisp_choice_take_ptrace(const struct wisp_choice *choice)
{
    if (!suits_ptrace(choice))
        return false;
    wisp_gather(choice->evidence, WISP_PART_PTRACE);
    if (!choice->evidence->ptrace_is_usable)
        return false;
    wisp_choice_replace_cycles(choice);
    choice->sampling->mechanism = WISP_BY_PTRACE;
    choice->sampling->may_see_kernel = false;
    return true;
}

static bool take_driver(const struct wisp_choice *choice)
{
    const struct wisp_oprofilefs_trial *driver = &choice->evidence->oprofilefs;
    if (choice->sampling->wall)
        return false;
    wisp_gather(choice->evidence, WISP_PART_OPROFILEFS);
    if (driver->state != WISP_OPROFILEFS_WORKING || beyond_the_driver(choice))
        return false;
    if (driver->is_timer)
        wisp_choice_replace_cycles(choice);
    choice->sampling->mechanism = WISP_BY_OPROFILEFS;
    choice->sampling->may_see_kernel = true;
    return true;
}

/* Whether the driver is there, or could be loaded, and does not work. */
static bool find_driver_fault(const struct wisp_choice *choice, struct wisp_finding *fault)
{
    if (!wisp_evidence_shows_driver(choice->evidence))
        return false;
    wisp_gather(choice->evidence, WISP_PART_BOARD);
    return !wisp_judge_oprofilefs(choice->evidence, fault);
}

static bool counters_fail_in_driver(const struct wisp_choice *choice)
{
    enum wisp_oprofilefs_state state = choice->evidence->oprofilefs.state;
    return state == WISP_OPROFILEFS_SILENT || state == WISP_OPROFILEFS_UNTRIED;
}

static bool force_ptrace(const struct wisp_choice *choice)
{
    if (choice->sampling->target.kind == WISP_TARGET_SYSTEM)
        return wisp_fail(choice->error, "--source ptrace cannot sample the whole system; give a command or -p");
    if (beyond_ptrace(choice))
        return wisp_choice_refuse_forced(choice, beyond_ptrace(choice));
    if (wisp_choice_take_ptrace(choice))
        return true;
    choice->error->finding = choice->evidence->ptrace_refusal;
    wisp_finding_set_consequence(&choice->error->finding, "nothing was recorded");
    return false;
}

/* A driver that was left with counters cannot be switched to its timer, so even here ptrace stands in. */
static bool force_driver(const struct wisp_choice *choice)
{
    struct wisp_finding *fault = &choice->error->finding;
    if (take_driver(choice))
        return true;
    wisp_gather(choice->evidence, WISP_PART_BOARD);
    if (wisp_judge_oprofilefs(choice->evidence, fault))
        return wisp_choice_refuse_forced(choice, beyond_the_driver(choice));
    wisp_finding_set_consequence(fault, "nothing was recorded");
    if (choice->is_strict || !counters_fail_in_driver(choice) || !wisp_choice_take_ptrace(choice))
        return false;
    wisp_findings_add(choice->findings, fault);
    return true;
}

/* The driver cannot copy stacks, so it comes first only for what ptrace cannot give. */
static bool driver_comes_first(const struct wisp_choice *choice)
{
    if (!suits_ptrace(choice) || choice->sampling->stacks == WISP_STACKS_NONE)
        return true;
    if (choice->is_default || !wisp_event_is_cycles(choice->sampling->events))
        return false;
    wisp_gather(choice->evidence, WISP_PART_OPROFILEFS);
    return !choice->evidence->oprofilefs.is_timer;
}

static void append_obstacle(struct wisp_finding *finding, const char *source, const char *obstacle, const char *fix)
{
    size_t used = strlen(finding->consequence);
    snprintf(finding->consequence + used, sizeof(finding->consequence) - used, "; %s cannot stand in: %s", source,
             obstacle);
    used = strlen(finding->fix);
    if (*fix)
        snprintf(finding->fix + used, sizeof(finding->fix) - used, "; or, for %s: %s", source, fix);
}

static bool fail_everywhere(const struct wisp_choice *choice, const struct wisp_finding *cause)
{
    const struct wisp_evidence *evidence = choice->evidence;
    struct wisp_finding *finding = &choice->error->finding;
    struct wisp_finding fault;
    bool has_fault = find_driver_fault(choice, &fault);
    *finding = has_fault && counters_fail_in_driver(choice) ? fault : *cause;
    if (beyond_ptrace(choice))
        wisp_choice_refuse(choice, finding, beyond_ptrace(choice));
    else
        wisp_finding_set_consequence(finding, "nothing was recorded");

    if (suits_ptrace(choice))
        append_obstacle(finding, WISP_SOURCE_PTRACE, evidence->ptrace_refusal.message, evidence->ptrace_refusal.fix);
    else if (!beyond_ptrace(choice))
        append_obstacle(finding, WISP_SOURCE_PTRACE, "it samples only a command or a process", "give it one");
    if (has_fault && !counters_fail_in_driver(choice))
        append_obstacle(finding, WISP_SOURCE_OPROFILEFS, fault.message, fault.fix);
    else if (evidence->oprofilefs.state == WISP_OPROFILEFS_WORKING && evidence->oprofilefs.is_timer)
        append_obstacle(finding, WISP_SOURCE_OPROFILEFS, "it has only its timer", "leave out -e");
    else if (evidence->oprofilefs.state == WISP_OPROFILEFS_WORKING)
        append_obstacle(finding, WISP_SOURCE_OPROFILEFS, "it drives only the counters", "leave out -e");
    return false;
}

bool wisp_choose_without_perf(const struct wisp_choice *choice, const struct wisp_finding *cause)
{
    if (!cause)
        return wisp_choice_is_forced(choice, WISP_SOURCE_PTRACE) ? force_ptrace(choice) : force_driver(choice);
    if (!(driver_comes_first(choice) && take_driver(choice)) && !wisp_choice_take_ptrace(choice) &&
        !take_driver(choice))
        return fail_everywhere(choice, cause);

    struct wisp_finding finding = *cause;
    wisp_finding_set_consequence(&finding, "this profile %s by the oprofile driver, whose stacks need frame pointers",
                                 choice->evidence->oprofilefs.is_timer ? "measures CPU time, sampled" : "is sampled");
    wisp_findings_add(choice->findings, &finding);
    if (counters_fail_in_driver(choice) && find_driver_fault(choice, &finding))
        wisp_findings_add(choice->findings, &finding);
    return true;
}
