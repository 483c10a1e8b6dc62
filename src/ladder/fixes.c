#include "ladder/fixes.h"

#include <string.h>

#include "base/text.h"

void wisp_fix_for_soc(const struct wisp_evidence *evidence, enum wisp_trouble trouble, struct wisp_finding *finding)
{
    const struct wisp_soc *soc = wisp_evidence_soc(evidence);
    if (soc && soc->fixes[trouble])
        wisp_finding_set_fix(finding, "on this %s, %s", soc->name, soc->fixes[trouble]);
}

void wisp_add_fix_for_soc(const struct wisp_evidence *evidence, enum wisp_trouble trouble, struct wisp_finding *finding)
{
    const struct wisp_soc *soc = wisp_evidence_soc(evidence);
    size_t used = strlen(finding->fix);
    if (soc && soc->fixes[trouble])
        snprintf(finding->fix + used, sizeof(finding->fix) - used, "; for the counters of this %s, %s", soc->name,
                 soc->fixes[trouble]);
}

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
    const struct wisp_device_tree *tree = &evidence->tree;
    wisp_finding_set_fix(finding, tree->exists ? "give the device tree a pmu node for each cluster, with an interrupt "
                                                 "for each of its CPUs and interrupt-affinity"
                                               : "use a kernel that drives the PMU of each kind of core");
    wisp_fix_for_soc(evidence, WISP_TROUBLE_NO_PMU, finding);
    for (const struct wisp_pmu_node *node = tree->pmus; node < tree->pmus + tree->pmu_count; node++)
        if (node->is_disabled)
            wisp_finding_set_fix(finding, "set the status of the device tree's node %s to \"okay\"", node->path);
}

void wisp_fix_interrupts(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    struct wiring wiring = wiring_of(&evidence->tree);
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
        wisp_add_fix_for_soc(evidence, WISP_TROUBLE_NO_INTERRUPT, finding);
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
    } else if (!evidence->tree.exists) {
        wisp_finding_set_fix(finding,
                             "have the kernel's board file, or the firmware, give the PMU an interrupt for each CPU");
    }
    wisp_fix_for_soc(evidence, WISP_TROUBLE_NO_INTERRUPT, finding);
}

/* Only there can Linux run in the secure state, and only there does the property help. */
static bool may_need_secure_access(const struct wisp_pmu_node *node)
{
    static const char *const armv7[] = {"-a5-", "-a7-", "-a8-", "-a9-", "-a12-", "-a15-", "-a17-"};
    for (size_t i = 0; node && !node->has_secure_access && i < WISP_COUNT_OF(armv7); i++)
        if (strstr(node->compatible, armv7[i]))
            return true;
    return false;
}

void wisp_fix_gating(const struct wisp_evidence *evidence, struct wisp_finding *finding)
{
    size_t used = strlen(finding->fix);
    if (wisp_evidence_shows_hypervisor(evidence))
        wisp_finding_set_fix(finding,
                             "have the host expose a whole PMU, or use real hardware: an emulator counts few events");
    else if (may_need_secure_access(wiring_of(&evidence->tree).any))
        wisp_copy_text(finding->fix + used, sizeof(finding->fix) - used,
                       "; if Linux boots in the secure state, add secure-reg-access to the pmu node");
    wisp_fix_for_soc(evidence, WISP_TROUBLE_GATED, finding);
}
