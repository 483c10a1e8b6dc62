/* Ranges of addresses that may nest or overlap, and the innermost one at an address. Zero-initialise. */
#pragma once

#include "base/vector.h"

#define WISP_NO_SPAN UINT32_MAX

struct wisp_span {
    uint64_t start, end;
    uint32_t item;
    uint32_t outer; /* the last span before it that reaches its start */
};

struct wisp_spans {
    struct wisp_span *items;
    size_t count, capacity;
};

/* Passes over an empty range. False when out of memory. */
bool wisp_spans_add(struct wisp_spans *spans, uint64_t start, uint64_t end, uint32_t item);
/* Call it before searching. Among equal ranges the lowest item wins, or else the highest. */
void wisp_spans_sort(struct wisp_spans *spans, bool lowest_wins);
/* The item, or WISP_NO_SPAN. */
uint32_t wisp_spans_find(const struct wisp_spans *spans, uint64_t address);
