#include "source/oprofilefs_plan.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/text.h"
#include "pmu/gating.h"
#include "source/oprofilefs_stream.h"
#include "source/oprofilefs_trial.h"

#define NOT_SAMPLED "%s cannot be sampled, and nothing was recorded"
#define LONGEST_TICK (100 * WISP_NS_PER_MS)
#define SHORTEST_TICK (WISP_NS_PER_MS / 2)
/* The drivers load a 32-bit counter with the period's negative. */
#define LONGEST_PERIOD UINT64_C(0x7fffffff)
/* If the trial could not measure them. */
#define USUAL_CYCLE_RATE 1e9
#define USUAL_TICK_RATE 100.0

enum {
    SHORTEST_CYCLES_PERIOD = 100000,
    SHORTEST_EVENT_PERIOD = 1000,
    RARE_EVENT_PERIOD = 10007,
    USUAL_CPU_ENTRIES = 32768,
    FEWEST_CPU_ENTRIES = 1024,
    WORDS_PER_ENTRY = 3,
    /* The buffer that is read serves all CPUs, and must also outlast a recorder that is busy with a new image. */
    BUFFER_WORDS_PER_ENTRY = 8,
    MOST_BUFFER_WORDS = 4 << 20
};

struct planner {
    struct wisp_oprofile_plan *plan;
    struct wisp_oprofile_driver *driver;
    struct wisp_sampling *sampling;
    struct wisp_findings *findings;
    struct wisp_error *error;
    struct wisp_oprofile_pace pace; /* of the timer or the cycle counter */
};

static bool refuse_event(const struct planner *planner, const struct wisp_event *event, enum wisp_finding_id id,
                         const char *cause, const char *fix)
{
    struct wisp_finding *finding = &planner->error->finding;
    wisp_finding_init(finding, id, "the oprofile driver (cpu_type '%s') %s", planner->driver->cpu_type, cause);
    wisp_finding_set_consequence(finding, NOT_SAMPLED, event->name);
    if (fix)
        wisp_finding_set_fix(finding, "%s", fix);
    return false;
}

static bool accept_pace(struct planner *planner)
{
    planner->plan->silent = planner->pace.silent;
    if (wisp_cpu_set_count(&planner->pace.silent) == 0)
        return true;
    struct wisp_finding *finding = &planner->error->finding;
    wisp_oprofile_explain_silence(planner->driver, "gives no samples", &planner->pace.silent, finding);
    bool has_others = wisp_cpu_set_count(&planner->pace.working) > 0;
    wisp_finding_set_consequence(finding,
                                 has_others ? "what ran there is missing from this profile" : "nothing was recorded");
    if (has_others)
        wisp_findings_add(planner->findings, finding);
    return has_others;
}

/* The coarse clock steps with the tick, and tells it exactly. A vendor's driver may use a faster timer of its own. */
static uint64_t find_tick(double measured_rate)
{
    struct timespec resolution = {0};
    if (clock_getres(CLOCK_MONOTONIC_COARSE, &resolution) != 0)
        clock_getres(CLOCK_MONOTONIC, &resolution);
    uint64_t told = wisp_timespec_ns(resolution);
    uint64_t measured = (uint64_t)((double)WISP_NS_PER_SECOND / (measured_rate > 0 ? measured_rate : USUAL_TICK_RATE));
    bool is_tick = told >= SHORTEST_TICK && told <= LONGEST_TICK;
    return is_tick && (measured_rate <= 0 || measured > told / 2) ? told : WISP_MAX(measured, 1);
}

static bool plan_timer(struct planner *planner)
{
    struct wisp_sampling *sampling = planner->sampling;
    struct wisp_oprofile_plan *plan = planner->plan;
    for (size_t i = 0; i < sampling->event_count; i++)
        if (!wisp_event_is_clock(&sampling->events[i]))
            return refuse_event(planner, &sampling->events[i], WISP_EVENT_UNSUPPORTED, "has only its timer", NULL);
    if (!wisp_oprofile_try_timer(planner->driver, &planner->pace, planner->error) || !accept_pace(planner))
        return false;

    uint64_t tick = find_tick(planner->pace.rate);
    uint64_t wanted = sampling->period ? sampling->period : WISP_NS_PER_SECOND / sampling->frequency;
    plan->steady_gap = tick;
    plan->thinning = (unsigned)WISP_MIN(WISP_MAX((wanted + tick / 2) / tick, 1), UINT16_MAX);
    for (size_t i = 0; i < sampling->event_count; i++)
        plan->lanes[i].weight = tick * plan->thinning;
    if (wanted >= tick - tick / 8)
        return true;

    sampling->period = 0;
    sampling->frequency = (WISP_NS_PER_SECOND + tick / 2) / tick;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_THROTTLED,
                      "the oprofile driver's timer samples at the kernel's tick, %" PRIu64 " Hz", sampling->frequency);
    wisp_finding_set_consequence(&finding,
                                 "there are fewer samples; the shares are true unless work keeps step with the tick");
    wisp_finding_set_fix(&finding, "none is needed; for more samples, record for longer");
    wisp_finding_set_subject(&finding, WISP_SOURCE_OPROFILEFS);
    wisp_findings_add(planner->findings, &finding);
    return true;
}

