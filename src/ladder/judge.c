#include "ladder/judge.h"

#include <string.h>

#include "base/text.h"
#include "ladder/fixes.h"
#include "pmu/gating.h"

enum {
    CPU_LIST_SIZE = 128
};

/* False if the set is empty. */
static bool blame(struct wisp_finding *finding, enum wisp_finding_id id, const char *what,
                  const struct wisp_cpu_set *cpus)
{
    unsigned count = wisp_cpu_set_count(cpus);
    char list[CPU_LIST_SIZE];
    if (count == 0)
        return false;
    wisp_cpu_set_format(cpus, list, sizeof(list));
    wisp_finding_init(finding, id, "%s on CPU%s %s", what, count > 1 ? "s" : "", list);
    finding->cpus = *cpus;
    return true;
}

static struct wisp_cpu_set with_either(const struct wisp_trial *trial, enum wisp_trial_result one,
                                       enum wisp_trial_result other)
{
    struct wisp_cpu_set cpus = trial->cpus[one];
    wisp_cpu_set_unite(&cpus, &trial->cpus[other]);
    return cpus;
}

static const struct wisp_pmu_node *find_node(const struct wisp_device_tree *tree, bool is_disabled)
{
    for (const struct wisp_pmu_node *node = tree->pmus; node < tree->pmus + tree->pmu_count; node++)
        if (node->is_disabled == is_disabled)
            return node;
    return NULL;
}

static void explain_no_pmu(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    const struct wisp_device_tree *tree = &evidence->board.tree;
    const struct wisp_pmu_node *enabled = find_node(tree, false);
    const struct wisp_pmu_node *disabled = find_node(tree, true);
    bool is_virtual = wisp_evidence_shows_hypervisor(evidence);
    if (evidence->pmus.count > 0) {
        wisp_finding_init(finding, WISP_NO_PMU, "the kernel's PMU %s refuses to count cycles (%s)",
                          evidence->pmus.items[0].name, strerror(evidence->cycles.open_errno));
        wisp_finding_set_fix(finding, "%slook in dmesg for what the PMU's driver says",
                             is_virtual ? "have the host expose the whole PMU, or " : "");
    } else if (enabled) {
        wisp_finding_init(finding, WISP_NO_PMU, "no driver has taken the device tree's node %s (%s)", enabled->path,
                          enabled->compatible);
        wisp_finding_set_fix(finding, "use a kernel with CONFIG_HW_PERF_EVENTS=y that knows this compatible; if it "
                                      "does, dmesg says why it failed, after \"hw perfevents\"");
    } else if (disabled) {
        wisp_finding_init(finding, WISP_NO_PMU, "the device tree's node %s is disabled", disabled->path);
        wisp_finding_set_fix(finding, "set its status to \"okay\"");
        return;
    } else if (tree->exists) {
        wisp_finding_init(finding, WISP_NO_PMU, "the device tree has no node for the CPU's PMU");
        wisp_finding_set_fix(finding, "to count cycles, %sadd a pmu node with compatible \"%s\" and its interrupts",
                             is_virtual ? "have the host expose the PMU, and " : "",
                             *evidence->pmu_compatible ? evidence->pmu_compatible : "arm,CORE-pmu");
    } else if (is_virtual) {
        wisp_finding_init(finding, WISP_NO_PMU, "this virtual machine has no hardware counters");
        wisp_finding_set_fix(finding, "none is needed for CPU time; for cycles, have the host expose the PMU");
    } else {
        wisp_finding_init(finding, WISP_NO_PMU, "the kernel offers no hardware counters");
    }
    wisp_board_set_fix(&evidence->board, WISP_TROUBLE_NO_PMU, finding);
}

static bool find_refusal(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    const struct wisp_trial *trial = &evidence->cycles;
    const struct wisp_cpu_set *refused = &trial->cpus[WISP_TRIAL_REFUSED];
    if (wisp_cpu_set_count(refused) == 0)
        return false;
    if (!evidence->access.may_see_kernel && wisp_may_mean_no_filter(trial->open_errno)) {
        blame(finding, WISP_EVENT_UNSUPPORTED,
              "this user may not count the kernel, and the counters cannot leave it out", refused);
        wisp_finding_set_fix(finding, "run wisprof with sudo, or run: sudo sysctl kernel.perf_event_paranoid=%d",
                             WISP_PARANOID_KERNEL);
    } else if (wisp_cpu_set_count(refused) == wisp_cpu_set_count(&evidence->online)) {
        explain_no_pmu(evidence, finding);
    } else if (wisp_evidence_shows_shared_interrupt(evidence)) {
        return false; /* newer kernels give such a PMU to one CPU alone; the interrupt is the cause */
    } else {
        blame(finding, WISP_NO_PMU, "the kernel offers no counters", refused);
        wisp_fix_uncovered_cpus(evidence, finding);
    }
    return true;
}

