/*
 * Whether a sampled address is ARM or Thumb code, which the kernel does not say. It is decided for each address, since
 * one library has both.
 */
#pragma once

#include "unwind/code.h"

bool wisp_looks_like_thumb(struct wisp_code *code, uint32_t address);
