/* Which board this is, as far as its counters are concerned. */
#pragma once

#include "pmu/cores.h"
#include "pmu/device_tree.h"
#include "pmu/socs.h"

struct wisp_board {
    struct wisp_device_tree tree;
    char hardware[WISP_CORE_NAME_SIZE]; /* its name, where an ARM kernel has no device tree */
};

/* This machine's. Any thread may call it. */
void wisp_board_read(struct wisp_board *board);
/* NULL if the table lacks its SoC. */
const struct wisp_soc *wisp_board_soc(const struct wisp_board *board);

/* Each leaves the fix alone if the table has none for this SoC. The second keeps the old one before it. */
void wisp_board_set_fix(const struct wisp_board *board, enum wisp_trouble trouble, struct wisp_finding *finding);
void wisp_board_add_fix(const struct wisp_board *board, enum wisp_trouble trouble, struct wisp_finding *finding);
