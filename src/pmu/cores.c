#include "pmu/cores.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "pmu/cpuinfo.h"

enum {
    MAX_ARMV7_CODE = 0xff
};

static struct wisp_cores cores_here;
static struct wisp_cpu_pmus pmus_here;
static pthread_once_t cores_once = PTHREAD_ONCE_INIT;
static pthread_once_t pmus_once = PTHREAD_ONCE_INIT;

/* The core that a driver such as armv8_cortex_a53 is written for. */
static bool model_of_pmu(const struct wisp_cpu_pmu *pmu, struct wisp_core_model *model)
{
    const char *separator = strpbrk(pmu->name, "_ ");
    return separator && wisp_model_by_name(separator + 1, model);
}

static const struct wisp_core *listed_core_of(const struct wisp_cores *cores, unsigned cpu)
{
    for (const struct wisp_core *core = cores->items; core < cores->items + cores->count; core++)
        if (wisp_cpu_set_has(&core->cpus, cpu))
            return core;
    return NULL;
}

const struct wisp_core *wisp_core_of(const struct wisp_cores *cores, unsigned cpu)
{
    return cores->count == 1 ? &cores->items[0] : listed_core_of(cores, cpu);
}

/*
 * A driver that does not know a long code keeps its low byte, and so counts another event. That is the 32-bit driver
 * of Cortex cores, and any for Scorpion but the mainline one.
 */
bool wisp_core_can_select(const struct wisp_core *core, uint64_t code)
{
    if (code <= MAX_ARMV7_CODE)
        return true;
    if (wisp_starts_with(core->name, "Scorpion"))
        return wisp_starts_with(core->pmu.name, "armv7_scorpion");
    return !strcasestr(core->pmu.name, "v7") || !strcasestr(core->pmu.name, "cortex");
}

/* The core of an online CPU that this PMU covers. */
static const struct wisp_core *listed_core_with(const struct wisp_cores *listed, const struct wisp_cpu_pmu *pmu)
{
    for (const struct wisp_core *core = listed->items; core < listed->items + listed->count; core++)
        for (size_t i = 0; i < sizeof(core->cpus.bits); i++)
            if (core->cpus.bits[i] & pmu->cpus.bits[i])
                return core;
    return NULL;
}

/*
 * cpuinfo is believed before a driver's name, since a 32-bit kernel drives a Cortex-A53 as an A7. But it omits offline
 * CPUs, and an old one gives all clusters the same identity.
 */
static bool identify(const struct wisp_cores *listed, const struct wisp_cpu_pmus *pmus, unsigned cpu,
                     struct wisp_core *core)
{
    const struct wisp_cpu_pmu *pmu = wisp_cpu_pmu_of(pmus, cpu);
    bool is_covered = pmu && wisp_cpu_set_has(&pmu->cpus, cpu);
    const struct wisp_core *known = listed_core_of(listed, cpu);
    if (!known && !is_covered)
        return false;
    if (!known)
        known = listed_core_with(listed, pmu);

    *core = known ? *known : (struct wisp_core){.name = "offline core"};
    bool is_doubtful = !known || (listed->has_one_id_for_all && pmus->count > 1 && is_covered);
    struct wisp_core_model model;
    if (is_doubtful && model_of_pmu(pmu, &model) && model.id != core->model.id) {
        *core = (struct wisp_core){.model = model};
        wisp_copy_text(core->name, sizeof(core->name), model.name);
    }
    /* Several PMUs that name no CPUs, as before Linux 4.8: each goes with the core that it is named for. */
    for (size_t i = 0; pmu && !is_covered && i < pmus->count; i++)
        if (model_of_pmu(&pmus->items[i], &model) && model.id == core->model.id)
            pmu = &pmus->items[i];
    if (pmu)
        core->pmu = *pmu;
    memset(&core->cpus, 0, sizeof(core->cpus));
    return true;
}

static void add_cpu(struct wisp_cores *cores, const struct wisp_core *kind, unsigned cpu)
{
    struct wisp_core *core = cores->items;
    while (core < cores->items + cores->count &&
           (strcmp(core->name, kind->name) != 0 || core->model.id != kind->model.id ||
            strcmp(core->pmu.name, kind->pmu.name) != 0))
        core++;
    if (core == cores->items + WISP_MAX_CORE_KINDS)
        return;
    if (core == cores->items + cores->count)
        cores->items[cores->count++] = *kind;
    wisp_cpu_set_add(&core->cpus, cpu);
}

