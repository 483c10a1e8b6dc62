/*
 * The files of data/events, as cmake/EventTables.cmake compiles them in. Only table.c reads them.
 * Rows follow each other, each field ends in a NUL, and an empty first field ends the rows. There are no pointers to
 * relocate and nothing to load, so a run that names no event never touches these pages.
 */
#pragma once

extern const char wisp_core_rows[];

struct wisp_event_list {
    const char *name, *rows;
};

/* Ends with a null name. */
extern const struct wisp_event_list wisp_event_lists[];
