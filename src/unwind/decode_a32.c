/* The ARM instruction set, by the classes of its encoding. */
#include "unwind/decode_arm.h"

enum {
    PC_AHEAD = 8,
    UNCONDITIONAL = 15
};
enum {
    OP_SUB = 2,
    OP_ADD = 4,
    OP_TST = 8,
    OP_CMP = 10,
    OP_CMN = 11,
    OP_MOV = 13,
    OP_MVN = 15
};

static uint32_t rotated_immediate(uint32_t word)
{
    uint32_t value = wisp_bits(word, 7, 0);
    unsigned rotation = wisp_bits(word, 11, 8) * 2;
    return rotation ? value >> rotation | value << (32 - rotation) : value;
}

static uint32_t branch_target(uint32_t word, uint32_t address)
{
    return address + PC_AHEAD + (uint32_t)wisp_sign_extend(word, 24) * 4;
}

static void decode_with_immediate(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    unsigned operation = wisp_bits(word, 24, 21);
    unsigned rn = wisp_bits(word, 19, 16);
    unsigned rd = wisp_bits(word, 15, 12);
    uint32_t value = rotated_immediate(word);
    bool is_sum = operation == OP_ADD || operation == OP_SUB;
    if (operation == OP_SUB)
        value = 0 - value;

    if (is_sum && rn == WISP_ARM_PC)
        wisp_arm_point_at(instruction, rd, address + PC_AHEAD + value);
    else if (is_sum)
        wisp_set_sum(instruction, wisp_arm_register(rd), rn, value);
    else if (operation == OP_MOV || operation == OP_MVN)
        wisp_set_sum(instruction, wisp_arm_register(rd), WISP_NO_REGISTER, operation == OP_MOV ? value : ~value);
    else
        wisp_arm_clobber(instruction, rd);
}

static void decode_with_register(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    unsigned operation = wisp_bits(word, 24, 21);
    unsigned rn = wisp_bits(word, 19, 16);
    unsigned rd = wisp_bits(word, 15, 12);
    unsigned shift = wisp_bits(word, 11, 7);
    bool shifts_left = wisp_bits(word, 6, 4) == 0;

    if (operation == OP_ADD && rd == WISP_ARM_PC && rn == WISP_ARM_PC) {
        /* Branches follow; or else it enters an unrolled loop, which may as well be run from its start. */
        instruction->table_kind = WISP_TABLE_BRANCHES;
        wisp_set_flow(instruction, shifts_left && shift == 2 ? WISP_FLOW_TABLE : WISP_FLOW_BRANCH, address + PC_AHEAD);
    } else if (shifts_left && (operation == OP_MOV || operation == OP_ADD || operation == OP_SUB)) {
        wisp_set_sum(instruction, wisp_arm_register(rd), operation == OP_MOV ? WISP_NO_REGISTER : wisp_arm_register(rn),
                     0);
        wisp_set_operand(instruction, wisp_arm_register(wisp_bits(word, 3, 0)), shift, operation == OP_SUB);
        instruction->is_padding = word == 0xe1a00000;
    } else {
        wisp_arm_clobber(instruction, rd);
    }
}

