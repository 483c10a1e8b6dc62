/* Adds up samples that differ only in their time. For the loader. Zero-initialise. */
#pragma once

#include "profile/profile.h"

enum {
    WISP_SUMS_BATCH = 64
};

/* Amounts by source, the profile's thread, CPU, state, stack and one more number. */
struct wisp_sum {
    uint32_t source, thread, cpu, stack, extra;
    uint32_t place; /* in the sums to which it was last added */
    enum wisp_state state;
    struct wisp_amount amount;
    double squared_weights;
};

struct wisp_sums {
    WISP_VECTOR(struct wisp_sum) all;
    struct wisp_map contexts, by_stack;
};

static inline struct wisp_cell wisp_sum_as_cell(const struct wisp_sum *sum)
{
    return (struct wisp_cell){sum->source, sum->thread, sum->cpu,    sum->stack,
                              sum->extra,  sum->state,  sum->amount, sum->squared_weights};
}

/* Sets the `place` of each. It is fastest with a batch or more. False when out of memory. */
bool wisp_sums_add(struct wisp_sums *sums, struct wisp_sum *added, size_t count);
void wisp_sums_free(struct wisp_sums *sums);
