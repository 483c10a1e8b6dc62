/* A meter's counts as the rows that `stat` shows: the total first, and then one for each CPU or thread. */
#pragma once

#include "stat/meter.h"

struct wisp_sheet_row {
    struct wisp_meter_site site;
    struct wisp_observation *observations; /* one for each event */
};

/* Zero-initialise. Rows keep their order from one reading of a meter to the next. */
struct wisp_sheet {
    struct wisp_sheet_row *items;
    size_t count, capacity;
};

/* Replaces the sheet with all that the meter has counted. False when out of memory. */
bool wisp_sheet_read(struct wisp_sheet *sheet, struct wisp_meter *meter);
void wisp_sheet_free(struct wisp_sheet *sheet);
