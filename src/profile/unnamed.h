/* The `no-symbols` findings: which images matter to a selection, and have code there without names. */
#pragma once

#include "profile/selection.h"

/* Adds them to the selection's findings, the weightiest first. False when out of memory. */
bool wisp_judge_names(struct wisp_selection *selection);
