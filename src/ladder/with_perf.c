/* The rungs of perf_event: pmu, pmu-polled and clock. */
#include "base/text.h"
#include "ladder/choice.h"
#include "ladder/judge.h"

static bool is_other_counter(const struct wisp_event *event)
{
    return wisp_event_needs_pmu(event) && !wisp_event_is_cycles(event);
}

static bool is_counter_for_one_mode(const struct wisp_event *event)
{
    return wisp_event_needs_pmu(event) && (event->user_only || event->kernel_only);
}

static const struct wisp_event *find_event(const struct wisp_sampling *sampling,
                                           bool (*fits)(const struct wisp_event *event))
{
    for (size_t i = 0; i < sampling->event_count; i++)
        if (fits(&sampling->events[i]))
            return &sampling->events[i];
    return NULL;
}

static bool check_modes(const struct wisp_choice *choice, const struct wisp_event *event)
{
    if (choice->sampling->may_see_kernel || !(event->kernel_only || wisp_event_happens_in_kernel(event)))
        return true;
    struct wisp_finding hidden;
    wisp_perf_explain_hidden_kernel(&choice->evidence->access, &hidden);
    wisp_finding_init(&choice->error->finding, WISP_NOT_PERMITTED, "%s happens in the kernel, and %.200s", event->name,
                      hidden.message);
    wisp_finding_set_fix(&choice->error->finding, "%s", hidden.fix);
    return false;
}

static bool fits_forced_source(const struct wisp_choice *choice, const struct wisp_event *event)
{
    if (wisp_choice_is_forced(choice, WISP_SOURCE_CLOCK))
        return wisp_choice_may_be_clock(choice, event);
    if (wisp_choice_is_forced(choice, WISP_SOURCE_POLLED))
        return find_event(choice->sampling, wisp_event_needs_pmu);
    return !choice->forced || wisp_event_needs_pmu(event);
}

static bool refuse_counter(const struct wisp_choice *choice, const struct wisp_finding *cause,
                           const struct wisp_event *event)
{
    if (!wisp_finding_is(cause, WISP_NO_PMU))
        return wisp_choice_refuse(choice, cause, event);
    struct wisp_finding finding = *cause;
    wisp_copy_text(finding.id, sizeof(finding.id), wisp_finding_name(WISP_EVENT_UNSUPPORTED));
    return wisp_choice_refuse(choice, &finding, event);
}

/* All counters overflow through one interrupt, so the trial of cycles speaks for it. Each must count by itself. */
static bool check_counter(const struct wisp_choice *choice, const struct wisp_event *event, enum wisp_pmu_state state,
                          const struct wisp_findings *causes)
{
    struct wisp_evidence *evidence = choice->evidence;
    if (state == WISP_PMU_UNUSABLE || (state == WISP_PMU_ONLY_COUNTS && wisp_choice_is_forced(choice, WISP_SOURCE_PMU)))
        return refuse_counter(choice, &causes->items[0], event);
    wisp_gather_event(evidence, event);
    if (wisp_cpu_set_count(&evidence->event.cpus[WISP_TRIAL_COUNTS]) < wisp_cpu_set_count(&evidence->online))
        wisp_gather(evidence, WISP_PART_WITNESSES | WISP_PART_BOARD | WISP_PART_MACHINE);
    struct wisp_finding finding;
    return wisp_judge_event(evidence, event, &finding) || wisp_choice_refuse(choice, &finding, event);
}

static bool settle_cycles(const struct wisp_choice *choice, const struct wisp_event *cycles, enum wisp_pmu_state state,
                          const struct wisp_findings *causes)
{
    bool may_stand_in = !choice->forced && wisp_choice_may_be_clock(choice, cycles);
    bool polls = choice->sampling->mechanism == WISP_BY_POLLING;
    if (state == WISP_PMU_SAMPLES) {
        choice->sampling->may_step_down = !choice->forced && !choice->is_strict;
    } else if (may_stand_in) {
        wisp_choice_replace_cycles(choice);
    } else if (!polls || state != WISP_PMU_ONLY_COUNTS || wisp_findings_get(causes, WISP_COUNTER_BUSY)) {
        return wisp_choice_refuse(choice, &causes->items[0], cycles);
    }
    return true;
}

static void report_causes(const struct wisp_choice *choice, struct wisp_findings *causes, bool clock_stands_in)
{
    bool polls = choice->sampling->mechanism == WISP_BY_POLLING;
    for (struct wisp_finding *cause = causes->items; cause < causes->items + causes->count; cause++) {
        if (polls && wisp_finding_is(cause, WISP_PMU_NO_INTERRUPT))
            wisp_finding_set_consequence(cause,
                                         "the clock reads the counters, and each sample weighs what they gained%s",
                                         clock_stands_in ? "; CPU time stands in for cycles" : "");
        else if (clock_stands_in)
            wisp_finding_set_consequence(cause, "this profile measures CPU time, sampled by the clock");
        else
            continue;
        wisp_findings_add(choice->findings, cause);
    }
}

static bool settle_counters(const struct wisp_choice *choice)
{
    struct wisp_sampling *sampling = choice->sampling;
    struct wisp_findings causes = {0};
    wisp_gather(choice->evidence, WISP_PART_CYCLES);
    enum wisp_pmu_state state = wisp_judge_cycles(choice->evidence, &causes);
    for (size_t i = 0; i < sampling->event_count; i++)
        if (is_other_counter(&sampling->events[i]) && !check_counter(choice, &sampling->events[i], state, &causes))
            return false;
    if (wisp_choice_is_forced(choice, WISP_SOURCE_POLLED) ||
        (state == WISP_PMU_ONLY_COUNTS && find_event(sampling, is_other_counter)))
        sampling->mechanism = WISP_BY_POLLING;

    const struct wisp_event *cycles = find_event(sampling, wisp_event_is_cycles);
    if (cycles && !settle_cycles(choice, cycles, state, &causes))
        return false;
    report_causes(choice, &causes, cycles && !find_event(sampling, wisp_event_is_cycles));
    sampling->filters_afterwards = wisp_trial_has(&choice->evidence->cycles, WISP_TRIAL_UNFILTERED) &&
                                   find_event(sampling, is_counter_for_one_mode);
    return true;
}

bool wisp_choose_with_perf(const struct wisp_choice *choice)
{
    struct wisp_sampling *sampling = choice->sampling;
    sampling->mechanism = WISP_BY_PERF_EVENT;
    sampling->may_see_kernel = choice->evidence->access.may_see_kernel;
    for (const struct wisp_event *event = sampling->events; event < sampling->events + sampling->event_count; event++) {
        if (!check_modes(choice, event))
            return false;
        if (!fits_forced_source(choice, event))
            return wisp_choice_refuse_forced(choice, event);
    }
    if (wisp_choice_is_forced(choice, WISP_SOURCE_CLOCK))
        wisp_choice_replace_cycles(choice);
    return !find_event(sampling, wisp_event_needs_pmu) || settle_counters(choice);
}
