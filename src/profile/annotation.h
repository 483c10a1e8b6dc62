/* Where the time of one function goes: by source line, and by instruction. */
#pragma once

#include "profile/selection.h"

/* As in a report's rows: `self` is where the function is the innermost frame, and `total` adds its calls. */
struct wisp_heat {
    uint64_t key;
    uint32_t item;
    struct wisp_amount self, total;
    uint32_t counted_for; /* private */
};

struct wisp_heats {
    struct wisp_heat *items;
    size_t count, capacity;
};

struct wisp_annotation {
    uint32_t function;
    struct wisp_heat whole;
    struct wisp_heats lines;   /* `item` is a line; by file and number */
    struct wisp_heats calls;   /* `key` is a line and `item` the function called there; by key, then hottest first */
    struct wisp_heats inlined; /* `item` is a line of code that was inlined into the function; hottest first */
    struct wisp_heats holders; /* `item` is a real function with code of this one, or itself; hottest first */
    /*
     * `key` is an offset within an instruction, and `item` the real function that has it; by item and key. Here `self`
     * includes inlined code.
     */
    struct wisp_heats spots;
    struct wisp_map thumb_functions; /* (a real function, 0) to 1 */
};

/* Fills a zeroed annotation. False when out of memory. Free it even then. */
bool wisp_annotate(struct wisp_annotation *annotation, const struct wisp_selection *selection, uint32_t function);
void wisp_annotation_free(struct wisp_annotation *annotation);
