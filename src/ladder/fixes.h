/* Words a finding's fix for the board at hand: by its SoC where the table knows it, else by its device tree. */
#pragma once

#include "ladder/evidence.h"
#include "ladder/socs.h"

/* Each leaves the fix alone if the table has none. The second keeps the old one before it. */
void wisp_fix_for_soc(const struct wisp_evidence *evidence, enum wisp_trouble trouble, struct wisp_finding *finding);
void wisp_add_fix_for_soc(const struct wisp_evidence *evidence, enum wisp_trouble trouble,
                          struct wisp_finding *finding);

void wisp_fix_uncovered_cpus(const struct wisp_evidence *evidence, struct wisp_finding *finding);
void wisp_fix_interrupts(const struct wisp_evidence *evidence, struct wisp_finding *finding);
void wisp_fix_gating(const struct wisp_evidence *evidence, struct wisp_finding *finding);
