#include "oprofile/events.h"

#include <inttypes.h>

#include "base/system.h"
#include "base/text.h"
#include "oprofile/session_dir.h"
#include "source/oprofilefs_plan.h"
#include "source/rate.h"

#define IS_SMALL_MACHINE (sizeof(void *) == 4)
/* Samples a second on one CPU. With stacks a board gets about `record`'s default; without, the highest that is safe. */
#ifdef __x86_64__
#define BUDGET_WITH_STACKS 5000U
#else
#define BUDGET_WITH_STACKS (IS_SMALL_MACHINE ? 500U : 1000U)
#endif
#define BUDGET_WITHOUT_STACKS (IS_SMALL_MACHINE ? 10000U : 50000U)
#define BUDGET_OF_PTRACE 1000U
#define ASSUMED_MHZ 1000U
#define TIMER_PERIOD WISP_NS_PER_MS

enum {
    ANDROID_COUNT = 150000,
    ANDROID_X86_COUNT = 60000,
    UNIT_MASK_SHIFT = 8,
    HZ_PER_MHZ = 1000000
};

const struct wisp_op_x86_event wisp_op_x86_events[] = {
    {"CPU_CLK_UNHALTED", "cycles", 0x3c, 0, true},
    {"UNHALTED_REFERENCE_CYCLES", "ref-cycles", 0x3c, 0x01, true},
    {"INST_RETIRED", "instructions", 0xc0, 0, true},
    {"LLC_MISSES", "cache-misses", 0x2e, 0x41, true},
    {"LLC_REFS", "cache-references", 0x2e, 0x4f, true},
    {"BR_INST_RETIRED", "branches", 0xc4, 0, true},
    {"BR_MISS_PRED_RETIRED", "branch-misses", 0xc5, 0, true},
    /* Of cores whose last cache was the second. */
    {"L2_LINES_IN", "cache-misses", 0x24, 0, false},
    {"L2_CACHE_MISS", "cache-misses", 0x7e, 0, false},
    {"L2_CACHE_MISSES", "cache-misses", 0x7e, 0, false},
    {"DATA_CACHE_ACCESSES", "L1-dcache-loads", 0x40, 0, false},
    {"DATA_CACHE_MISSES", "L1-dcache-load-misses", 0x41, 0, false},
    {"INSTRUCTION_CACHE_FETCHES", "L1-icache-loads", 0x80, 0, false},
    {"INSTRUCTION_CACHE_MISSES", "L1-icache-load-misses", 0x81, 0, false},
    {"RETIRED_INSTRUCTIONS", "instructions", 0xc0, 0, false},
    {"RETIRED_BRANCH_INSTRUCTIONS", "branches", 0xc2, 0, false},
    {"RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS", "branch-misses", 0xc3, 0, false},
    {0},
};

const struct wisp_op_x86_event *wisp_op_x86_event_named(const char *name)
{
    for (const struct wisp_op_x86_event *event = wisp_op_x86_events; event->name; event++)
        if (wisp_is_same_name(event->name, name))
            return event;
    return NULL;
}

struct wisp_op_event wisp_op_default_event(const struct wisp_op_cpu *cpu)
{
    struct wisp_op_event event = {.count = WISP_OP_DEFAULT_COUNT, .kernel = true, .user = true};
    wisp_copy_text(event.name, sizeof(event.name), cpu->is_x86 ? wisp_op_x86_events[0].name : "CPU_CYCLES");
    if (wisp_op_is_android())
        event.count = cpu->is_x86 ? ANDROID_X86_COUNT : ANDROID_COUNT;
    return event;
}

