/* Applies one rule. Private to the walk. */
#pragma once

#include "unwind/walk.h"

/* Moves the walk to the caller's frame; or leaves it as it is, and says why. `rules` may be NULL. */
bool wisp_step(struct wisp_walk *walk, const struct wisp_rule *rule, const struct wisp_rules *rules,
               const struct wisp_memory *memory, enum wisp_ending *ending);
