/*
 * Tells a change from noise. It is arithmetic only; docs/diff.md has the model.
 *
 * A change must pass two tests. One is against sampling, with samples of unequal weight. The other is against what
 * differs from run to run: the spread of the runs where there are enough of them, and else a fixed allowance.
 */
#pragma once

#include "base/util.h"

enum wisp_side {
    WISP_OLD,
    WISP_NEW,
    WISP_SIDE_COUNT
};

/* Some samples: their number, the sum of their weights, and of the squares of those. */
struct wisp_mass {
    double samples, weight, squares;
};

/* One row in each run of one side. No whole weighs 0. */
struct wisp_series {
    const struct wisp_mass *row, *whole;
    size_t run_count; /* at least 1 */
};

struct wisp_change {
    double value[WISP_SIDE_COUNT]; /* the mean of a side's runs */
    double noise;                  /* a difference up to this is never significant */
    bool is_significant;
};

static inline double wisp_growth(const struct wisp_change *change)
{
    return change->value[WISP_NEW] - change->value[WISP_OLD];
}

/* What all rows of a comparison have in common. */
struct wisp_family {
    size_t row_count;
    double sum_of_shares; /* over the rows, of the mean of both sides: 1, unless the rows overlap */
    double lost_share;    /* the largest of any run */
    bool is_one_program;  /* the same builds and arguments, so that the machine is the likeliest cause of a change */
};

/* Whether so many runs, of both sides together, show how much they vary. */
bool wisp_spread_is_known(size_t run_count);

/* Each takes the series of both sides. */
struct wisp_change wisp_judge_share(const struct wisp_series *sides, const struct wisp_family *family);
struct wisp_change wisp_judge_weight(const struct wisp_series *sides, const struct wisp_family *family);
/* Of the wholes. Their only sampling error is the unfinished period of each thread. */
struct wisp_change wisp_judge_whole(const struct wisp_series *sides, const struct wisp_family *family,
                                    size_t thread_count);
