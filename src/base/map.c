#include "base/map.h"

#include <string.h>

enum {
    FIRST_CAPACITY = 16,
    SMALL_CAPACITY = 1024, /* below this, room is cheaper than probes */
    MOST_CLEARED_SLOTS_PER_KEY = 16,
    SLOTS_PER_PAGE = 4096 / sizeof(struct wisp_map_slot)
};

static bool grow(struct wisp_map *map)
{
    if (map->capacity > UINT32_MAX / 2)
        return false;
    struct wisp_map larger = {.capacity = map->capacity ? map->capacity * 2 : FIRST_CAPACITY, .count = map->count};
    larger.slots = calloc(larger.capacity, sizeof(*larger.slots));
    if (!larger.slots)
        return false;
    /* A fresh page that is read before it is written faults twice, and the second time interrupts every other CPU. */
    for (uint32_t i = 0; i < larger.capacity; i += SLOTS_PER_PAGE)
        ((volatile struct wisp_map_slot *)larger.slots)[i].value = 0;
    for (uint32_t i = 0; i < map->capacity; i++) {
        const struct wisp_map_slot *slot = &map->slots[i];
        if (slot->value)
            *wisp_map_probe(&larger, slot->wide, slot->narrow) = *slot;
    }
    free(map->slots);
    *map = larger;
    return true;
}

bool wisp_map_put(struct wisp_map *map, uint64_t wide, uint32_t narrow, uint32_t value)
{
    uint32_t most = map->capacity < SMALL_CAPACITY ? map->capacity / 4 : map->capacity / 4 * 3;
    if (map->count >= most && !grow(map))
        return false;
    struct wisp_map_slot *slot = wisp_map_probe(map, wide, narrow);
    map->count += slot->value == 0;
    *slot = (struct wisp_map_slot){wide, narrow, value};
    return true;
}

void wisp_map_remove(struct wisp_map *map, uint64_t wide, uint32_t narrow)
{
    if (!wisp_map_get(map, wide, narrow))
        return;
    uint32_t mask = map->capacity - 1;
    uint32_t hole = (uint32_t)(wisp_map_probe(map, wide, narrow) - map->slots);
    /* Move up each later entry of the run whose search would otherwise stop at the hole. */
    for (uint32_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
        uint32_t home = wisp_hash_pair(map->slots[next].wide, map->slots[next].narrow);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].value = 0;
    map->count--;
}

void wisp_map_clear(struct wisp_map *map)
{
    if (map->count <= map->capacity / MOST_CLEARED_SLOTS_PER_KEY)
        wisp_map_free(map);
    else
        memset(map->slots, 0, wisp_map_bytes(map));
    map->count = 0;
}

void wisp_map_free(struct wisp_map *map)
{
    free(map->slots);
    *map = (struct wisp_map){0};
}
