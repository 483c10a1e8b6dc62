/* Waits and markers, for people. What returns false ran out of memory. */
#pragma once

#include "profile/clocks.h"
#include "profile/waits.h"
#include "view/text_report.h"

/* Unless `whole_stacks`, only the innermost frames of each stack's user part and kernel part are shown. */
bool wisp_print_waits(const struct wisp_page *page, const struct wisp_selection *selection,
                      const struct wisp_waits_list *waits, size_t limit, enum wisp_shown_clock clock,
                      bool whole_stacks);
/* The stacks under which most time was spent waiting. It prints nothing if none was. */
bool wisp_print_wait_sites(const struct wisp_page *page, const struct wisp_selection *selection);
void wisp_print_markers(FILE *out, const struct wisp_profile *profile, enum wisp_shown_clock clock);
