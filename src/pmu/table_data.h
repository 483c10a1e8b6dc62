/*
 * The files of data/events, as cmake/EventTables.cmake compiles them in. Only table.c reads them.
 * They are packed, to keep the lean builds small. Unpacked, rows follow each other, each field ends in a tab, and an
 * empty first field ends the rows. In the lists, the rows of each list come after its name.
 */
#pragma once

#include "base/util.h"

struct wisp_packed_rows {
    struct wisp_bytes packed;
    char *rows;  /* zeroed room to unpack them into, and a byte more */
    size_t size; /* when unpacked */
};

extern const struct wisp_packed_rows wisp_packed_cores, wisp_packed_lists;
