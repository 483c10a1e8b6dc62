/* The 32-bit instructions of Thumb. */
#include "unwind/decode_thumb.h"

enum {
    OP_ORR = 2,
    OP_ORN = 3,
    OP_ADD = 8,
    OP_SUB = 13
};

static unsigned rn_of(uint32_t word)
{
    return wisp_bits(word, 19, 16);
}

static unsigned rt_of(uint32_t word)
{
    return wisp_bits(word, 15, 12);
}

static unsigned rd_of(uint32_t word)
{
    return wisp_bits(word, 11, 8);
}

/* No data-processing instruction here may write the pc: that number means no result, or is undefined. */
static void clobber(struct wisp_instruction *instruction, unsigned number)
{
    if (number != WISP_ARM_PC)
        wisp_arm_clobber(instruction, number);
}

static uint32_t twelve_bits(uint32_t word)
{
    return (uint32_t)wisp_bit(word, 26) << 11 | wisp_bits(word, 14, 12) << 8 | wisp_bits(word, 7, 0);
}

static uint32_t modified_immediate(uint32_t word)
{
    static const uint32_t patterns[] = {0x00000001, 0x00010001, 0x01000100, 0x01010101};
    uint32_t code = twelve_bits(word);
    if (code >> 8 < WISP_COUNT_OF(patterns))
        return (code & 0xff) * patterns[code >> 8];
    return (0x80 | (code & 0x7f)) << (32 - (code >> 7));
}

static void decode_multiple(uint32_t word, struct wisp_instruction *instruction)
{
    bool upwards = wisp_bit(word, 23);
    if (upwards == wisp_bit(word, 24) || wisp_bit(word, WISP_ARM_SP))
        instruction->flow = WISP_FLOW_DEAD_END;
    else
        wisp_arm_multiple(instruction, rn_of(word), wisp_bits(word, 15, 0), wisp_bit(word, 20), upwards, !upwards,
                          wisp_bit(word, 21));
}

static void decode_dual_or_exclusive(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    bool loads = wisp_bit(word, 20);
    if (wisp_bit(word, 24) || wisp_bit(word, 21)) {
        struct wisp_arm_access access = {
            .rn = rn_of(word),
            .rt = rt_of(word),
            .rt2 = rd_of(word),
            .size = 8,
            .offset = wisp_bits(word, 7, 0) * 4,
            .loads = loads,
            .adds = wisp_bit(word, 23),
            .indexes_first = wisp_bit(word, 24),
            .writes_back = wisp_bit(word, 21),
            .literal_base = wisp_thumb_literal_base(address),
        };
        wisp_arm_access(instruction, &access);
    } else if ((word & 0xffffffe0) == 0xe8dff000) { /* tbb, tbh */
        instruction->table_kind = wisp_bit(word, 4) ? WISP_TABLE_HALFWORDS : WISP_TABLE_BYTES;
        wisp_set_flow(instruction, WISP_FLOW_TABLE, wisp_thumb_target(address, 0));
    } else if ((word & 0xfff0ffe0) == 0xe8d0f000) {
        instruction->flow = WISP_FLOW_JUMP;
    } else {
        clobber(instruction, loads || !wisp_bit(word, 23) ? rd_of(word) : wisp_bits(word, 3, 0));
        if (loads)
            clobber(instruction, rt_of(word));
    }
}

static void decode_with_register(uint32_t word, struct wisp_instruction *instruction)
{
    unsigned operation = wisp_bits(word, 24, 21);
    bool is_move = operation == OP_ORR && rn_of(word) == WISP_ARM_PC;
    instruction->sets_flags = wisp_bit(word, 20);
    if (rd_of(word) != WISP_ARM_PC && wisp_bits(word, 5, 4) == 0 &&
        (is_move || operation == OP_ADD || operation == OP_SUB)) {
        wisp_set_sum(instruction, rd_of(word), is_move ? WISP_NO_REGISTER : wisp_arm_register(rn_of(word)), 0);
        wisp_set_operand(instruction, wisp_arm_register(wisp_bits(word, 3, 0)),
                         wisp_bits(word, 14, 12) << 2 | wisp_bits(word, 7, 6), operation == OP_SUB);
    } else {
        clobber(instruction, rd_of(word));
    }
}

static void decode_with_modified_immediate(uint32_t word, struct wisp_instruction *instruction)
{
    unsigned operation = wisp_bits(word, 24, 21);
    uint32_t value = modified_immediate(word);
    instruction->sets_flags = wisp_bit(word, 20);
    if (rd_of(word) == WISP_ARM_PC) {
        instruction->effect = operation == OP_SUB ? WISP_EFFECT_COMPARE : WISP_EFFECT_NONE;
        instruction->immediate = (int32_t)value;
    } else if (rn_of(word) == WISP_ARM_PC && (operation == OP_ORR || operation == OP_ORN)) {
        wisp_set_sum(instruction, rd_of(word), WISP_NO_REGISTER, operation == OP_ORR ? value : ~value);
    } else if (operation == OP_ADD || operation == OP_SUB) {
        wisp_set_sum(instruction, rd_of(word), wisp_arm_register(rn_of(word)), operation == OP_ADD ? value : 0 - value);
    } else {
        clobber(instruction, rd_of(word));
    }
}

