#include "pmu/event.h"

#include <linux/perf_event.h>
#include <string.h>

#include "base/text.h"
#include "pmu/generic.h"

enum {
    /* On Intel's hybrid parts, a generic event names its PMU in the upper half of config. */
    PMU_TYPE_SHIFT = 32,
    IMPLEMENTER_MARVELL = 0x56,
    MIDR_IMPLEMENTER_SHIFT = 24,
};

static bool is_generic_hardware(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
}

/* Armada's device trees call the PJ4B a Cortex-A9, whose driver would count its event 0x68 for instructions. */
static bool is_pj4_driven_as_a9(const struct wisp_cpu_pmu *pmu)
{
    return strcasestr(pmu->name, "cortex") && strcasestr(pmu->name, "a9") &&
           wisp_cores_here()->items[0].midr >> MIDR_IMPLEMENTER_SHIFT == IMPLEMENTER_MARVELL;
}

/* ARM kernels of any age offer a generic event to each PMU in turn, and the one that covers the CPU takes it. */
static bool localise_generic(const struct wisp_cpu_pmu *pmu, struct wisp_event *local)
{
    if (wisp_starts_with(pmu->name, "cpu_")) {
        local->config |= (uint64_t)pmu->type << PMU_TYPE_SHIFT;
    } else if (!wisp_event_is_cycles(local) && is_pj4_driven_as_a9(pmu)) {
        struct wisp_table_event own;
        if (!wisp_event_on_model(local, &wisp_cores_here()->items[0].model, &own))
            return false;
        local->type = PERF_TYPE_RAW;
        local->config = own.code;
    }
    return true;
}

static bool localise_named(const struct wisp_event *event, unsigned cpu, struct wisp_event *local)
{
    const struct wisp_cores *cores = wisp_cores_here();
    const struct wisp_core *core = wisp_core_of(cores, cpu);
    if (!core || !(event->cores >> (core - cores->items) & 1))
        return false;
    local->cores = 0;
    local->config = event->configs[core - cores->items];
    if (*core->pmu.name && wisp_cpu_pmus_here()->count > 1)
        local->type = core->pmu.type;
    return *core->pmu.name || wisp_core_can_select(core, local->config); /* with a PMU, parsing has judged that */
}

bool wisp_event_for_cpu(const struct wisp_event *event, unsigned cpu, struct wisp_event *local)
{
    *local = *event;
    if (event->cores)
        return localise_named(event, cpu, local);
    if (!is_generic_hardware(event) && event->type != PERF_TYPE_RAW)
        return true;
    const struct wisp_cpu_pmus *pmus = wisp_cpu_pmus_here();
    const struct wisp_cpu_pmu *pmu = wisp_cpu_pmu_of(pmus, cpu);
    if (pmu && is_generic_hardware(event))
        return localise_generic(pmu, local);
    if (pmu && pmus->count > 1 && wisp_cpu_set_has(&pmu->cpus, cpu))
        local->type = pmu->type;
    return true;
}

bool wisp_event_witness(unsigned cpu, unsigned choice, struct wisp_event *witness)
{
    static const char *const names[] = {"instructions", "branches"};
    struct wisp_event generic;
    struct wisp_error ignored;
    return choice < WISP_COUNT_OF(names) && wisp_event_parse(names[choice], &generic, &ignored) &&
           wisp_event_for_cpu(&generic, cpu, witness);
}

bool wisp_event_on_model(const struct wisp_event *event, const struct wisp_core_model *model,
                         struct wisp_table_event *own)
{
    if (event->cores) {
        char name[WISP_EVENT_NAME_SIZE];
        wisp_copy_text(name, strcspn(event->name, ":") + 1, event->name);
        return wisp_model_find_event(model, name, own);
    }
    if (event->type == PERF_TYPE_RAW) {
        uint32_t code = (uint32_t)event->config;
        if (!wisp_model_find_code(model, code, own))
            *own = (struct wisp_table_event){"", "", "", code, code};
        return code == event->config;
    }
    const struct wisp_generic_event *generic = wisp_generic_event_of(event->type, event->config);
    if (!generic || !wisp_generic_event_on_model(generic, model, own))
        return false;
    if (wisp_event_is_cycles(event))
        own->oprofile_code = wisp_model_oprofile_cycles(model);
    return true;
}

bool wisp_event_is_cycles(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_HARDWARE && (uint32_t)event->config == PERF_COUNT_HW_CPU_CYCLES;
}

bool wisp_event_is_clock(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool wisp_event_needs_pmu(const struct wisp_event *event)
{
    return event->type != PERF_TYPE_SOFTWARE && !wisp_event_is_tracepoint(event);
}

bool wisp_event_is_tracepoint(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_TRACEPOINT;
}

bool wisp_event_happens_in_kernel(const struct wisp_event *event)
{
    if (event->type != PERF_TYPE_SOFTWARE)
        return wisp_event_is_tracepoint(event);
    return event->config == PERF_COUNT_SW_CONTEXT_SWITCHES || event->config == PERF_COUNT_SW_CPU_MIGRATIONS;
}
