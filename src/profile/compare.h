/*
 * A comparison of old runs with new ones, row by row, and the gate on it. docs/diff.md says what it means.
 *
 * Fill in the first fields of a zeroed comparison and call wisp_compare. The runs must outlive it.
 */
#pragma once

#include "profile/compare_keys.h"
#include "profile/compare_noise.h"

/* What is taken to be the same on both sides, and so what a regression is. */
enum wisp_basis {
    WISP_BASIS_AUTO,
    WISP_BASIS_TIME,  /* the work: times compare */
    WISP_BASIS_SHARE, /* nothing: only shares compare */
    WISP_BASIS_COUNT
};

/* As --judge spells them; ends with NULL. */
extern const char *const wisp_basis_names[WISP_BASIS_COUNT + 1];

struct wisp_compared_row {
    struct wisp_compare_key key;
    struct wisp_change share;  /* from 0 to 1 */
    struct wisp_change weight; /* of one run; never significant unless the basis is time */
    double regression;         /* as a share of the old whole; 0 unless it got worse beyond noise */
};

struct wisp_comparison {
    struct wisp_runs sides[WISP_SIDE_COUNT];
    enum wisp_compared_by by;
    bool is_inclusive;     /* a row includes all that it calls */
    enum wisp_basis basis; /* wisp_compare replaces WISP_BASIS_AUTO */

    const char *why_not_time; /* why it chose shares, or NULL */
    bool is_one_program;      /* all runs are of the same builds and arguments */
    const struct wisp_profile_event *event;
    uint64_t samples[WISP_SIDE_COUNT];
    struct wisp_change whole;
    WISP_VECTOR(struct wisp_compared_row) rows; /* the marked ones first, then by the size of the change */
    size_t marked_count;
    struct wisp_matcher matcher; /* gives any frame of a run its key */
};

/* Refuses runs that cannot be compared, with the reason. Free it even then. */
bool wisp_compare(struct wisp_comparison *comparison, struct wisp_error *error);
void wisp_comparison_free(struct wisp_comparison *comparison);

static inline bool wisp_row_is_marked(const struct wisp_compared_row *row)
{
    return row->share.is_significant || row->weight.is_significant;
}

/* The largest regression, as a share of the old whole; 0 if there is none. *row is NULL if it is the whole's. */
double wisp_worst_regression(const struct wisp_comparison *comparison, const struct wisp_compared_row **row);