static bool add_event(struct wisp_op_settings *settings, const char *text, bool has_count, struct wisp_error *error)
{
    if (settings->event_count == WISP_MAX_EVENTS)
        return wisp_fail(error, "More than %d events specified", WISP_MAX_EVENTS);
    struct wisp_op_cpu cpu = wisp_op_cpu_here();
    struct wisp_op_event *event = &settings->events[settings->event_count++];
    struct wisp_op_event usual = *event = wisp_op_default_event(&cpu);
    if (strcmp(text, "default") != 0 && !wisp_op_event_parse(text, has_count, event, error))
        return false;
    const struct wisp_op_x86_event *of_x86 = cpu.is_x86 ? wisp_op_x86_event_named(event->name) : NULL;
    if (of_x86 && !event->unit_mask)
        event->unit_mask = of_x86->unit_mask;
    if (!event->count && !wisp_is_same_name(event->name, WISP_OP_TIMER))
        event->count = usual.count;
    return true;
}

bool wisp_op_add_events(struct wisp_op_settings *settings, const char *list, bool has_count, struct wisp_error *error)
{
    do {
        size_t length = strcspn(list, ",");
        WISP_SCOPED_MEMORY char *text = strndup(list, length);
        if (!(text ? add_event(settings, text, has_count, error) : wisp_fail_memory(error)))
            return false;
        list += length;
    } while (*list && *++list);
    return true;
}

/* Only the core's own number can take a mask that the generic event does not imply. */
static bool translate_name(const struct wisp_op_event *spec, char *name, size_t size, struct wisp_error *error)
{
    struct wisp_op_cpu cpu = wisp_op_cpu_here();
    const struct wisp_op_x86_event *of_x86 = wisp_op_x86_event_named(spec->name);
    wisp_copy_text(name, size, wisp_is_same_name(spec->name, WISP_OP_TIMER) ? "cpu-clock" : spec->name);
    if (of_x86 && cpu.is_x86)
        wisp_copy_text(name, size, of_x86->generic);
    if (!spec->unit_mask || (of_x86 && spec->unit_mask == of_x86->unit_mask))
        return true;
    if (!of_x86 || !of_x86->is_architectural || !cpu.is_x86 || !strstr(cpu.name, "Intel") ||
        spec->unit_mask > UINT8_MAX)
        return wisp_fail(error, "Invalid unit mask 0x%" PRIx32 " for event %s; give 0, or a raw event such as r412e",
                         spec->unit_mask, spec->name);
    snprintf(name, size, "r%" PRIx32, spec->unit_mask << UNIT_MASK_SHIFT | of_x86->code);
    return true;
}

bool wisp_op_resolve_event(const struct wisp_op_event *spec, struct wisp_event *event, struct wisp_error *error)
{
    char name[WISP_EVENT_NAME_SIZE + sizeof(":u")];
    if (!translate_name(spec, name, WISP_EVENT_NAME_SIZE, error))
        return false;
    if (spec->kernel != spec->user)
        memcpy(name + strlen(name), spec->kernel ? ":k" : ":u", sizeof(":u"));
    struct wisp_error cause;
    if (wisp_event_parse(name, event, &cause))
        return true;
    wisp_fail(error, "No event named %s is available.", spec->name);
    wisp_finding_set_consequence(&error->finding, "%s", cause.finding.message);
    wisp_finding_set_fix(&error->finding, "choose one that ophelp lists");
    return false;
}

bool wisp_op_check_counters(const struct wisp_core_model *model, unsigned needed, struct wisp_error *error)
{
    return !model->counters || needed <= model->counters ||
           wisp_fail(error,
                     "Not enough hardware counters. Need %u counters but only has %u, beside the one for cycles.",
                     needed, model->counters);
}

/* The clock may come to stand in for cycles. */
static struct wisp_event at_worst(const struct wisp_event *event)
{
    return wisp_event_is_cycles(event) ? wisp_event_clock_like(event) : *event;
}

