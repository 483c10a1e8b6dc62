/* The part of a profile that a view shows: one event, after the filters, with the findings that go with it. */
#pragma once

#include "profile/profile.h"

/* Each is as the user typed it, or NULL. A process or thread is a number or a name. */
struct wisp_filters {
    const char *event;
    const char *process, *thread;
    const char *image;  /* in which the sample itself lies: a base name, its start, or a path */
    const char *cpus;   /* a valid list, such as 0-3,6 */
    const char *device; /* a name, or its start and a * */
    const char *state;  /* one of wisp_state_names */
    const char *time;   /* for messages only: the range is applied when loading */
    bool prefers_wall;  /* without `event` */
};

struct wisp_selection {
    const struct wisp_profile *profile;
    struct wisp_filters filters;
    uint32_t event, source;                 /* WISP_NONE if the recording has none */
    WISP_VECTOR(uint64_t) samples_of_event; /* after the filters */
    struct wisp_cells cells;
    WISP_VECTOR(struct wisp_amount) of_stack; /* of the samples that have exactly that stack */
    struct wisp_amount total;
    uint64_t weight_in[WISP_STATE_COUNT];
    uint64_t reached[WISP_REACH_COUNT]; /* samples */
    struct wisp_findings findings;      /* with no samples, these say why */
};

/* Fills a zeroed selection. Fails only when out of memory. Free it even then. */
bool wisp_select(struct wisp_selection *selection, const struct wisp_profile *profile,
                 const struct wisp_filters *filters, struct wisp_error *error);
/* For each cell of the profile, whether it passes the filters and is of the event; WISP_NONE is any. From malloc. */
bool *wisp_mark_cells(const struct wisp_selection *selection, uint32_t event);
void wisp_selection_free(struct wisp_selection *selection);
