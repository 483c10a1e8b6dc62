/*
 * Names code in a way that survives a rebuild, so that the rows of different recordings can be matched.
 *
 * Addresses, folders and the suffixes that compilers give to clones play no part. A file that only the old runs have
 * stands for its like among those that only the new runs have.
 */
#pragma once

#include "profile/compare_edits.h"
#include "profile/selection.h"

enum wisp_compared_by {
    WISP_COMPARE_FUNCTIONS,
    WISP_COMPARE_LINES,
    WISP_COMPARE_IMAGES,
    WISP_COMPARED_BY_COUNT
};

/* As --by spells them; ends with NULL. */
extern const char *const wisp_compared_by_names[WISP_COMPARED_BY_COUNT + 1];

struct wisp_compared_run {
    const char *path;
    const struct wisp_selection *selection; /* it has samples */
};

struct wisp_runs {
    const char *path; /* of the file or the folder */
    const struct wisp_compared_run *items;
    size_t count;
};

/* Equal strings of one matcher are the same pointer. What the grouping does not use is NULL. */
struct wisp_compare_key {
    const char *image, *function;
    const char *file;               /* its base name; NULL if unknown */
    uint32_t line[WISP_SIDE_COUNT]; /* 0 if unknown, or if that side has no such line */
};

static inline uint32_t wisp_latest_line(const struct wisp_compare_key *key)
{
    return key->line[WISP_NEW] ? key->line[WISP_NEW] : key->line[WISP_OLD];
}

struct wisp_matched_image;

/* Zero-initialise. */
struct wisp_matcher {
    struct wisp_interner strings;
    WISP_VECTOR(struct wisp_matched_image) images;
    struct wisp_map image_numbers;    /* (name, 0) to the index, plus one */
    struct wisp_map functions;        /* (name, the index of its image) to 1 */
    struct wisp_interner line_owners; /* keys without their lines */
    struct wisp_edits edits;
};

/* `sides` are the old and the new runs. False when out of memory. */
bool wisp_matcher_learn(struct wisp_matcher *matcher, const struct wisp_runs *sides);
/* Whether any program or library differs between the runs. */
bool wisp_matcher_saw_rebuild(const struct wisp_matcher *matcher);
/* Goes after that, and before the key of any line. Refuses a file whose lines only some runs know. */
bool wisp_matcher_learn_lines(struct wisp_matcher *matcher, const struct wisp_runs *sides, struct wisp_error *error);
/* The key of a frame's line. False when out of memory. */
bool wisp_matcher_line_key(struct wisp_matcher *matcher, const struct wisp_profile *profile, uint32_t frame,
                           enum wisp_side side, struct wisp_compare_key *key);
/* By function or image, for a frame of one of those runs. False when out of memory. */
bool wisp_matcher_key(struct wisp_matcher *matcher, const struct wisp_profile *profile, uint32_t frame,
                      enum wisp_compared_by by, struct wisp_compare_key *key);
void wisp_matcher_free(struct wisp_matcher *matcher);
