/*
 * Turns a segment's ids into the profile's indexes, and adds to the profile's tables what they lack. For the loader,
 * which sets `tables.profile`, `options` and `segment` in a zeroed struct. An index is WISP_NONE when out of memory.
 */
#pragma once

#include "profile/inlines.h"

/* The profile's index for each id of the segment, plus one; 0 until it is needed. */
struct wisp_translated_ids {
    uint32_t *sources, *images, *functions, *frames, *stacks;
};

struct wisp_translator {
    struct wisp_tables tables;
    const struct wisp_load_options *options;
    const struct wisp_segment *segment;

    struct wisp_inlines inlines;
    struct wisp_translated_ids known;
    struct wisp_map loose_frames; /* (offset, the segment's image and flags) to the profile's frame, plus one */
    struct wisp_map threads;      /* (the segment's thread, labels) to the profile's thread, plus one */
    WISP_VECTOR(uint32_t) path;
};

/* These work while the segment is being read. */
uint32_t wisp_translate_thread(struct wisp_translator *translator, uint32_t id, uint32_t labels);
uint32_t wisp_translate_loose_stack(struct wisp_translator *translator, const struct wisp_loose_stack *loose);
uint32_t wisp_add_mark(struct wisp_translator *translator, uint32_t parent, const char *name);

/* Call it at the segment's end, before those that follow. False when out of memory. */
bool wisp_translator_settle(struct wisp_translator *translator);
uint32_t wisp_translate_stack(struct wisp_translator *translator, uint32_t id);
/* With the outer frames of its join, if that held. */
uint32_t wisp_translate_sampled_stack(struct wisp_translator *translator, uint32_t id, uint32_t join,
                                      enum wisp_reach *reach);

static inline uint32_t wisp_translate_source(const struct wisp_translator *translator, uint32_t id)
{
    return translator->known.sources[id] - 1;
}

void wisp_translator_forget_segment(struct wisp_translator *translator);
void wisp_translator_free(struct wisp_translator *translator);
