#include "unwind/decode_arm.h"

enum {
    WORD = 4
};

static void transfer(struct wisp_instruction *instruction, unsigned number, bool loads)
{
    instruction->effect = loads ? WISP_EFFECT_LOAD : WISP_EFFECT_STORE;
    wisp_add_transferred(instruction, wisp_arm_register(number));
    if (loads && number == WISP_ARM_PC)
        instruction->flow = WISP_FLOW_JUMP;
}

void wisp_arm_access(struct wisp_instruction *instruction, const struct wisp_arm_access *access)
{
    uint32_t offset = access->adds ? access->offset : 0 - access->offset;
    if (access->rn == WISP_ARM_PC) {
        instruction->literal = access->literal_base + offset;
        instruction->literal_size = (uint8_t)access->size;
        instruction->immediate = (int32_t)instruction->literal;
    } else {
        instruction->rn = (uint8_t)access->rn;
        instruction->immediate = access->indexes_first ? (int32_t)offset : 0;
        instruction->writeback = access->writes_back ? (int32_t)offset : 0;
    }
    if (access->size >= WORD)
        transfer(instruction, access->rt, access->loads);
    else if (access->loads && access->rt != WISP_ARM_PC) /* with the pc it is a prefetch */
        wisp_arm_clobber(instruction, access->rt);
    if (access->size > WORD)
        transfer(instruction, access->rt2, access->loads);
    instruction->is_tail_call = access->rn == WISP_ARM_IP; /* as at the end of a PLT stub */
}

void wisp_arm_multiple(struct wisp_instruction *instruction, unsigned rn, uint32_t mask, bool loads, bool upwards,
                       bool before, bool writes_back)
{
    if (rn == WISP_ARM_PC || mask == 0) {
        instruction->flow = WISP_FLOW_DEAD_END;
        return;
    }
    for (unsigned number = 0; number <= WISP_ARM_PC; number++)
        if (wisp_bit(mask, number))
            transfer(instruction, number, loads);
    int32_t size = instruction->count * WORD;
    instruction->rn = (uint8_t)rn;
    instruction->immediate = (upwards ? 0 : -size) + (upwards == before ? WORD : 0);
    if (writes_back)
        instruction->writeback = upwards ? size : -size;
}

void wisp_arm_coprocessor(struct wisp_instruction *instruction, uint32_t word, uint32_t literal_base)
{
    unsigned rn = wisp_bits(word, 19, 16);
    unsigned rt = wisp_bits(word, 15, 12);
    bool to_core = wisp_bit(word, 20);
    uint32_t offset = wisp_bits(word, 7, 0) * WORD;
    offset = wisp_bit(word, 23) ? offset : 0 - offset;

    if (wisp_bit(word, 25)) { /* arithmetic, or a move of one register */
        if (to_core && wisp_bit(word, 4) && rt == WISP_ARM_PC)
            instruction->sets_flags = true;
        else if (to_core && wisp_bit(word, 4))
            wisp_arm_clobber(instruction, rt);
    } else if (wisp_bits(word, 24, 21) == 2) { /* a move of two */
        if (to_core)
            instruction->clobbered = (1U << rt | 1U << rn) & ~(1U << WISP_ARM_PC);
    } else if (rn == WISP_ARM_PC) { /* vldr */
        instruction->literal = literal_base + offset;
        instruction->literal_size = wisp_bit(word, 8) ? 2 * WORD : WORD;
    } else if (wisp_bit(word, 21)) { /* vpush and vpop, among others */
        instruction->rn = (uint8_t)rn;
        instruction->writeback = (int32_t)offset;
    }
}

void wisp_arm_point_at(struct wisp_instruction *instruction, unsigned rd, uint32_t address)
{
    wisp_set_sum(instruction, wisp_arm_register(rd), WISP_NO_REGISTER, address);
    if (rd != WISP_ARM_LR && rd != WISP_ARM_PC && rd != WISP_ARM_IP)
        instruction->literal = address;
}
