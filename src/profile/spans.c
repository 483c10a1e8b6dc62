#include "profile/spans.h"

bool wisp_spans_add(struct wisp_spans *spans, uint64_t start, uint64_t end, uint32_t item)
{
    return start >= end || WISP_PUSH(spans, (struct wisp_span){start, end, item, WISP_NO_SPAN});
}

/* A search goes backwards, so the winner comes last. */
static int compare_spans(const struct wisp_span *a, const struct wisp_span *b, int order_of_items)
{
    if (a->start != b->start)
        return WISP_COMPARE(a->start, b->start);
    return a->end != b->end ? WISP_COMPARE(b->end, a->end) : order_of_items * WISP_COMPARE(a->item, b->item);
}

static int compare_lowest_last(const void *left, const void *right)
{
    return compare_spans(left, right, -1);
}

static int compare_highest_last(const void *left, const void *right)
{
    return compare_spans(left, right, 1);
}

/* The last of the first `count` spans that ends after the address. */
static uint32_t last_reaching(const struct wisp_spans *spans, size_t count, uint64_t address)
{
    uint32_t index = (uint32_t)count - 1;
    while (index != WISP_NO_SPAN && spans->items[index].end <= address)
        index = spans->items[index].outer;
    return index;
}

void wisp_spans_sort(struct wisp_spans *spans, bool lowest_wins)
{
    WISP_SORT(spans, lowest_wins ? compare_lowest_last : compare_highest_last);
    for (size_t i = 0; i < spans->count; i++)
        spans->items[i].outer = last_reaching(spans, i, spans->items[i].start);
}

uint32_t wisp_spans_find(const struct wisp_spans *spans, uint64_t address)
{
    uint32_t index = last_reaching(spans, WISP_COUNT_UP_TO(spans, address), address);
    return index == WISP_NO_SPAN ? WISP_NO_SPAN : spans->items[index].item;
}
