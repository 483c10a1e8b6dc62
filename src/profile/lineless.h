/* For views that show source lines: the findings about images that matter to a selection, and have none. */
#pragma once

#include "profile/selection.h"

/* Adds them to the selection's findings, the weightiest first. False when out of memory. */
bool wisp_judge_lines(struct wisp_selection *selection);
/* Says why an image has no lines, or none for some of its code. */
void wisp_explain_missing_lines(const struct wisp_profile_image *image, struct wisp_finding *finding);
