#include "base/vector.h"

enum {
    FIRST_CAPACITY = 8
};

bool wisp_vector_grow(void *pointer_to_items, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t larger = WISP_MAX(*capacity + *capacity / 2, FIRST_CAPACITY);
    larger = WISP_MAX(larger, wanted);
    size_t bytes = 0;
    if (__builtin_mul_overflow(larger, item_size, &bytes))
        return false;

    void *items = NULL;
    memcpy(&items, pointer_to_items, sizeof(items));
    items = realloc(items, bytes);
    if (!items)
        return false;
    memcpy(pointer_to_items, &items, sizeof(items));
    *capacity = larger;
    return true;
}

int wisp_compare_keys(const void *left, const void *right)
{
    return WISP_COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}