static bool find_gating(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    struct wisp_cpu_set cpus = with_either(&evidence->cycles, WISP_TRIAL_DEAD, WISP_TRIAL_GARBAGE);
    bool is_garbage = wisp_trial_has(&evidence->cycles, WISP_TRIAL_GARBAGE);
    if (!blame(finding, WISP_COUNTERS_GATED,
               is_garbage ? "the cycle counter reads impossible values" : "the cycle counter stays at 0", &cpus))
        return false;
    if (is_garbage)
        wisp_finding_set_fix(finding, "none is needed for CPU time; for counters, use real hardware, and a kernel "
                                      "whose PMU driver is the one for this core");
    else
        wisp_gating_advise(&evidence->board, wisp_evidence_shows_hypervisor(evidence), false, finding);
    return true;
}

static bool find_shared_interrupt(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    if (!wisp_evidence_shows_shared_interrupt(evidence))
        return false;
    blame(finding, WISP_PMU_NO_INTERRUPT, "sampling could hang the board, since one interrupt serves the counters",
          &evidence->online);
    wisp_board_set_fix(&evidence->board, WISP_TROUBLE_NO_INTERRUPT, finding);
    return true;
}

static bool find_silence(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    struct wisp_cpu_set cpus = with_either(&evidence->cycles, WISP_TRIAL_SILENT, WISP_TRIAL_NO_INTERRUPT);
    bool is_silent = wisp_trial_has(&evidence->cycles, WISP_TRIAL_SILENT);
    if (!blame(finding, WISP_PMU_NO_INTERRUPT,
               is_silent ? "the cycle counter runs but never interrupts" : "the cycle counter has no interrupt", &cpus))
        return false;
    wisp_fix_interrupts(evidence, finding);
    return true;
}

static bool find_holder(const struct wisp_evidence *evidence, const struct wisp_trial *trial,
                        struct wisp_finding *finding)
{
    bool has_watchdog = evidence->machine.has_nmi_watchdog;
    if (!blame(finding, WISP_COUNTER_BUSY,
               has_watchdog ? "the NMI watchdog or another program holds the counters"
                            : "another program or a driver holds the counters",
               &trial->cpus[WISP_TRIAL_HELD]))
        return false;
    wisp_finding_set_fix(finding, has_watchdog ? "run: sudo sysctl kernel.nmi_watchdog=0, and stop other profilers"
                                               : "stop other profilers, and any governor that reads the counters");
    return true;
}

static void worsen(enum wisp_pmu_state *state, enum wisp_pmu_state to, const struct wisp_finding *finding,
                   struct wisp_findings *findings)
{
    *state = WISP_MAX(*state, to);
    wisp_findings_add(findings, finding);
}

enum wisp_pmu_state wisp_judge_cycles(const struct wisp_evidence *evidence, struct wisp_findings *findings)
{
    enum wisp_pmu_state state = WISP_PMU_SAMPLES;
    struct wisp_finding finding;
    if (find_refusal(evidence, &finding))
        worsen(&state, WISP_PMU_UNUSABLE, &finding, findings);
    if (wisp_cpu_set_count(&evidence->cycles.cpus[WISP_TRIAL_REFUSED]) == wisp_cpu_set_count(&evidence->online))
        return state;
    if (find_gating(evidence, &finding))
        worsen(&state, WISP_PMU_UNUSABLE, &finding, findings);
    /* A counter that is only polled overflows too, within seconds. */
    if (find_shared_interrupt(evidence, &finding))
        worsen(&state, WISP_PMU_UNUSABLE, &finding, findings);
    else if (find_silence(evidence, &finding))
        worsen(&state, WISP_PMU_ONLY_COUNTS, &finding, findings);
    if (find_holder(evidence, &evidence->cycles, &finding))
        worsen(&state, WISP_PMU_CYCLES_HELD, &finding, findings);
    return state;
}

void wisp_judge_files(const struct wisp_evidence *evidence, struct wisp_findings *findings)
{
    const struct wisp_pmu_node *node = find_node(&evidence->board.tree, false);
    struct wisp_finding finding;
    if (evidence->pmus.count == 0 && evidence->machine.lists_pmus) {
        explain_no_pmu(evidence, &finding);
    } else if (node && node->interrupts == WISP_INTERRUPT_NONE) {
        blame(&finding, WISP_PMU_NO_INTERRUPT, "the cycle counter has no interrupt", &evidence->online);
        wisp_fix_interrupts(evidence, &finding);
    } else if (!find_shared_interrupt(evidence, &finding)) {
        return;
    }
    wisp_findings_add(findings, &finding);
}

