/*
 * A hash table from a 96-bit key, given as two numbers, to a value that is not 0: usually an index plus one.
 * Zero-initialise.
 */
#pragma once

#include "base/hash.h"

struct wisp_map_slot {
    uint64_t wide;
    uint32_t narrow;
    uint32_t value; /* 0: the slot is free */
};

struct wisp_map {
    struct wisp_map_slot *slots;
    uint32_t capacity; /* a power of two, or 0 */
    uint32_t count;
};

/* The slot that holds the key, or the free one where it would go. The map must have slots. */
static inline struct wisp_map_slot *wisp_map_probe(const struct wisp_map *map, uint64_t wide, uint32_t narrow)
{
    for (uint32_t index = wisp_hash_pair(wide, narrow);; index++) {
        struct wisp_map_slot *slot = &map->slots[index & (map->capacity - 1)];
        if (slot->value == 0 || (slot->wide == wide && slot->narrow == narrow))
            return slot;
    }
}

/* The key's value, or 0. */
static inline uint32_t wisp_map_get(const struct wisp_map *map, uint64_t wide, uint32_t narrow)
{
    return map->count ? wisp_map_probe(map, wide, narrow)->value : 0;
}

/* For a key that will be looked up soon. */
static inline void wisp_map_prefetch(const struct wisp_map *map, uint64_t wide, uint32_t narrow)
{
    if (map->count)
        __builtin_prefetch(&map->slots[wisp_hash_pair(wide, narrow) & (map->capacity - 1)]);
}

/* Adds the key or replaces its value. False when out of memory. */
bool wisp_map_put(struct wisp_map *map, uint64_t wide, uint32_t narrow, uint32_t value);
void wisp_map_remove(struct wisp_map *map, uint64_t wide, uint32_t narrow);
/* Empties it for about as many keys again. The time is in proportion to the keys that it had. */
void wisp_map_clear(struct wisp_map *map);
/* Leaves the map empty and ready for use. */
void wisp_map_free(struct wisp_map *map);

static inline size_t wisp_map_bytes(const struct wisp_map *map)
{
    return map->capacity * sizeof(*map->slots);
}
