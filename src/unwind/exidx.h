/* ARM's exception tables, .ARM.exidx and .ARM.extab. Their rules hold only between a prologue and an epilogue. */
#pragma once

#include "unwind/code.h"
#include "unwind/rule.h"

/* False if no entry covers the address, or the entry says that it cannot be unwound, or is broken. */
bool wisp_exidx_rule(struct wisp_code *code, uint32_t address, struct wisp_rule *rule);
