#include "pmu/gating.h"

#include <string.h>

#include "base/text.h"
#include "pmu/machine.h"

/* Only on these cores can Linux run in the secure state, and only there does the property help. */
static bool may_need_secure_access(const struct wisp_device_tree *tree)
{
    static const char *const armv7[] = {"-a5-", "-a7-", "-a8-", "-a9-", "-a12-", "-a15-", "-a17-"};
    for (const struct wisp_pmu_node *node = tree->pmus; node < tree->pmus + tree->pmu_count; node++)
        for (size_t i = 0; !node->has_secure_access && i < WISP_COUNT_OF(armv7); i++)
            if (strstr(node->compatible, armv7[i]))
                return true;
    return false;
}

static void append(char text[WISP_FINDING_TEXT_SIZE], const char *more)
{
    size_t used = strlen(text);
    wisp_copy_text(text + used, WISP_FINDING_TEXT_SIZE - used, more);
}

void wisp_gating_advise(const struct wisp_board *board, bool is_virtual, bool cycles_count,
                        struct wisp_finding *finding)
{
    if (is_virtual) {
        wisp_finding_set_fix(finding, "have the host expose a whole PMU: an emulator counts few events. On a real "
                                      "board, have the firmware allow non-invasive debug (NIDEN)");
        return;
    }
    /* NIDEN does not stop the cycle counter. */
    append(finding->message, cycles_count ? ", as when the SoC holds NIDEN low or does not clock its debug domain"
                                          : ", as when the PMU has no clock or power, or is only emulated");
    if (may_need_secure_access(&board->tree))
        append(finding->fix, "; if Linux boots in the secure state, add secure-reg-access to the pmu node");
    wisp_board_set_fix(board, WISP_TROUBLE_GATED, finding);
}

void wisp_gating_explain(const char *event_name, bool cycles_count, struct wisp_finding *finding)
{
    struct wisp_board board;
    struct wisp_machine_facts machine;
    wisp_board_read(&board);
    wisp_machine_read("", &machine);
    wisp_finding_init(finding, WISP_COUNTERS_GATED, "%s stays at 0%s", event_name,
                      cycles_count ? " while the cycle counter runs" : "");
    wisp_finding_set_consequence(finding, "it has no value");
    wisp_gating_advise(&board, machine.is_virtual || board.tree.has_hypervisor, cycles_count, finding);
}
