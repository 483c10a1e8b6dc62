/*
 * Fills a profile's tables from a segment's, keeping each entry once. Private to the loader.
 * Each function returns the entry's index in the profile, or WISP_NONE when out of memory.
 */
#pragma once

#include "base/buffer.h"
#include "base/trie.h"
#include "profile/profile.h"

#define WISP_TRUNCATED_MARK "[truncated]"
#define WISP_JOINED_MARK "[joined]"

/* Set `profile`, and zero the rest. */
struct wisp_tables {
    struct wisp_profile *profile;
    /* An entry's number in one of these is its index in the profile, plus one. */
    struct wisp_interner event_keys, source_keys, thread_keys, image_keys, function_keys;
    struct wisp_map lines, frames;
    struct wisp_trie stacks; /* by index plus one, so that the root is 0 */
    struct wisp_buffer key;
};

uint32_t wisp_tables_source(struct wisp_tables *tables, const struct wisp_segment *segment, uint32_t id);
/* `device` may be NULL. */
uint32_t wisp_tables_thread(struct wisp_tables *tables, const struct wisp_thread_entry *entry, const char *device);
uint32_t wisp_tables_image(struct wisp_tables *tables, const struct wisp_image_entry *entry);
/* `entry` is NULL if nothing is known of the function. */
uint32_t wisp_tables_function(struct wisp_tables *tables, uint32_t image, const struct wisp_function_entry *entry);
/* A new function that has no code of its own. `name` is one of the profile's strings. */
uint32_t wisp_tables_inlined_function(struct wisp_tables *tables, uint32_t image, const char *name);
/* `file` may be NULL. Passes on a `function` of WISP_NONE. */
uint32_t wisp_tables_line(struct wisp_tables *tables, uint32_t function, const char *file, uint32_t line);
uint32_t wisp_tables_frame(struct wisp_tables *tables, uint32_t function, uint64_t offset, uint8_t flags);
/* The frame of a mark. */
uint32_t wisp_tables_mark(struct wisp_tables *tables, const char *name);
/* Adds the frames that `frame` is inlined in, too. Passes on a `frame` of WISP_NONE. */
uint32_t wisp_tables_stack(struct wisp_tables *tables, uint32_t parent, uint32_t frame);
void wisp_tables_free(struct wisp_tables *tables);