static uint64_t limit_period(const struct planner *planner, const struct wisp_event *event, double wanted, double floor,
                             const char *unit)
{
    double period = WISP_MIN(WISP_MAX(wanted, floor), (double)LONGEST_PERIOD);
    if (wanted >= floor && wanted <= (double)LONGEST_PERIOD)
        return (uint64_t)period;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_THROTTLED, "a sample every %s %s %s", wisp_format_count((uint64_t)wanted).text,
                      unit, wanted < floor ? "could freeze the board" : "is beyond the counter's range");
    wisp_finding_set_consequence(&finding, "one was taken every %s; the shares stay true",
                                 wisp_format_count((uint64_t)period).text);
    wisp_finding_set_fix(&finding, "none is needed");
    wisp_finding_set_subject(&finding, event->name);
    wisp_findings_add(planner->findings, &finding);
    return (uint64_t)period;
}

static void plan_cycles(struct planner *planner, const struct wisp_event *event, struct wisp_oprofile_lane *lane)
{
    const struct wisp_sampling *sampling = planner->sampling;
    struct wisp_oprofile_plan *plan = planner->plan;
    uint64_t step = planner->pace.is_divided ? WISP_OPROFILE_DIVIDER : 1;
    double rate = planner->pace.rate > 0 ? planner->pace.rate * (double)step : USUAL_CYCLE_RATE;
    bool is_clock = wisp_event_is_clock(event);
    lane->counter = plan->layout.cycle_counter;
    uint64_t count = plan->settings.counters[lane->counter].count;
    if (!count) {
        uint64_t period = wisp_period_of(sampling, event);
        double wanted = is_clock ? wisp_seconds(period) * rate : (double)period;
        if (sampling->frequency)
            wanted = rate / (double)sampling->frequency;
        double floor = WISP_MAX(SHORTEST_CYCLES_PERIOD, rate / WISP_OPROFILE_HIGHEST_RATE);
        count = limit_period(planner, event, wanted, floor, "cycles") / step;
        wisp_oprofile_set_counter(&plan->layout, lane->counter,
                                  (struct wisp_oprofile_counter){plan->layout.cycles_code, count}, &plan->settings);
    }
    plan->steady_gap = (uint64_t)((double)(count * step) / rate * (double)WISP_NS_PER_SECOND);
    lane->weight = is_clock ? plan->steady_gap : count * step;
}

/* The core is as cpuinfo says, since vendors reuse a cpu_type. Its driver's own numbers hold only for its own type. */
static bool find_code(const struct planner *planner, const struct wisp_event *event, uint64_t *code)
{
    struct wisp_core_model named = {0};
    bool is_named = wisp_model_by_cpu_type(planner->driver->cpu_type, &named);
    const struct wisp_core *core = &wisp_cores_here()->items[0];
    const struct wisp_core_model *model = is_named && (core->is_unknown || !core->model.name) ? &named : &core->model;
    bool has_own_driver = is_named && (model == &named || strcmp(model->cpu_type, named.cpu_type) == 0);
    struct wisp_table_event own;
    if (wisp_event_needs_pmu(event) && model->name && wisp_event_on_model(event, model, &own)) {
        *code = has_own_driver ? own.oprofile_code : own.code;
        /* Another core's driver would cut a longer code to one byte, and count something else. */
        return has_own_driver || *code <= UINT8_MAX;
    }
    *code = event->config;
    return event->type == PERF_TYPE_RAW;
}

/* Any work retires instructions. */
static bool are_counters_gated(struct planner *planner, unsigned counter)
{
    const struct wisp_event instructions = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS};
    struct wisp_oprofile_pace pace;
    uint64_t code = 0;
    return find_code(planner, &instructions, &code) &&
           wisp_oprofile_try_event(planner->driver, &planner->plan->layout, counter, code, &pace, planner->error) &&
           wisp_cpu_set_count(&pace.working) == 0 && wisp_cpu_set_count(&pace.silent) > 0;
}

/* One that has this event already, or else a free one. The number of counters if there is neither. */
static unsigned choose_counter(const struct wisp_oprofile_plan *plan, uint64_t code, bool wants_cycles)
{
    unsigned number = 0;
    for (; number < plan->layout.counters; number++) {
        const struct wisp_oprofile_counter *counter = &plan->settings.counters[number];
        bool is_reserved = number == plan->layout.cycle_counter && (wants_cycles || !plan->layout.is_x86);
        if (!is_reserved && (!counter->count || counter->code == code))
            break;
    }
    return number;
}

static bool measures_time(const struct wisp_oprofile_plan *plan, const struct wisp_event *event)
{
    return wisp_event_is_clock(event) || wisp_event_is_cycles(event) ||
           (event->type == PERF_TYPE_RAW && event->config == plan->layout.cycles_code);
}