bool wisp_op_resolve_events(const struct wisp_op_settings *settings, struct wisp_sampling *sampling,
                            struct wisp_error *error)
{
    unsigned counters = 0;
    sampling->event_count = settings->event_count;
    for (size_t i = 0; i < settings->event_count; i++) {
        struct wisp_event *event = &sampling->events[i];
        if (!wisp_op_resolve_event(&settings->events[i], event, error))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(at_worst(&sampling->events[earlier]).name, at_worst(event).name) == 0)
                return wisp_fail(error, "All events must be distinct. %s and %s measure the same.",
                                 settings->events[earlier].name, settings->events[i].name);
        counters += wisp_event_needs_pmu(event) && !wisp_event_is_cycles(event);
    }
    return wisp_op_check_counters(&wisp_cores_here()->items[0].model, counters, error);
}

static uint64_t find_budget(const struct wisp_sampling *sampling)
{
    uint64_t budget = sampling->stacks == WISP_STACKS_NONE ? BUDGET_WITHOUT_STACKS : BUDGET_WITH_STACKS;
    if (sampling->mechanism == WISP_BY_PTRACE)
        return BUDGET_OF_PTRACE;
    if (sampling->mechanism == WISP_BY_OPROFILEFS)
        return WISP_MIN(budget, WISP_OPROFILE_HIGHEST_RATE);
    long limit = wisp_read_number("/proc/sys/kernel/perf_event_max_sample_rate", 0);
    return limit > 0 ? WISP_MIN(budget, (uint64_t)limit) : budget;
}

/* To 1, 2 or 5 times a power of ten, so that runs at slightly different speeds get one count and add up. */
static uint64_t round_up(uint64_t count)
{
    uint64_t power = 1;
    while (count > 5 * power)
        power *= 10;
    if (count <= power)
        return power;
    return count <= 2 * power ? 2 * power : 5 * power;
}

static void raise_count(struct wisp_op_event *spec, uint64_t least, bool has_stacks, struct wisp_findings *findings)
{
    if (spec->count >= least)
        return;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_THROTTLED, "a sample%s every %" PRIu64 " %s would overload this machine",
                      has_stacks ? " with its call graph" : "", spec->count, spec->name);
    spec->count = round_up(least);
    wisp_finding_set_consequence(&finding, "the count was raised to %" PRIu64 "; the shares stay true", spec->count);
    wisp_finding_set_fix(&finding, "none is needed; give that count to be spared this notice");
    wisp_finding_set_subject(&finding, spec->name);
    wisp_findings_add(findings, &finding);
}

void wisp_op_choose_periods(struct wisp_op_settings *settings, struct wisp_sampling *sampling,
                            struct wisp_findings *findings)
{
    uint64_t mhz = settings->cpu_mhz ? settings->cpu_mhz : ASSUMED_MHZ;
    uint64_t budget = find_budget(sampling);
    uint64_t least_cycles = WISP_MAX(mhz * HZ_PER_MHZ / budget, WISP_OP_DEFAULT_COUNT);
    uint64_t shortest = UINT64_MAX;
    for (size_t i = 0; i < sampling->event_count; i++) {
        struct wisp_event *event = &sampling->events[i];
        struct wisp_op_event *spec = &settings->events[i];
        bool is_clock = wisp_event_is_clock(event);
        /* Rarer events have a lower floor than cycles, and it rises in step with theirs. */
        uint64_t least = is_clock ? least_cycles : wisp_shortest_period(event) * least_cycles / WISP_OP_DEFAULT_COUNT;
        if (spec->count && (is_clock || wisp_event_needs_pmu(event)))
            raise_count(spec, least, sampling->stacks != WISP_STACKS_NONE, findings);

        uint64_t period = is_clock ? spec->count * WISP_NS_PER_US / mhz : spec->count;
        event->own_period = period ? period : TIMER_PERIOD;
        if (is_clock || wisp_event_is_cycles(event))
            shortest = WISP_MIN(shortest, spec->count ? spec->count : mhz * WISP_NS_PER_US);
        wisp_copy_text(spec->recorded_as, sizeof(spec->recorded_as), event->name);
    }
    sampling->period = sampling->events[0].own_period;
    sampling->highest_rate =
        sampling->event_count == 1 && shortest != UINT64_MAX ? mhz * HZ_PER_MHZ / shortest + 1 : budget;
}
