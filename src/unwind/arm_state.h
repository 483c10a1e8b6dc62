/*
 * Guesses from the bytes around an address whether they are ARM or Thumb code. One library may well have both.
 */
#pragma once

#include "unwind/code.h"

/* Sets *is_clear unless the nearest bytes left it open. */
bool wisp_looks_like_thumb(struct wisp_code *code, uint32_t address, bool *is_clear);
