/* The waits of a selection, each put together from its pieces. The profile must have been loaded with `keeps_waits`. */
#pragma once

#include "profile/selection.h"

struct wisp_waits_list {
    struct wisp_wait *items;
    size_t count, capacity;
};

/* Fills a zeroed list, longest first, with those of which any part is selected. False when out of memory. */
bool wisp_list_waits(const struct wisp_selection *selection, struct wisp_waits_list *list);

/* One that began before the recording is cut there. */
static inline uint64_t wisp_wait_start(const struct wisp_wait *wait)
{
    return wait->to - WISP_MIN(wait->length, wait->to);
}
