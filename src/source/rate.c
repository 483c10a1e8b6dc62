#include "source/rate.h"

#include <inttypes.h>
#include <linux/perf_event.h>

/*
 * An interrupt that comes again before its handler has ended leaves no time even for the tick that would throttle it.
 * The handler takes some ten thousand cycles, and causes events of its own.
 */
#define SHORTEST_CYCLE_PERIOD 100000U
#define SHORTEST_COMMON_EVENT_PERIOD 10000U
#define SHORTEST_RARE_EVENT_PERIOD 1000U
/* In nanoseconds: the kernel's own limit, or on a 32-bit machine as long as the shortest period of cycles lasts. */
#define SHORTEST_CLOCK_PERIOD (sizeof(void *) == 4 ? 100000U : 10000U)

#define POLLING_FREQUENCY 499U

enum {
    ARM_INSTRUCTIONS = 0x08,
    ARM_CYCLES = 0x11,
    ARM_CYCLE_COUNTER = 0xff,
    CACHE_RESULT_SHIFT = 16
};

static bool can_come_each_cycle(const struct wisp_event *event)
{
    if (wisp_event_is_cycles(event))
        return true;
    if (event->type == PERF_TYPE_HARDWARE)
        return event->config == PERF_COUNT_HW_INSTRUCTIONS || event->config > PERF_COUNT_HW_BRANCH_MISSES;
    return event->type != PERF_TYPE_HW_CACHE &&
           (event->config == ARM_INSTRUCTIONS || event->config == ARM_CYCLES || event->config == ARM_CYCLE_COUNTER);
}

static bool is_common(const struct wisp_event *event)
{
    if (event->type == PERF_TYPE_HW_CACHE)
        return event->config >> CACHE_RESULT_SHIFT == PERF_COUNT_HW_CACHE_RESULT_ACCESS;
    return event->type == PERF_TYPE_HARDWARE &&
           (event->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS || event->config == PERF_COUNT_HW_CACHE_REFERENCES);
}

uint64_t wisp_shortest_period(const struct wisp_event *event)
{
    if (!wisp_event_needs_pmu(event))
        return wisp_event_is_clock(event) ? SHORTEST_CLOCK_PERIOD : 1;
    if (can_come_each_cycle(event))
        return SHORTEST_CYCLE_PERIOD;
    return is_common(event) ? SHORTEST_COMMON_EVENT_PERIOD : SHORTEST_RARE_EVENT_PERIOD;
}

static bool raise_period(struct wisp_sampling *sampling, struct wisp_finding *finding)
{
    const struct wisp_event *strictest = &sampling->events[0];
    for (size_t i = 1; i < sampling->event_count; i++)
        if (wisp_shortest_period(&sampling->events[i]) > wisp_shortest_period(strictest))
            strictest = &sampling->events[i];
    if (sampling->events[0].own_period || sampling->period >= wisp_shortest_period(strictest))
        return false;

    if (wisp_event_is_clock(strictest))
        wisp_finding_init(finding, WISP_THROTTLED, "the clock cannot tick every %" PRIu64 " ns", sampling->period);
    else
        wisp_finding_init(finding, WISP_THROTTLED, "an interrupt every %" PRIu64 " %s could freeze the machine",
                          sampling->period, strictest->name);
    sampling->period = wisp_shortest_period(strictest);
    wisp_finding_set_consequence(finding, "this profile has a period of %" PRIu64, sampling->period);
    wisp_finding_set_fix(finding, "give a higher -c, or a rate with -F");
    return true;
}

static bool replace_period(struct wisp_sampling *sampling, struct wisp_finding *finding)
{
    wisp_finding_init(finding, WISP_THROTTLED, "a polled counter cannot interrupt every %" PRIu64 " events",
                      sampling->period);
    wisp_finding_set_consequence(finding, "it is read at %u Hz, and each sample weighs what it counted since the last",
                                 POLLING_FREQUENCY);
    wisp_finding_set_fix(finding, "give a rate with -F in place of -c");
    sampling->period = 0;
    sampling->frequency = POLLING_FREQUENCY;
    return true;
}

static bool lower_frequency(struct wisp_sampling *sampling, long kernel_limit, struct wisp_finding *finding)
{
    uint64_t safe = WISP_NS_PER_SECOND / SHORTEST_CLOCK_PERIOD;
    bool is_kernels = kernel_limit > 0 && (uint64_t)kernel_limit <= safe;
    uint64_t limit = is_kernels ? (uint64_t)kernel_limit : safe;
    if (sampling->frequency <= limit)
        return false;
    wisp_finding_init(finding, WISP_THROTTLED, "%" PRIu64 " Hz %s", sampling->frequency,
                      is_kernels ? "is more than the kernel allows" : "could freeze the machine");
    wisp_finding_set_consequence(finding, "this profile is sampled at %" PRIu64 " Hz", limit);
    if (!is_kernels)
        wisp_finding_set_fix(finding, "give a lower -F");
    sampling->frequency = limit;
    return true;
}

void wisp_limit_rate(struct wisp_sampling *sampling, long kernel_limit, struct wisp_findings *findings)
{
    struct wisp_finding finding;
    bool has_changed = false;
    if (sampling->period)
        has_changed = sampling->mechanism == WISP_BY_POLLING ? replace_period(sampling, &finding)
                                                             : raise_period(sampling, &finding);
    if (lower_frequency(sampling, kernel_limit, &finding) || has_changed) {
        wisp_finding_set_subject(&finding, "rate");
        wisp_findings_add(findings, &finding);
    }
}
