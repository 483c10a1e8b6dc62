/*
 * A growing array of any type: `WISP_VECTOR(struct row) rows = {0};` has `items`, `count` and `capacity`.
 * Growing moves the items. The macros evaluate the vector's expression more than once.
 */
#pragma once

#include <string.h>

#include "base/util.h"

#define WISP_VECTOR(type)       \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Makes room for `wanted` items in all. False when out of memory, and then the vector is as it was. */
#define WISP_RESERVE(vector, wanted)   \
    ((wanted) <= (vector)->capacity || \
     wisp_vector_grow((void *)&(vector)->items, &(vector)->capacity, (wanted), sizeof(__typeof__(*(vector)->items))))

/* Appends a value. False when out of memory. */
#define WISP_PUSH(vector, ...) \
    (WISP_RESERVE(vector, (vector)->count + 1) && ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))

#define WISP_FOR_EACH(item, vector)                                                                                    \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items; (item) && (item) < (vector)->items + (vector)->count; \
         (item)++)

#define WISP_SORT(vector, compare)                                                                                \
    ((vector)->count > 1 ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare) \
                         : (void)0)

#define WISP_FREE_VECTOR(vector) (free((void *)(vector)->items), memset((vector), 0, sizeof(*(vector))))

bool wisp_vector_grow(void *pointer_to_items, size_t *capacity, size_t wanted, size_t item_size);

/*
 * In items that start with a uint64_t key and are sorted by it, the number whose key is at most `key`. The last of
 * those is the only one that can cover an address.
 */
#define WISP_COUNT_UP_TO(vector, key) \
    wisp_count_up_to((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), key)

static inline size_t wisp_count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)(const void *)((const char *)items + middle * item_size) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* For WISP_SORT: orders such items by their key. */
int wisp_compare_keys(const void *left, const void *right);