/* What is encoded as a comparison that sets no flags. */
static void decode_miscellaneous(uint32_t word, struct wisp_instruction *instruction)
{
    unsigned rd = wisp_bits(word, 15, 12);
    uint32_t half = wisp_bits(word, 19, 16) << 12 | wisp_bits(word, 11, 0);
    if ((word & 0x0ff00000) == 0x03000000) { /* movw */
        wisp_set_sum(instruction, wisp_arm_register(rd), WISP_NO_REGISTER, half);
    } else if ((word & 0x0ff00000) == 0x03400000) { /* movt */
        wisp_set_sum(instruction, rd, rd, half);
        instruction->effect = WISP_EFFECT_SET_HIGH;
    } else if (wisp_bit(word, 25)) { /* hints, and msr */
        instruction->is_padding = word == 0xe320f000;
    } else if ((word & 0x0ffffff0) == 0x012fff10) { /* bx */
        wisp_set_sum(instruction, WISP_PC_REGISTER, wisp_arm_register(wisp_bits(word, 3, 0)), 0);
    } else if ((word & 0x0ffffff0) == 0x012fff30) { /* blx */
        instruction->flow = WISP_FLOW_CALL;
    } else if (wisp_bits(word, 7, 4) == 7) { /* bkpt */
        instruction->flow = WISP_FLOW_DEAD_END;
    } else if (wisp_bit(word, 7)) { /* multiplications of halves */
        wisp_arm_clobber(instruction, wisp_bits(word, 19, 16));
        if (wisp_bits(word, 22, 21) == 2)
            wisp_arm_clobber(instruction, rd);
    } else if (rd != WISP_ARM_PC) {
        wisp_arm_clobber(instruction, rd);
    }
}

static void decode_data_processing(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    unsigned operation = wisp_bits(word, 24, 21);
    bool has_immediate = wisp_bit(word, 25);
    instruction->sets_flags = wisp_bit(word, 20);
    if (operation < OP_TST || operation > OP_CMN) {
        (has_immediate ? decode_with_immediate : decode_with_register)(word, address, instruction);
    } else if (!instruction->sets_flags) {
        decode_miscellaneous(word, instruction);
    } else if (operation == OP_CMP && has_immediate) {
        instruction->effect = WISP_EFFECT_COMPARE;
        instruction->immediate = (int32_t)rotated_immediate(word);
    }
}

static struct wisp_arm_access addressing_of(uint32_t word, uint32_t address)
{
    return (struct wisp_arm_access){
        .rn = wisp_bits(word, 19, 16),
        .rt = wisp_bits(word, 15, 12),
        .rt2 = (wisp_bits(word, 15, 12) + 1) % 16,
        .loads = wisp_bit(word, 20),
        .adds = wisp_bit(word, 23),
        .indexes_first = wisp_bit(word, 24),
        .writes_back = !wisp_bit(word, 24) || wisp_bit(word, 21),
        .literal_base = address + PC_AHEAD,
    };
}

static void access_by_register(struct wisp_instruction *instruction, const struct wisp_arm_access *access)
{
    if (access->writes_back)
        wisp_arm_clobber(instruction, access->rn);
    if (access->loads)
        wisp_arm_clobber(instruction, access->rt);
    if (access->loads && access->size == 8)
        wisp_arm_clobber(instruction, access->rt2);
}

static void decode_multiply_or_extra_access(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    unsigned kind = wisp_bits(word, 6, 5);
    struct wisp_arm_access access = addressing_of(word, address);
    if (kind == 0) {
        bool is_exclusive = wisp_bit(word, 24);
        bool is_long =
            is_exclusive ? wisp_bits(word, 23, 20) == 0xb : wisp_bit(word, 23) || wisp_bits(word, 23, 20) == 4;
        instruction->clobbered = 1U << (is_exclusive ? access.rt : access.rn);
        if (is_long)
            instruction->clobbered |= 1U << (is_exclusive ? access.rt2 : access.rt);
        instruction->clobbered &= ~(1U << WISP_ARM_PC);
        instruction->sets_flags = !is_exclusive && wisp_bit(word, 20);
        return;
    }
    bool is_double = !access.loads && kind >= 2;
    access.size = is_double ? 8 : 2;
    access.loads = access.loads || kind == 2;
    access.offset = wisp_bits(word, 11, 8) << 4 | wisp_bits(word, 3, 0);
    (wisp_bit(word, 22) ? wisp_arm_access : access_by_register)(instruction, &access);
}

static void decode_access(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    struct wisp_arm_access access = addressing_of(word, address);
    access.size = wisp_bit(word, 22) ? 1 : 4;
    access.offset = wisp_bits(word, 11, 0);
    if ((word & 0x0ffffff0) == 0x079ff100) { /* ldr pc, [pc, rN, lsl #2] */
        instruction->table_kind = WISP_TABLE_ADDRESSES;
        wisp_set_flow(instruction, WISP_FLOW_TABLE, address + PC_AHEAD);
    } else {
        (wisp_bit(word, 25) ? access_by_register : wisp_arm_access)(instruction, &access);
    }
}

