#include "ladder/evidence.h"

#include <ctype.h>
#include <sys/utsname.h>

#include "base/arch.h"
#include "base/text.h"
#include "source/perf_source.h"
#include "source/ptrace_source.h"

/* Long enough for a governor to choose its deepest state. */
#define IDLE_SPELL (300 * WISP_NS_PER_MS)

static const struct wisp_event cycles = {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_CPU_CYCLES};

bool wisp_evidence_shows_hypervisor(const struct wisp_evidence *evidence)
{
    return evidence->machine.is_virtual || evidence->board.tree.has_hypervisor;
}

bool wisp_evidence_shows_driver(const struct wisp_evidence *evidence)
{
    return evidence->oprofilefs.state != WISP_OPROFILEFS_ABSENT || evidence->oprofilefs.is_unloaded_module;
}

bool wisp_evidence_shows_shared_interrupt(const struct wisp_evidence *evidence)
{
    const struct wisp_device_tree *tree = &evidence->board.tree;
    if (wisp_cpu_set_count(&evidence->online) < 2)
        return false;
    for (const struct wisp_pmu_node *node = tree->pmus; node < tree->pmus + tree->pmu_count; node++) {
        /* With interrupt-affinity for one CPU beside another node, it is a cluster of one core. */
        bool serves_one_cpu = node->affinity_count == 1 && tree->pmu_count > 1;
        if (!node->is_disabled && node->line_count == 1 && !serves_one_cpu)
            return true;
    }
    const struct wisp_soc *soc = wisp_board_soc(&evidence->board);
    return soc && soc->shares_interrupt;
}

static struct utsname own_system(void)
{
    struct utsname system = {0};
    uname(&system);
    return system;
}

static void gather_access(struct wisp_evidence *evidence)
{
    wisp_perf_try_access(evidence->target.kind == WISP_TARGET_SYSTEM, &evidence->access);
    wisp_cpu_set_online(&evidence->online);
}

static void gather_copies(struct wisp_evidence *evidence)
{
    struct utsname system = own_system();
    evidence->has_unwinder = wisp_arch_of_machine(system.machine) != NULL;
    evidence->perf_copies_stacks = !evidence->access.refusal && wisp_perf_copies_stacks();
}

static void gather_board(struct wisp_evidence *evidence)
{
    wisp_board_read(&evidence->board);
}

static void name_missing_node(struct wisp_evidence *evidence)
{
    const char *core = wisp_cores_here()->items[0].name;
    struct utsname system = own_system();
    char *name = evidence->pmu_compatible;
    if (wisp_starts_with(core, "Cortex-") || wisp_starts_with(core, "Neoverse-"))
        snprintf(name, sizeof(evidence->pmu_compatible), "arm,%.32s-pmu", core);
    else if (wisp_starts_with(system.machine, "aarch64"))
        wisp_copy_text(name, sizeof(evidence->pmu_compatible), "arm,armv8-pmuv3");
    for (; *name; name++)
        *name = (char)tolower((unsigned char)*name);
}

static void gather_machine(struct wisp_evidence *evidence)
{
    if (evidence->board.tree.exists && evidence->board.tree.pmu_count == 0)
        name_missing_node(evidence);
    wisp_machine_read("", &evidence->machine);
    wisp_cpu_set_present(&evidence->present);
    evidence->pmus = *wisp_cpu_pmus_here();
    if (evidence->pmus.count > 0 || wisp_trial_has(&evidence->cycles, WISP_TRIAL_SILENT))
        wisp_pmu_interrupts_read("", &evidence->interrupts);
}

static bool may_sample_counters(struct wisp_evidence *evidence)
{
    if (wisp_cpu_set_count(&evidence->online) > 1)
        wisp_gather(evidence, WISP_PART_BOARD);
    return !wisp_evidence_shows_shared_interrupt(evidence);
}

static struct wisp_trial_plan plan_for(const struct wisp_evidence *evidence, const struct wisp_event *event)
{
    return (struct wisp_trial_plan){.event = event, .may_see_kernel = evidence->access.may_see_kernel};
}

static void gather_cycles(struct wisp_evidence *evidence)
{
    struct wisp_trial_plan plan = plan_for(evidence, &cycles);
    plan.samples = may_sample_counters(evidence);
    wisp_try_counter(&plan, &evidence->online, &evidence->cycles);
    if (wisp_cpu_set_count(&evidence->cycles.cpus[WISP_TRIAL_INTERRUPTS]) < wisp_cpu_set_count(&evidence->online))
        wisp_gather(evidence, WISP_PART_BOARD | WISP_PART_MACHINE);
}

static void gather_witnesses(struct wisp_evidence *evidence)
{
    struct wisp_trial_plan plan = plan_for(evidence, NULL);
    for (; plan.witness < WISP_WITNESS_COUNT; plan.witness++)
        wisp_try_counter(&plan, &evidence->online, &evidence->witnesses[plan.witness]);
}

static void gather_idle(struct wisp_evidence *evidence)
{
    struct wisp_perf_access widest;
    wisp_perf_try_access(true, &widest);
    evidence->may_use_whole_cpus = !widest.refusal;

    struct wisp_trial_plan plan = plan_for(evidence, &cycles);
    plan.samples = true; /* only where it has done no harm before */
    plan.idle_spell = IDLE_SPELL;
    plan.uses_whole_cpus = evidence->may_use_whole_cpus;
    wisp_try_counter(&plan, &evidence->cycles.cpus[WISP_TRIAL_INTERRUPTS], &evidence->cycles_after_idle);
}

static void gather_ptrace(struct wisp_evidence *evidence)
{
    evidence->ptrace_is_usable = wisp_ptrace_is_usable(&evidence->target, &evidence->ptrace_refusal);
}

static void gather_oprofilefs(struct wisp_evidence *evidence)
{
    wisp_oprofilefs_try(may_sample_counters(evidence), &evidence->oprofilefs);
}

void wisp_gather(struct wisp_evidence *evidence, unsigned parts)
{
    static const struct {
        enum wisp_evidence_part part;
        void (*gather)(struct wisp_evidence *evidence);
    } gatherers[] = {
        {WISP_PART_ACCESS, gather_access},
        {WISP_PART_COPIES, gather_copies},
        {WISP_PART_BOARD, gather_board},
        {WISP_PART_CYCLES, gather_cycles},
        {WISP_PART_MACHINE, gather_machine},
        {WISP_PART_WITNESSES, gather_witnesses},
        {WISP_PART_IDLE, gather_idle},
        {WISP_PART_PTRACE, gather_ptrace},
        {WISP_PART_OPROFILEFS, gather_oprofilefs},
    };
    for (size_t i = 0; !evidence->is_described && i < WISP_COUNT_OF(gatherers); i++) {
        if (parts & ~evidence->gathered & gatherers[i].part) {
            evidence->gathered |= gatherers[i].part;
            gatherers[i].gather(evidence);
        }
    }
}

void wisp_gather_event(struct wisp_evidence *evidence, const struct wisp_event *event)
{
    struct wisp_trial_plan plan = plan_for(evidence, event);
    if (!evidence->is_described)
        wisp_try_counter(&plan, &evidence->online, &evidence->event);
}
