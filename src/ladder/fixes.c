#include "ladder/fixes.h"

#include "base/text.h"

/* The enabled PMU nodes taken together. */
struct wiring {
    const struct wisp_pmu_node *any, *without_interrupt, *without_affinity;
    unsigned lines;
    bool has_only_lines;
};

static struct wiring wiring_of(const struct wisp_device_tree *tree)
{
    struct wiring wiring = {.has_only_lines = true};
    for (const struct wisp_pmu_node *node = tree->pmus; node < tree->pmus + tree->pmu_count; node++) {
        if (node->is_disabled)
            continue;
        wiring.any = node;
        wiring.lines += node->line_count;
        wiring.has_only_lines = wiring.has_only_lines && node->interrupts == WISP_INTERRUPT_LINES;
        if (node->interrupts == WISP_INTERRUPT_NONE)
            wiring.without_interrupt = node;
        if (node->line_count > 1 && node->affinity_count != node->line_count)
            wiring.without_affinity = node;
    }
    return wiring;
}

void wisp_fix_uncovered_cpus(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    const struct wisp_device_tree *tree = &evidence->board.tree;
    wisp_finding_set_fix(finding, tree->exists ? "give the device tree a pmu node for each cluster, with an interrupt "
                                                 "for each of its CPUs and interrupt-affinity"
                                               : "use a kernel that drives the PMU of each kind of core");
    wisp_board_set_fix(&evidence->board, WISP_TROUBLE_NO_PMU, finding);
    for (const struct wisp_pmu_node *node = tree->pmus; node < tree->pmus + tree->pmu_count; node++)
        if (node->is_disabled)
            wisp_finding_set_fix(finding, "set the status of the device tree's node %s to \"okay\"", node->path);
}

void wisp_fix_interrupts(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    struct wiring wiring = wiring_of(&evidence->board.tree);
    unsigned cpus = wisp_cpu_set_count(&evidence->online);
    bool works_somewhere = wisp_trial_has(&evidence->cycles, WISP_TRIAL_INTERRUPTS);
    if (wiring.without_interrupt) {
        wisp_finding_set_fix(finding, "give the device tree's node %s its interrupts: one PPI, or one SPI for each CPU",
                             wiring.without_interrupt->path);
    } else if (evidence->interrupts.taken > 0 && !works_somewhere) {
        wisp_finding_set_fix(finding,
                             "the interrupt came %s times since the boot, then no more: reboot, look in dmesg for "
                             "\"nobody cared\", and check that its number is the PMU's",
                             wisp_format_count(evidence->interrupts.taken).text);
        wisp_board_add_fix(&evidence->board, WISP_TROUBLE_NO_INTERRUPT, finding);
        return;
    } else if (wiring.any && wiring.has_only_lines && wiring.lines < cpus) {
        wisp_finding_set_fix(finding, "give the device tree's pmu node one interrupt for each CPU: it has %u for %u",
                             wiring.lines, cpus);
    } else if (wiring.without_affinity) {
        wisp_finding_set_fix(finding,
                             "give the device tree's node %s an interrupt-affinity with a CPU for each interrupt",
                             wiring.without_affinity->path);
    } else if (wiring.any) {
        wisp_finding_set_fix(finding, "check the %s of the device tree's node %s against the SoC's manual",
                             works_somewhere ? "interrupts and interrupt-affinity" : "interrupt numbers",
                             wiring.any->path);
    } else if (wisp_evidence_shows_hypervisor(evidence)) {
        wisp_finding_set_fix(finding, "have the host pass the PMU's interrupt to this virtual machine");
    } else if (!evidence->board.tree.exists) {
        wisp_finding_set_fix(finding,
                             "have the kernel's board file, or the firmware, give the PMU an interrupt for each CPU");
    }
    wisp_board_set_fix(&evidence->board, WISP_TROUBLE_NO_INTERRUPT, finding);
}