static void read_with_pmus(const char *root, const struct wisp_cpu_pmus *pmus, struct wisp_cores *cores)
{
    char path[PATH_MAX];
    struct wisp_error ignored;
    struct wisp_cores listed = {0};
    snprintf(path, sizeof(path), "%s/proc/cpuinfo", root);
    if (!wisp_cpuinfo_read(path, &listed, &ignored)) {
        listed = (struct wisp_cores){.items = {{.name = "unnamed core"}}, .count = 1};
        wisp_cpu_set_online(&listed.items[0].cpus);
    }
    wisp_copy_text(listed.root, sizeof(listed.root), root);

    struct wisp_cpu_set present = {0};
    for (size_t i = 0; i < sizeof(present.bits); i++) {
        for (size_t core = 0; core < listed.count; core++)
            present.bits[i] |= listed.items[core].cpus.bits[i];
        for (size_t pmu = 0; pmu < pmus->count; pmu++)
            present.bits[i] |= pmus->items[pmu].cpus.bits[i];
    }
    *cores = listed;
    cores->count = 0;
    for (unsigned cpu = 0; cpu < WISP_MAX_CPUS; cpu++) {
        struct wisp_core kind;
        if (wisp_cpu_set_has(&present, cpu) && identify(&listed, pmus, cpu, &kind))
            add_cpu(cores, &kind, cpu);
    }
}

bool wisp_cores_read_cpuinfo(const char *path, struct wisp_cores *cores, struct wisp_error *error)
{
    memset(cores, 0, sizeof(*cores));
    cores->is_from_copy = true;
    if (wisp_cpuinfo_read(path, cores, error))
        return true;
    cores->count = 0;
    return false;
}

static void read_pmus_here(void)
{
    wisp_cpu_pmus_read("", &pmus_here);
}

const struct wisp_cpu_pmus *wisp_cpu_pmus_here(void)
{
    pthread_once(&pmus_once, read_pmus_here);
    return &pmus_here;
}

static void read_cores_here(void)
{
    read_with_pmus("", wisp_cpu_pmus_here(), &cores_here);
}

const struct wisp_cores *wisp_cores_here(void)
{
    pthread_once(&cores_once, read_cores_here);
    return &cores_here;
}

void wisp_cores_pretend(const char *root)
{
    wisp_cores_here();
    wisp_cpu_pmus_read(root, &pmus_here);
    read_with_pmus(root, &pmus_here, &cores_here);
}

void wisp_cores_add_findings(const struct wisp_cores *cores, struct wisp_findings *findings)
{
    for (const struct wisp_core *core = cores->items; core < cores->items + cores->count; core++) {
        if (!core->is_unknown)
            continue;
        struct wisp_finding finding;
        wisp_finding_init(&finding, WISP_UNKNOWN_CPU, "wisprof has no table for the %s", core->name);
        wisp_finding_set_subject(&finding, core->name);
        finding.cpus = core->cpus;
        wisp_findings_add(findings, &finding);
    }
}

void wisp_cores_write_json(struct wisp_json *json, const struct wisp_cores *cores)
{
    wisp_json_begin_array(json, "cores");
    for (const struct wisp_core *core = cores->items; core < cores->items + cores->count; core++) {
        wisp_json_begin_object(json, NULL);
        wisp_json_string(json, "name", core->name);
        wisp_json_begin_array(json, "cpus");
        for (unsigned cpu = 0; cpu < WISP_MAX_CPUS; cpu++)
            if (wisp_cpu_set_has(&core->cpus, cpu))
                wisp_json_number(json, NULL, cpu);
        wisp_json_end_array(json);
        if (core->midr)
            wisp_json_number(json, "midr", core->midr);
        if (core->model.counters)
            wisp_json_number(json, "counters", core->model.counters);
        wisp_json_string(json, "pmu", *core->pmu.name ? core->pmu.name : NULL);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);
}
