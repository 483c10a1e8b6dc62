/*
 * The files of data/events, as cmake/EventTables.cmake compiles them in. Only table.c reads them.
 * Rows follow each other, each field ends in a NUL, and an empty first field ends the rows.
 * The lists of events are packed, to keep the lean builds small. A run that names no event never unpacks them.
 */
#pragma once

#include <stddef.h>

enum {
    WISP_FIRST_WORD_BYTE = 128,
    WISP_WORD_COUNT = 128
};

extern const char wisp_core_rows[];
/* Each ends in a NUL. In a packed list, the bytes from WISP_FIRST_WORD_BYTE up stand for them. */
extern const char wisp_event_words[];

struct wisp_packed_list {
    const char *name;
    char *rows;  /* zeroed room to unpack it into */
    size_t size; /* when unpacked */
    const char *packed;
};

/* Ends with a null name. */
extern const struct wisp_packed_list wisp_packed_lists[];
