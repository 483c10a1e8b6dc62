/*
 * Gives a new frame its line, and the frames of the calls that were inlined there. Private to the loader.
 *
 * A function is one entry of the profile, whether it was inlined or called. Copies that the compiler has specialised,
 * such as work.constprop.0, stay apart. Zero-initialise.
 */
#pragma once

#include "profile/tables.h"

struct wisp_inlines {
    struct wisp_map readable_names; /* a name's address in the debug info to its number in the profile's strings */
    struct wisp_interner definitions;
    WISP_VECTOR(uint32_t) function_of_definition;
};

/* Returns the innermost frame, or WISP_NONE when out of memory. */
uint32_t wisp_expand_frame(struct wisp_inlines *inlines, struct wisp_tables *tables, uint32_t frame,
                           struct wisp_inline_chain chain, bool no_inline);
void wisp_inlines_free(struct wisp_inlines *inlines);
