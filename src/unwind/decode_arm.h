/* What the decoders of ARM and of Thumb code share. Register numbers here are as encoded, with the pc as 15. */
#pragma once

#include "unwind/instruction.h"

enum {
    WISP_ARM_IP = 12,
    WISP_ARM_SP = 13,
    WISP_ARM_LR = 14,
    WISP_ARM_PC = 15
};

static inline unsigned wisp_arm_register(unsigned number)
{
    return number == WISP_ARM_PC ? WISP_PC_REGISTER : number;
}

/* Writing the pc makes it a jump to somewhere unknown. */
static inline void wisp_arm_clobber(struct wisp_instruction *instruction, unsigned number)
{
    if (number >= WISP_ARM_PC)
        instruction->flow = WISP_FLOW_JUMP;
    else
        instruction->clobbered |= 1U << number;
}

/* A load or store with an immediate offset. */
struct wisp_arm_access {
    unsigned rn, rt;
    unsigned rt2; /* for a size of 8 */
    unsigned size;
    uint32_t offset;
    bool loads, adds, indexes_first, writes_back;
    uint32_t literal_base; /* what the pc reads as */
};

void wisp_arm_access(struct wisp_instruction *instruction, const struct wisp_arm_access *access);
/* ldm and stm. `upwards` and `before` say in which direction, and whether the base moves before each word. */
void wisp_arm_multiple(struct wisp_instruction *instruction, unsigned rn, uint32_t mask, bool loads, bool upwards,
                       bool before, bool writes_back);
/* Floating-point and other coprocessor instructions, whose low 28 bits are the same in both sets. */
void wisp_arm_coprocessor(struct wisp_instruction *instruction, uint32_t word, uint32_t literal_base);
/* adr. */
void wisp_arm_point_at(struct wisp_instruction *instruction, unsigned rd, uint32_t address);