static void decode_with_plain_immediate(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    enum {
        ADDW = 0,
        MOVW = 4,
        SUBW = 10,
        MOVT = 12
    };
    unsigned operation = wisp_bits(word, 24, 20);
    unsigned rd = rd_of(word);
    uint32_t amount = operation == SUBW ? 0 - twelve_bits(word) : twelve_bits(word);
    if (rd == WISP_ARM_PC) {
        instruction->flow = WISP_FLOW_DEAD_END;
    } else if ((operation == ADDW || operation == SUBW) && rn_of(word) == WISP_ARM_PC) {
        wisp_arm_point_at(instruction, rd, wisp_thumb_literal_base(address) + amount);
    } else if (operation == ADDW || operation == SUBW) {
        wisp_set_sum(instruction, rd, rn_of(word), amount);
    } else if (operation == MOVW || operation == MOVT) {
        wisp_set_sum(instruction, rd, operation == MOVT ? rd : WISP_NO_REGISTER, rn_of(word) << 12 | amount);
        instruction->effect = operation == MOVT ? WISP_EFFECT_SET_HIGH : WISP_EFFECT_SUM;
    } else {
        clobber(instruction, rd);
    }
}

static void decode_conditional_or_control(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    unsigned condition = wisp_bits(word, 25, 22);
    if (condition < WISP_ALWAYS) {
        uint32_t distance = (uint32_t)wisp_bit(word, 26) << 20 | (uint32_t)wisp_bit(word, 11) << 19 |
                            (uint32_t)wisp_bit(word, 13) << 18 | wisp_bits(word, 21, 16) << 12 |
                            wisp_bits(word, 10, 0) << 1;
        instruction->condition = (uint8_t)condition;
        wisp_set_flow(instruction, WISP_FLOW_BRANCH,
                      wisp_thumb_target(address, (uint32_t)wisp_sign_extend(distance, 21)));
    } else if (wisp_bit(word, 26)) { /* udf and smc */
        instruction->flow = WISP_FLOW_DEAD_END;
    } else if (wisp_bits(word, 22, 21) == 3) { /* mrs */
        clobber(instruction, rd_of(word));
    } else {
        instruction->is_padding = word == 0xf3af8000;
    }
}

static void decode_branch(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    bool links = wisp_bit(word, 14);
    bool stays_thumb = wisp_bit(word, 12);
    if (!links && !stays_thumb) {
        decode_conditional_or_control(word, address, instruction);
        return;
    }
    uint32_t sign = wisp_bit(word, 26);
    uint32_t high = sign << 2 | (uint32_t)(wisp_bit(word, 13) == sign) << 1 | (wisp_bit(word, 11) == sign);
    uint32_t distance =
        (uint32_t)wisp_sign_extend(high << 22 | wisp_bits(word, 25, 16) << 12 | wisp_bits(word, 10, 0) << 1, 25);
    if (!stays_thumb && wisp_bit(word, 0))
        instruction->flow = WISP_FLOW_DEAD_END;
    else
        wisp_set_flow(instruction, links ? WISP_FLOW_CALL : WISP_FLOW_BRANCH,
                      stays_thumb ? wisp_thumb_target(address, distance) : wisp_thumb_literal_base(address) + distance);
}

static void decode_access(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    struct wisp_arm_access access = {
        .rn = rn_of(word),
        .rt = rt_of(word),
        .size = 1U << wisp_bits(word, 22, 21),
        .offset = wisp_bits(word, 11, 0),
        .loads = wisp_bit(word, 20),
        .adds = wisp_bit(word, 23),
        .indexes_first = true,
        .literal_base = wisp_thumb_literal_base(address),
    };
    if (!access.loads && wisp_bit(word, 24)) { /* NEON, which may move its base */
        if (wisp_bits(word, 3, 0) != WISP_ARM_PC)
            clobber(instruction, access.rn);
    } else if (access.size > 4 || (access.size == 4 && wisp_bit(word, 24))) {
        instruction->flow = WISP_FLOW_DEAD_END;
    } else if (access.adds || access.rn == WISP_ARM_PC) {
        wisp_arm_access(instruction, &access);
    } else if (wisp_bit(word, 11)) {
        access.offset = wisp_bits(word, 7, 0);
        access.indexes_first = wisp_bit(word, 10);
        access.adds = wisp_bit(word, 9);
        access.writes_back = wisp_bit(word, 8);
        wisp_arm_access(instruction, &access);
    } else if (access.loads) { /* by a register */
        (access.size == 4 ? wisp_arm_clobber : clobber)(instruction, access.rt);
    }
}

static void decode_register_operation(uint32_t word, struct wisp_instruction *instruction)
{
    bool is_long_multiply = wisp_bits(word, 24, 23) == 3;
    instruction->sets_flags = wisp_bits(word, 24, 23) == 0 && wisp_bit(word, 20) && !wisp_bit(word, 7);
    clobber(instruction, rd_of(word));
    if (is_long_multiply)
        clobber(instruction, rt_of(word));
}

void wisp_decode_thumb2(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    instruction->size = 4;
    switch (wisp_bits(word, 28, 25)) {
    case 0x4:
        if (wisp_bit(word, 22))
            decode_dual_or_exclusive(word, address, instruction);
        else
            decode_multiple(word, instruction);
        break;
    case 0x5:
        decode_with_register(word, instruction);
        break;
    case 0x6:
    case 0x7:
        if (wisp_bits(word, 25, 24) != 3) /* else NEON arithmetic */
            wisp_arm_coprocessor(instruction, word, wisp_thumb_literal_base(address));
        break;
    case 0xc:
        decode_access(word, address, instruction);
        break;
    case 0xd:
        decode_register_operation(word, instruction);
        break;
    case 0xe:
    case 0xf:
        break; /* vector arithmetic */
    default:
        if (wisp_bit(word, 15))
            decode_branch(word, address, instruction);
        else if (wisp_bit(word, 25))
            decode_with_plain_immediate(word, address, instruction);
        else
            decode_with_modified_immediate(word, instruction);
    }
}
