/* Finds a rule by looking back for a function's prologue, and running the whole function from there. */
#pragma once

#include "unwind/explore.h"
#include "unwind/layout.h"

/* A call in the function, by its return address, with a digest of the frame there. */
struct wisp_call_site {
    uint32_t address, frame;
};

enum wisp_prologue_outcome {
    WISP_PROLOGUE_NONE,
    WISP_PROLOGUE_OUTSIDE, /* the address lies beyond the end of the nearest function that has a frame */
    WISP_PROLOGUE_AMID,    /* no path leads to it, but the function goes on beyond it, as after a computed goto */
    WISP_PROLOGUE_REACHED,
};

struct wisp_prologue {
    enum wisp_prologue_outcome outcome;
    /* From AMID up: */
    struct wisp_rule rule;
    struct wisp_path path; /* at the address, or at a place with the same frame */
    uint32_t frame;
    /* From OUTSIDE up. The end is that of what was visited, before any other prologue. */
    uint32_t start, end;
    bool returns; /* with its frame undone exactly: it is a real function */
    /* The last return, or branch back to before it. What lies beyond may follow a call that never returns. */
    uint32_t own_end;
    WISP_VECTOR(struct wisp_call_site) calls;
};

/* Fills a zeroed result. Free its calls. */
void wisp_walk_from_prologue(struct wisp_layout *layout, uint32_t address, bool is_after_call,
                             struct wisp_prologue *result);