static bool plan_event(struct planner *planner, const struct wisp_event *event, struct wisp_oprofile_lane *lane)
{
    const struct wisp_sampling *sampling = planner->sampling;
    struct wisp_oprofile_plan *plan = planner->plan;
    uint64_t code = 0;
    if (!find_code(planner, event, &code))
        return refuse_event(planner, event, WISP_EVENT_UNSUPPORTED, "has no number for that event",
                            "give one of the core's own events, by name or by number as in r57");
    lane->counter = choose_counter(plan, code, plan->steady_gap > 0);
    if (lane->counter == plan->layout.counters)
        return refuse_event(planner, event, WISP_COUNTER_BUSY, "has no counter left", "ask for fewer events");
    lane->weight = plan->settings.counters[lane->counter].count;
    if (lane->weight)
        return true;

    struct wisp_oprofile_pace pace;
    if (!wisp_oprofile_try_event(planner->driver, &plan->layout, lane->counter, code, &pace, planner->error))
        return false;
    if (wisp_cpu_set_count(&pace.working) == 0 && are_counters_gated(planner, lane->counter)) {
        wisp_gating_explain(event->name, true, &planner->error->finding);
        wisp_finding_set_consequence(&planner->error->finding, NOT_SAMPLED, event->name);
        return false;
    }
    double wanted = (double)wisp_period_of(sampling, event);
    if (sampling->frequency)
        wanted = WISP_MAX(pace.rate / (double)sampling->frequency, RARE_EVENT_PERIOD);
    double floor = WISP_MAX(SHORTEST_EVENT_PERIOD, pace.rate / WISP_OPROFILE_HIGHEST_RATE);
    lane->weight = limit_period(planner, event, wanted, floor, event->name);
    wisp_oprofile_set_counter(&plan->layout, lane->counter, (struct wisp_oprofile_counter){code, lane->weight},
                              &plan->settings);
    return true;
}

/* All counters share one interrupt, so the trial of cycles speaks for every event. */
static bool plan_counters(struct planner *planner)
{
    struct wisp_sampling *sampling = planner->sampling;
    struct wisp_oprofile_plan *plan = planner->plan;
    if (!wisp_oprofile_try_cycles(planner->driver, &plan->layout, &planner->pace, planner->error) ||
        !accept_pace(planner))
        return false;
    for (size_t i = 0; i < sampling->event_count; i++)
        if (measures_time(plan, &sampling->events[i]))
            plan_cycles(planner, &sampling->events[i], &plan->lanes[i]);
    for (size_t i = 0; i < sampling->event_count; i++)
        if (!measures_time(plan, &sampling->events[i]) && !plan_event(planner, &sampling->events[i], &plan->lanes[i]))
            return false;
    return true;
}

static void plan_stacks(struct planner *planner)
{
    struct wisp_sampling *sampling = planner->sampling;
    if (sampling->stacks == WISP_STACKS_RAW) {
        struct wisp_finding finding;
        wisp_finding_init(&finding, WISP_BROKEN_STACKS, "the oprofile driver cannot copy stacks");
        wisp_finding_set_consequence(&finding, "the kernel walked them, and the recording holds no copies");
        wisp_finding_set_fix(&finding, WISP_OPROFILE_PTRACE_FIX);
        wisp_findings_add(planner->findings, &finding);
    }
    if (sampling->stacks != WISP_STACKS_NONE)
        sampling->stacks = WISP_STACKS_FP;
    /* Only in a trace does the stream show whose sample the driver dropped, so even flat profiles have them. */
    planner->plan->settings.depth = sampling->stacks == WISP_STACKS_NONE ? 1 : WISP_OPROFILE_MAX_FRAMES - 1;
}

static void plan_buffers(const struct planner *planner)
{
    struct wisp_oprofile_settings *settings = &planner->plan->settings;
    struct wisp_cpu_set online;
    wisp_cpu_set_online(&online);
    size_t entries = planner->sampling->buffer_size / (WORDS_PER_ENTRY * planner->driver->word_size);
    settings->cpu_entries = entries ? WISP_MAX(entries, FEWEST_CPU_ENTRIES) : USUAL_CPU_ENTRIES;
    planner->plan->buffer_size = settings->cpu_entries * WORDS_PER_ENTRY * planner->driver->word_size;
    uint64_t words = (uint64_t)settings->cpu_entries * BUFFER_WORDS_PER_ENTRY * wisp_cpu_set_count(&online);
    settings->buffer_words = (size_t)WISP_MIN(words, MOST_BUFFER_WORDS);
}

bool wisp_oprofile_plan(struct wisp_oprofile_plan *plan, struct wisp_oprofile_driver *driver,
                        struct wisp_sampling *sampling, struct wisp_findings *findings, struct wisp_error *error)
{
    *plan = (struct wisp_oprofile_plan){.sampling = sampling, .layout = {.counters = 1}, .thinning = 1};
    struct planner planner = {plan, driver, sampling, findings, error, .pace = {.rate = 0}};
    if (!(driver->counter_count ? plan_counters(&planner) : plan_timer(&planner)))
        return false;
    plan_stacks(&planner);
    plan_buffers(&planner);
    return true;
}
