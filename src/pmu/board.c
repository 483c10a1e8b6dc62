#include "pmu/board.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/text.h"

void wisp_board_read(struct wisp_board *board)
{
    *board->hardware = '\0';
    wisp_device_tree_read("/proc/device-tree", &board->tree);
    if (!board->tree.exists)
        wisp_device_tree_read("/sys/firmware/devicetree/base", &board->tree);
    struct utsname system = {0};
    if (!board->tree.exists && uname(&system) == 0 && wisp_starts_with(system.machine, "arm"))
        wisp_copy_text(board->hardware, sizeof(board->hardware), wisp_cores_here()->hardware);
}

const struct wisp_soc *wisp_board_soc(const struct wisp_board *board)
{
    return wisp_soc_find(board->tree.exists ? board->tree.compatible : board->hardware);
}

void wisp_board_set_fix(const struct wisp_board *board, enum wisp_trouble trouble, struct wisp_finding *finding)
{
    const struct wisp_soc *soc = wisp_board_soc(board);
    if (soc && soc->fixes[trouble])
        wisp_finding_set_fix(finding, "on this %s, %s", soc->name, soc->fixes[trouble]);
}

void wisp_board_add_fix(const struct wisp_board *board, enum wisp_trouble trouble, struct wisp_finding *finding)
{
    const struct wisp_soc *soc = wisp_board_soc(board);
    size_t used = strlen(finding->fix);
    if (soc && soc->fixes[trouble])
        snprintf(finding->fix + used, sizeof(finding->fix) - used, "; for the counters of this %s, %s", soc->name,
                 soc->fixes[trouble]);
}
