/* Applies one rule. Private to the walk. */
#pragma once

#include "unwind/walk.h"

/* Moves the walk to the caller's frame; or leaves it as it is, and says why. `rules` may be NULL. */
bool wisp_step(struct wisp_walk *walk, const struct wisp_rule *rule, const struct wisp_rules *rules,
               const struct wisp_memory *memory, enum wisp_ending *ending);

/* Ends a step, at the return address `word` that was read from `slot`. */
static inline void wisp_arrive(struct wisp_walk *walk, const struct wisp_arch *arch, uint64_t slot, uint64_t word)
{
    walk->registers.pc = word & arch->code_mask;
    walk->frame_flags = WISP_FRAME_RETURN | (word & ~arch->code_mask & 1 ? WISP_FRAME_THUMB : 0U);
    walk->return_slot = slot;
    walk->return_word = word;
}
