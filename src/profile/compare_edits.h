/* The lines that have samples on either side of a comparison, and which of them are the same. Zero-initialise. */
#pragma once

#include "base/interner.h"
#include "profile/compare_lines.h"
#include "profile/compare_noise.h"

/* A line of one side. `function` is a number from 1 for its function, image and file. */
struct wisp_line_place {
    uint32_t function, side, number;
};

struct wisp_edits {
    struct wisp_interner places; /* a place's number is its line's index, plus one */
    WISP_VECTOR(struct wisp_sampled_line) lines;
};

/* Each of these two returns false when out of memory. */
bool wisp_edits_count(struct wisp_edits *edits, struct wisp_line_place place, uint64_t samples);
bool wisp_edits_pair(struct wisp_edits *edits);
/* Its number on the other side, or 0. */
uint32_t wisp_edits_partner(const struct wisp_edits *edits, struct wisp_line_place place);
void wisp_edits_free(struct wisp_edits *edits);