bool wisp_judge_witnesses(const struct wisp_evidence *evidence, const struct wisp_cpu_set *cpus,
                          struct wisp_finding *finding)
{
    static const char *const what[1 << WISP_WITNESS_COUNT] = {"", "the event counters see no instructions",
                                                              "the event counters see no branches",
                                                              "the event counters stay at 0"};
    struct wisp_cpu_set all_dead = {0};
    unsigned which = 0;
    for (unsigned i = 0; i < WISP_WITNESS_COUNT; i++) {
        struct wisp_cpu_set dead = with_either(&evidence->witnesses[i], WISP_TRIAL_DEAD, WISP_TRIAL_GARBAGE);
        wisp_cpu_set_intersect(&dead, cpus);
        wisp_cpu_set_unite(&all_dead, &dead);
        which |= wisp_cpu_set_count(&dead) > 0 ? 1U << i : 0;
    }
    if (!blame(finding, WISP_COUNTERS_GATED, what[which], &all_dead))
        return true;
    wisp_gating_advise(&evidence->board, wisp_evidence_shows_hypervisor(evidence),
                       wisp_trial_has(&evidence->cycles, WISP_TRIAL_COUNTS), finding);
    return false;
}

static bool is_caused_by_any_work(const struct wisp_event *event)
{
    return event->type == PERF_TYPE_HARDWARE &&
           (event->config == PERF_COUNT_HW_INSTRUCTIONS || event->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
}

/* Where one witness counts, the counters work, and the event may be just rare. But an emulator picks what it counts. */
static struct wisp_cpu_set suspiciously_dead(const struct wisp_evidence *evidence, const struct wisp_event *event)
{
    struct wisp_cpu_set cpus = {0};
    bool may_be_rare = !is_caused_by_any_work(event) && !wisp_evidence_shows_hypervisor(evidence);
    for (unsigned cpu = 0; cpu < WISP_MAX_CPUS; cpu++) {
        bool has_alibi = false;
        for (unsigned i = 0; may_be_rare && i < WISP_WITNESS_COUNT; i++)
            has_alibi = has_alibi || wisp_cpu_set_has(&evidence->witnesses[i].cpus[WISP_TRIAL_COUNTS], cpu);
        if (!has_alibi && wisp_cpu_set_has(&evidence->event.cpus[WISP_TRIAL_DEAD], cpu))
            wisp_cpu_set_add(&cpus, cpu);
    }
    return cpus;
}

bool wisp_judge_event(const struct wisp_evidence *evidence, const struct wisp_event *event,
                      struct wisp_finding *finding)
{
    const char *name = event->name;
    const struct wisp_cpu_set dead = suspiciously_dead(evidence, event);
    const struct wisp_trial *trial = &evidence->event;
    char what[WISP_FINDING_TEXT_SIZE / 2];
    snprintf(what, sizeof(what), "the kernel refuses to count %s (%s)", name, strerror(trial->open_errno));
    if (blame(finding, WISP_EVENT_UNSUPPORTED, what, &trial->cpus[WISP_TRIAL_REFUSED]))
        return false;
    snprintf(what, sizeof(what), "%s reads impossible values", name);
    return !blame(finding, WISP_COUNTERS_GATED, what, &trial->cpus[WISP_TRIAL_GARBAGE]) &&
           !find_holder(evidence, trial, finding) && wisp_judge_witnesses(evidence, &dead, finding);
}

bool wisp_judge_idle(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    const struct wisp_trial *trial = &evidence->cycles_after_idle;
    struct wisp_cpu_set cpus = with_either(trial, WISP_TRIAL_DEAD, WISP_TRIAL_GARBAGE);
    wisp_cpu_set_unite(&cpus, &trial->cpus[WISP_TRIAL_SILENT]);
    if (!blame(finding, WISP_PMU_NO_INTERRUPT, "after an idle spell the cycle counter no longer interrupts", &cpus))
        return true;
    wisp_finding_set_subject(finding, "idle");
    wisp_finding_set_consequence(finding, "a profile steps down to the clock once samples stop, and misses the gap");
    wisp_finding_set_fix(finding, "record with --source clock, or disable the deep states in "
                                  "/sys/devices/system/cpu/cpu*/cpuidle; Linux restores the PMU since 4.6");
    wisp_board_set_fix(&evidence->board, WISP_TROUBLE_IDLE, finding);
    return false;
}

bool wisp_judge_oprofilefs(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    const struct wisp_oprofilefs_trial *trial = &evidence->oprofilefs;
    if (trial->state == WISP_OPROFILEFS_WORKING)
        return true;
    if (trial->state == WISP_OPROFILEFS_UNTRIED && find_shared_interrupt(evidence, finding)) {
        wisp_finding_set_fix(finding, "boot with oprofile.timer=1, or load the module with timer=1");
        return false;
    }
    *finding = trial->finding;
    if (trial->state == WISP_OPROFILEFS_SILENT)
        wisp_board_add_fix(&evidence->board, WISP_TROUBLE_NO_INTERRUPT, finding);
    return false;
}
