#include "pmu/event.h"

#include <ctype.h>
#include <linux/perf_event.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name
#define CACHE(cache, operation, result)                                                         \
    PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 | \
                            PERF_COUNT_HW_CACHE_RESULT_##result << 16

static const struct generic_event {
    const char *name, *alias;
    uint32_t type, config;
} generic_events[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES)},
    {"instructions", NULL, HARDWARE(INSTRUCTIONS)},
    {"cache-references", NULL, HARDWARE(CACHE_REFERENCES)},
    {"cache-misses", NULL, HARDWARE(CACHE_MISSES)},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS)},
    {"branch-misses", NULL, HARDWARE(BRANCH_MISSES)},
    {"bus-cycles", NULL, HARDWARE(BUS_CYCLES)},
    {"ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES)},
    {"stalled-cycles-frontend", NULL, HARDWARE(STALLED_CYCLES_FRONTEND)},
    {"stalled-cycles-backend", NULL, HARDWARE(STALLED_CYCLES_BACKEND)},
    {"L1-dcache-loads", NULL, CACHE(L1D, READ, ACCESS)},
    {"L1-dcache-load-misses", NULL, CACHE(L1D, READ, MISS)},
    {"L1-dcache-stores", NULL, CACHE(L1D, WRITE, ACCESS)},
    {"L1-dcache-store-misses", NULL, CACHE(L1D, WRITE, MISS)},
    {"L1-icache-loads", NULL, CACHE(L1I, READ, ACCESS)},
    {"L1-icache-load-misses", NULL, CACHE(L1I, READ, MISS)},
    {"LLC-loads", NULL, CACHE(LL, READ, ACCESS)},
    {"LLC-load-misses", NULL, CACHE(LL, READ, MISS)},
    {"dTLB-load-misses", NULL, CACHE(DTLB, READ, MISS)},
    {"iTLB-load-misses", NULL, CACHE(ITLB, READ, MISS)},
    {"cpu-clock", NULL, SOFTWARE(CPU_CLOCK)},
    {"task-clock", NULL, SOFTWARE(TASK_CLOCK)},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS)},
    {"minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN)},
    {"major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ)},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES)},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS)},
    {"alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS)},
    {"emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS)},
};

static const struct generic_event *find_generic(const char *name)
{
    for (size_t i = 0; i < WISP_COUNT_OF(generic_events); i++) {
        const struct generic_event *event = &generic_events[i];
        if (strcasecmp(name, event->name) == 0 || (event->alias && strcasecmp(name, event->alias) == 0))
            return event;
    }
    return NULL;
}

static bool parse_raw(const char *name, uint64_t *config)
{
    if (tolower((unsigned char)name[0]) != 'r' || !isxdigit((unsigned char)name[1]))
        return false;
    char *end = NULL;
    errno = 0;
    *config = strtoull(name + 1, &end, 16);
    return *end == '\0' && errno == 0;
}

static bool fail_unknown(const char *name, struct wisp_error *error)
{
    struct wisp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < WISP_COUNT_OF(generic_events); i++)
        wisp_suggest(&suggestion, generic_events[i].name);
    if (suggestion.best)
        return wisp_fail(error, "unknown event '%s'; did you mean '%s'?", name, suggestion.best);
    return wisp_fail(
        error, "unknown event '%s'; try cycles, instructions, cpu-clock, page-faults or a number such as r57", name);
}

static void set_name(struct wisp_event *event, const char *name)
{
    const char *modifier = event->user_only ? ":u" : "";
    snprintf(event->name, sizeof(event->name), "%.60s%s", name, event->kernel_only ? ":k" : modifier);
}

bool wisp_event_parse(const char *text, struct wisp_event *event, struct wisp_error *error)
{
    char name[WISP_EVENT_NAME_SIZE];
    wisp_copy_text(name, sizeof(name), text);
    char *colon = strchr(name, ':');
    const char *modifiers = colon ? colon + 1 : "";
    if (colon)
        *colon = '\0';

    bool user = strpbrk(modifiers, "uU");
    bool kernel = strpbrk(modifiers, "kK");
    *event = (struct wisp_event){.type = PERF_TYPE_RAW, .user_only = user && !kernel, .kernel_only = kernel && !user};
    const struct generic_event *generic = find_generic(name);
    if (generic) {
        event->type = generic->type;
        event->config = generic->config;
    } else if (strlen(text) >= sizeof(name) || !parse_raw(name, &event->config)) {
        return fail_unknown(name, error);
    }
    if (modifiers[strspn(modifiers, "uUkK")] != '\0')
        return wisp_fail(error, "unknown modifier in '%s'; use :u for user code or :k for the kernel", text);
    set_name(event, generic ? generic->name : name);
    return true;
}

struct wisp_event wisp_event_clock_like(const struct wisp_event *like)
{
    struct wisp_event clock = *like;
    clock.type = PERF_TYPE_SOFTWARE;
    clock.config = PERF_COUNT_SW_CPU_CLOCK;
    set_name(&clock, "cpu-clock");
    return clock;
}

bool wisp_event_is_cycles(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_HARDWARE && event->config == PERF_COUNT_HW_CPU_CYCLES;
}

bool wisp_event_is_clock(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool wisp_event_needs_pmu(const struct wisp_event *event)
{
    return event->type != PERF_TYPE_SOFTWARE;
}

bool wisp_event_happens_in_kernel(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_CONTEXT_SWITCHES || event->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}
