/* Runs ARM, Thumb or arm64 code from an address up to the next branch or call, or for a prologue's length. */
#pragma once

#include "unwind/explore.h"

struct wisp_straight_run {
    struct wisp_path end; /* before the instruction that stopped it */
    uint32_t goes_to;     /* if that is a direct branch that is always taken; else 0 */
    bool has_popped;      /* the stack pointer rose on the way */
};

void wisp_run_straight(struct wisp_code *code, uint32_t address, struct wisp_straight_run *run);
