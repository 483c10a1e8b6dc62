/* Words a finding's fix for the board at hand: by its SoC where the table knows it, else by its device tree. */
#pragma once

#include "ladder/evidence.h"

void wisp_fix_uncovered_cpus(const struct wisp_evidence *evidence, struct wisp_finding *finding);
void wisp_fix_interrupts(const struct wisp_evidence *evidence, struct wisp_finding *finding);
