#include "pmu/count.h"

/* Parts are started and read one after another, so their times differ by that much even if none missed a turn. */
#define PARTS_SKEW_DIVISOR 200

bool wisp_counters_are_narrow(void)
{
#if defined(__arm__) || defined(__aarch64__)
    return true;
#else
    return false;
#endif
}

static unsigned first_cpu(const struct wisp_cpu_set *cpus)
{
    unsigned cpu = 0;
    while (cpu + 1 < WISP_MAX_CPUS && !wisp_cpu_set_has(cpus, cpu))
        cpu++;
    return cpu;
}

/* With no CPU to go by, an ARM kernel gives a generic event to its first PMU. A raw one can name its PMU. */
static bool address_to_pmu(const struct wisp_event *event, const struct wisp_cpu_pmu *pmu, struct wisp_event *part)
{
    unsigned cpu = first_cpu(&pmu->cpus);
    if (!wisp_event_for_cpu(event, cpu, part))
        return false;
    bool is_generic = part->type == PERF_TYPE_HARDWARE || part->type == PERF_TYPE_HW_CACHE;
    const struct wisp_core *core = wisp_core_of(wisp_cores_here(), cpu);
    if (!is_generic || part->config > UINT32_MAX)
        return true;
    struct wisp_table_event own;
    if (!core || !wisp_event_on_model(event, &core->model, &own))
        return false;
    part->type = pmu->type;
    part->config = wisp_event_is_cycles(event) ? own.oprofile_code : own.code;
    return true;
}

bool wisp_event_counts_on_cores(const struct wisp_event *event)
{
    return event->cores || event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE ||
           event->type == PERF_TYPE_RAW;
}

void wisp_event_split(const struct wisp_event *event, int cpu, struct wisp_event_parts *parts)
{
    *parts = (struct wisp_event_parts){.items = {*event}, .count = 1};
    if (!wisp_event_counts_on_cores(event))
        return;
    const struct wisp_cpu_pmus *pmus = wisp_cpu_pmus_here();
    if (cpu != WISP_ANY_CPU || pmus->count < 2) {
        unsigned any_cpu = event->cores ? first_cpu(&wisp_cores_here()->items[__builtin_ctz(event->cores)].cpus) : 0;
        parts->count = wisp_event_for_cpu(event, cpu == WISP_ANY_CPU ? any_cpu : (unsigned)cpu, &parts->items[0]);
    } else {
        parts->count = 0;
        for (size_t i = 0; i < pmus->count; i++)
            parts->count += address_to_pmu(event, &pmus->items[i], &parts->items[parts->count]);
    }
    parts->is_partial = parts->count < (cpu == WISP_ANY_CPU ? WISP_MAX(pmus->count, 1) : 1);
}

void wisp_reading_add(struct wisp_reading *sum, struct wisp_reading more)
{
    sum->count += more.count;
    sum->enabled += more.enabled;
    sum->running += more.running;
}

static uint64_t gain(uint64_t now, uint64_t before)
{
    return now > before ? now - before : 0;
}

struct wisp_reading wisp_reading_since(struct wisp_reading now, struct wisp_reading before)
{
    return (struct wisp_reading){gain(now.count, before.count), gain(now.enabled, before.enabled),
                                 gain(now.running, before.running)};
}

struct wisp_reading wisp_reading_join(const struct wisp_reading *parts, size_t count)
{
    struct wisp_reading sum = count ? parts[0] : (struct wisp_reading){0};
    for (size_t i = 1; i < count; i++) {
        sum.count += parts[i].count;
        sum.running += parts[i].running;
        sum.enabled = WISP_MIN(sum.enabled, parts[i].enabled);
    }
    if (count > 1 && sum.running >= sum.enabled - sum.enabled / PARTS_SKEW_DIVISOR)
        sum.enabled = sum.running;
    return sum;
}

static bool is_own_witness(const struct wisp_event *event)
{
    bool is_instructions = event->type == PERF_TYPE_HARDWARE && event->config == PERF_COUNT_HW_INSTRUCTIONS;
    return !event->kernel_only && (is_instructions || wisp_event_is_cycles(event));
}

static bool counts_user_branches(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_HARDWARE && event->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS &&
           !event->kernel_only;
}

static enum wisp_doubt doubt_hardware(const struct wisp_event *event, const struct wisp_observation *observation,
                                      struct wisp_proof proof)
{
    bool is_cycles = wisp_event_is_cycles(event);
    enum wisp_liveness liveness = is_cycles ? proof.cycle_counter : proof.event_counters;
    enum wisp_doubt dead = is_cycles ? WISP_DOUBT_CYCLES_DEAD : WISP_DOUBT_EVENTS_DEAD;
    if (liveness == WISP_GARBAGE || proof.cycle_counter == WISP_GARBAGE)
        return WISP_DOUBT_GARBAGE;
    /* A driver that takes a dead counter's 0 for a wrap adds a whole period, now and then. */
    bool must_stay_at_0 = liveness == WISP_DEAD && (is_own_witness(event) || proof.cycle_counter == WISP_DEAD);
    if (observation->reading.count > 0 && must_stay_at_0)
        return WISP_DOUBT_GARBAGE;
    if (observation->reading.count > 0)
        return liveness == WISP_PARTLY_ALIVE ? WISP_DOUBT_SOME_CPUS_DEAD : WISP_NO_DOUBT;
    if (liveness == WISP_DEAD || liveness == WISP_PARTLY_ALIVE || (observation->ran_user_code && is_own_witness(event)))
        return dead;
    if (observation->ran_user_code && counts_user_branches(event))
        return WISP_DOUBT_NO_BRANCHES;
    return liveness == WISP_UNPROVEN ? WISP_DOUBT_NO_WITNESS : WISP_NO_DOUBT;
}

struct wisp_count wisp_judge_count(const struct wisp_event *event, const struct wisp_observation *observation,
                                   struct wisp_proof proof)
{
    const struct wisp_reading *reading = &observation->reading;
    struct wisp_count count = {.doubt = observation->doubt, .value = reading->count, .coverage = 1};
    if (reading->running < reading->enabled)
        count.coverage = (double)reading->running / (double)reading->enabled;
    bool is_partial = count.doubt == WISP_DOUBT_SOME_CORES_LACK_IT;
    if (count.coverage == 0) {
        count.doubt = is_partial ? WISP_DOUBT_NOT_ON_CORE : WISP_DOUBT_NO_TURN;
        return count;
    }
    if (is_partial && count.coverage == 1) {
        count.doubt = WISP_NO_DOUBT;
    } else if (!is_partial && count.coverage < 1) {
        count.value = (uint64_t)((double)reading->count / count.coverage + 0.5);
        count.doubt = WISP_MAX(count.doubt, WISP_DOUBT_MULTIPLEXED);
    }
    if (wisp_event_counts_on_cores(event) && wisp_doubt_leaves_value(count.doubt)) {
        enum wisp_doubt doubt = doubt_hardware(event, observation, proof);
        count.doubt = WISP_MAX(count.doubt, doubt);
    }
    return count;
}
