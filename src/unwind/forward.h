/* Finds a rule by running the code forward from an address until it returns. */
#pragma once

#include "unwind/explore.h"
#include "unwind/layout.h"

struct wisp_forward {
    struct wisp_layout *layout;
    uint32_t address;
    unsigned budget;     /* of instructions */
    bool is_after_call;  /* the address is a return address */
    bool stops_at_calls; /* and notes the first few */

    struct wisp_rule rule; /* of kind NONE if no return was found */
    struct wisp_path calls[WISP_REMEMBERED_CALLS];
    size_t call_count;
    bool has_touched_frame; /* some path moved the stack pointer, wrote lr or made a call */
    bool is_exhaustive;     /* the budget sufficed */
    /* The rule just before the first push, if that saved the untouched lr: then no frame is open at the address. */
    struct wisp_rule rule_before_push;
};

/* Set the first five fields; the rest are results. */
void wisp_walk_forward(struct wisp_forward *forward);
