/* A selection as a flat table. */
#pragma once

#include "profile/selection.h"

enum wisp_grouping {
    WISP_BY_FUNCTION,
    WISP_BY_IMAGE,
    WISP_BY_LINE,
    WISP_BY_THREAD,
    WISP_BY_PROCESS,
    WISP_BY_CPU,
    WISP_BY_DEVICE,
    WISP_GROUPING_COUNT
};

/* As --by spells them; ends with NULL. */
extern const char *const wisp_grouping_names[WISP_GROUPING_COUNT + 1];

struct wisp_row {
    uint32_t
        item; /* a function, an image, a line, a thread (for a process or device, one of its own), or a CPU's number */
    struct wisp_amount self;
    struct wisp_amount total; /* counts a sample once, however often the item is in its stack */
};

struct wisp_rows {
    struct wisp_row *items;
    size_t count, capacity;
};

/* Fills zeroed rows, hottest first. False when out of memory. */
bool wisp_make_rows(const struct wisp_selection *selection, enum wisp_grouping grouping, struct wisp_rows *rows);