static void decode_media(uint32_t word, struct wisp_instruction *instruction)
{
    unsigned operation = wisp_bits(word, 24, 20);
    bool multiplies = operation >= 0x10 && operation <= 0x18;
    if (operation == 0x1f && wisp_bits(word, 7, 5) == 7) { /* udf */
        instruction->flow = WISP_FLOW_DEAD_END;
        return;
    }
    wisp_arm_clobber(instruction, multiplies ? wisp_bits(word, 19, 16) : wisp_bits(word, 15, 12));
    if (operation == 0x14)
        wisp_arm_clobber(instruction, wisp_bits(word, 15, 12));
}

static void decode_unconditional(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    unsigned class = wisp_bits(word, 27, 24);
    if (class == 0xa || class == 0xb) /* blx */
        wisp_set_flow(instruction, WISP_FLOW_CALL, (branch_target(word, address) + wisp_bit(word, 24) * 2U) | 1);
    else if (class == 4 && !wisp_bit(word, 20) && wisp_bits(word, 3, 0) != WISP_ARM_PC) /* NEON, moving its base */
        wisp_arm_clobber(instruction, wisp_bits(word, 19, 16));
    else if (class == 0 || class == 8 || class == 9 || class == 0xf)
        instruction->flow = WISP_FLOW_DEAD_END;
}

static void decode(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    if (wisp_bits(word, 31, 28) == UNCONDITIONAL) {
        decode_unconditional(word, address, instruction);
        return;
    }
    instruction->condition = (uint8_t)wisp_bits(word, 31, 28);
    unsigned class = wisp_bits(word, 27, 25);
    if (class == 0 && wisp_bit(word, 7) && wisp_bit(word, 4))
        decode_multiply_or_extra_access(word, address, instruction);
    else if (class <= 1)
        decode_data_processing(word, address, instruction);
    else if (class == 3 && wisp_bit(word, 4))
        decode_media(word, instruction);
    else if (class <= 3)
        decode_access(word, address, instruction);
    else if (class == 4 && wisp_bit(word, 22)) /* only the kernel's */
        instruction->flow = WISP_FLOW_DEAD_END;
    else if (class == 4)
        wisp_arm_multiple(instruction, wisp_bits(word, 19, 16), wisp_bits(word, 15, 0), wisp_bit(word, 20),
                          wisp_bit(word, 23), wisp_bit(word, 24), wisp_bit(word, 21));
    else if (class == 5)
        wisp_set_flow(instruction, wisp_bit(word, 24) ? WISP_FLOW_CALL : WISP_FLOW_BRANCH,
                      branch_target(word, address));
    else if (wisp_bits(word, 27, 24) == 0xf)
        instruction->flow = WISP_FLOW_SYSTEM_CALL;
    else
        wisp_arm_coprocessor(instruction, word, address + PC_AHEAD);
}

/* push, str and strd, each with sp as the base and writing it back. */
static bool may_open_frame(uint32_t bits)
{
    uint32_t high = bits >> 16;
    return high == 0xe92d || high == 0xe52d || high == 0xe16d;
}

static bool may_use_literal(uint32_t bits)
{
    return wisp_bits(bits, 19, 16) == WISP_ARM_PC;
}

static bool may_be_call(uint32_t bits)
{
    return wisp_bits(bits, 27, 24) == 0xb;
}

const struct wisp_isa wisp_isa_a32 = {
    .arch = &wisp_arch_arm,
    .alignment = 4,
    .pc_ahead = PC_AHEAD,
    .fp = 11,
    .decode = decode,
    .may_open_frame = may_open_frame,
    .may_be_call = may_be_call,
    .may_use_literal = may_use_literal,
};
