/*
 * Gives each distinct run of bytes a number, counting from 1, and keeps one copy of it. Zero-initialise.
 *
 * A copy never moves, is aligned for any number, and is followed by a NUL, so both strings and structs can be interned.
 * Clear a struct's padding first.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct wisp_interner {
    WISP_VECTOR(struct wisp_bytes) entries;
    struct wisp_map index;
    WISP_VECTOR(uint8_t *) blocks;
    uint8_t *room; /* the unused end of the latest block */
    size_t room_size;
    size_t block_bytes;
};

/* The number of these bytes, new if they were unknown; 0 when out of memory. */
uint32_t wisp_intern(struct wisp_interner *interner, const void *data, size_t size);
/* The number of these bytes, or 0 if they are unknown. */
uint32_t wisp_interner_find(const struct wisp_interner *interner, const void *data, size_t size);
/* The interner's own copy of a string; NULL when out of memory. */
const char *wisp_intern_text(struct wisp_interner *interner, const char *text);

static inline struct wisp_bytes wisp_interned(const struct wisp_interner *interner, uint32_t number)
{
    return interner->entries.items[number - 1];
}

size_t wisp_interner_bytes(const struct wisp_interner *interner);
/* Leaves the interner empty and ready for use. */
void wisp_interner_free(struct wisp_interner *interner);
