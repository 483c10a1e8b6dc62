/* SPDX-License-Identifier: MIT */
/* Lets an undefined instruction of this module be skipped, where it would otherwise oops the kernel. */
#pragma once

#include <linux/types.h>

/* False if this kernel offers no way; then no doubtful instruction may be run. Calls do not nest. */
bool guard_begin(void);
void guard_end(void);

/* Whether a coprocessor access has been skipped on this CPU since the last call. Preemption must be off. */
bool guard_has_tripped(void);
