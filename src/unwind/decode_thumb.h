/* What the two halves of the Thumb decoder share. */
#pragma once

#include "unwind/decode_arm.h"

enum {
    WISP_THUMB_PC_AHEAD = 4
};

/* Whether a halfword starts a 32-bit instruction. */
static inline bool wisp_thumb_is_wide(uint32_t half)
{
    return half >= 0xe800;
}

static inline uint32_t wisp_thumb_literal_base(uint32_t address)
{
    return (address + WISP_THUMB_PC_AHEAD) & ~3U;
}

static inline uint32_t wisp_thumb_target(uint32_t address, uint32_t distance)
{
    return (address + WISP_THUMB_PC_AHEAD + distance) | 1;
}

/* `word` has the first halfword in its high bits. */
void wisp_decode_thumb2(uint32_t word, uint32_t address, struct wisp_instruction *instruction);
