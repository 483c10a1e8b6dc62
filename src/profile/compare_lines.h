/*
 * Pairs the lines of a function before and after an edit that may have moved them. The old source is not at hand, so
 * it goes by the pattern of the lines that have samples, and takes the fewest shifts that explain it.
 */
#pragma once

#include "base/util.h"

struct wisp_sampled_line {
    uint32_t number;
    uint32_t partner; /* its number on the other side; 0 if it has none */
    uint64_t samples;
};

struct wisp_sampled_lines {
    struct wisp_sampled_line **items; /* by rising number */
    size_t count;
};

/* Sets the partners. False when out of memory. */
bool wisp_pair_lines(struct wisp_sampled_lines before, struct wisp_sampled_lines after);
