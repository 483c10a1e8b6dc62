/*
 * The tables of a page: only what its samples use, from one profile or from all the runs of a comparison.
 * Entries count from 1, since 0 is the root of all stacks, or the unknown file. The profiles must outlive it.
 */
#pragma once

#include "profile/compare.h"

struct wisp_html_function {
    const char *name, *image;
    int hue;
};

struct wisp_html_file {
    const char *path;
    uint64_t built_at; /* of the code that was compiled from it */
};

struct wisp_html_place {
    uint32_t function, file, line;
};

struct wisp_html_stack {
    uint32_t parent, place;
    uint32_t depth, rank; /* once finished; `rank` is its position, depth first */
};

struct wisp_html_sample {
    uint32_t tick, thread, state, stack;
    struct wisp_amount amount;
};

/* Zero-initialise. */
struct wisp_html_model {
    WISP_VECTOR(struct wisp_html_function) functions;
    WISP_VECTOR(struct wisp_html_file) files;
    WISP_VECTOR(struct wisp_html_place) places;
    WISP_VECTOR(struct wisp_html_stack) stacks;
    WISP_VECTOR(struct wisp_profile_thread) threads; /* these count from 0 */
    WISP_VECTOR(struct wisp_html_sample) samples;    /* by tick */
    uint64_t tick;                                   /* nanoseconds */
    uint32_t tick_count;

    struct wisp_interner function_keys, file_paths, thread_numbers;
    struct wisp_map file_numbers, place_numbers, stack_numbers;
};

/* Each fills a zeroed model, and returns false when out of memory. Free it even then. */
bool wisp_html_model_of_profile(struct wisp_html_model *model, const struct wisp_selection *selection);
/* The comparison must be by function. Its sides become threads 0 and 1. */
bool wisp_html_model_of_comparison(struct wisp_html_model *model, struct wisp_comparison *comparison);
void wisp_html_model_free(struct wisp_html_model *model);

/* The function of a row of that comparison, or 0. */
uint32_t wisp_html_model_find(const struct wisp_html_model *model, const struct wisp_compare_key *key);
/* The index of a thread that has samples. */
uint32_t wisp_html_model_lane(const struct wisp_html_model *model, const struct wisp_profile_thread *thread);
