/* Adds up samples that differ only in their time. For the loader. Zero-initialise. */
#pragma once

#include "profile/profile.h"

/* Amounts by source, the profile's thread, CPU, state, stack and one more number. */
struct wisp_sum {
    uint32_t source, thread, cpu, stack, extra;
    enum wisp_state state;
    struct wisp_amount amount;
    double squared_weights;
    uint32_t cell; /* of the profile, once a segment's sum is translated */
};

struct wisp_sums {
    WISP_VECTOR(struct wisp_sum) all;
    struct wisp_map contexts, by_stack;
    uint32_t latest; /* the one that was last added to */
};

/* False when out of memory. */
bool wisp_sums_add(struct wisp_sums *sums, const struct wisp_sum *added);
void wisp_sums_free(struct wisp_sums *sums);
