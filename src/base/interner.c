#include "base/interner.h"

#define BLOCK_SIZE (16 * WISP_KIB)
#define ALIGNMENT sizeof(uint64_t)

/* Entries with one hash take the keys (hash, 0), (hash, 1) and so on. Sets *rank to the first that is free. */
static uint32_t search(const struct wisp_interner *interner, struct wisp_bytes wanted, uint32_t hash, uint32_t *rank)
{
    for (*rank = 0;; ++*rank) {
        uint32_t number = wisp_map_get(&interner->index, hash, *rank);
        if (number == 0)
            return 0;
        struct wisp_bytes known = wisp_interned(interner, number);
        if (known.size == wanted.size && (known.size == 0 || memcmp(known.data, wanted.data, known.size) == 0))
            return number;
    }
}

static uint8_t *allocate(struct wisp_interner *interner, size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > interner->room_size) {
        size_t block_size = WISP_MAX(size, BLOCK_SIZE);
        uint8_t *block = malloc(block_size);
        if (!block || !WISP_PUSH(&interner->blocks, block)) {
            free(block);
            return NULL;
        }
        interner->room = block;
        interner->room_size = block_size;
        interner->block_bytes += block_size;
    }
    uint8_t *memory = interner->room;
    interner->room += size;
    interner->room_size -= size;
    return memory;
}

uint32_t wisp_intern(struct wisp_interner *interner, const void *data, size_t size)
{
    uint32_t hash = wisp_hash_bytes(data, size);
    uint32_t rank = 0;
    uint32_t number = search(interner, (struct wisp_bytes){data, size}, hash, &rank);
    if (number)
        return number;

    uint8_t *copy = allocate(interner, size + 1);
    number = (uint32_t)interner->entries.count + 1;
    if (!copy || !WISP_RESERVE(&interner->entries, number) || !wisp_map_put(&interner->index, hash, rank, number))
        return 0;
    if (size)
        memcpy(copy, data, size);
    copy[size] = '\0';
    interner->entries.items[interner->entries.count++] = (struct wisp_bytes){copy, size};
    return number;
}

uint32_t wisp_interner_find(const struct wisp_interner *interner, const void *data, size_t size)
{
    uint32_t rank = 0;
    return search(interner, (struct wisp_bytes){data, size}, wisp_hash_bytes(data, size), &rank);
}

const char *wisp_intern_text(struct wisp_interner *interner, const char *text)
{
    uint32_t number = wisp_intern(interner, text, strlen(text));
    return number ? (const char *)wisp_interned(interner, number).data : NULL;
}

size_t wisp_interner_bytes(const struct wisp_interner *interner)
{
    return interner->block_bytes + interner->entries.capacity * sizeof(struct wisp_bytes) +
           wisp_map_bytes(&interner->index);
}

void wisp_interner_free(struct wisp_interner *interner)
{
    WISP_FOR_EACH (block, &interner->blocks)
        free(*block);
    WISP_FREE_VECTOR(&interner->blocks);
    WISP_FREE_VECTOR(&interner->entries);
    wisp_map_free(&interner->index);
    *interner = (struct wisp_interner){0};
}
