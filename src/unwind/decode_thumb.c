/* The 16-bit instructions of Thumb. The 32-bit ones are in decode_thumb2.c. */
#include "unwind/decode_thumb.h"

static void decode_shift_add_or_move(uint32_t half, struct wisp_instruction *instruction)
{
    enum {
        LSL,
        LSR,
        ASR,
        ADD_OR_SUB,
        MOV,
        CMP,
        ADD,
        SUB
    };
    unsigned operation = wisp_bits(half, 13, 11);
    unsigned rd = operation >= MOV ? wisp_bits(half, 10, 8) : wisp_bits(half, 2, 0);
    unsigned rn = wisp_bits(half, 5, 3);
    uint32_t third = wisp_bits(half, 8, 6);
    uint32_t byte = wisp_bits(half, 7, 0);
    bool subtracts = wisp_bit(half, 9);
    instruction->sets_flags = true;

    if (operation == LSL) {
        wisp_set_sum(instruction, rd, WISP_NO_REGISTER, 0);
        wisp_set_operand(instruction, rn, wisp_bits(half, 10, 6), false);
        instruction->is_padding = half == 0;
    } else if (operation == ADD_OR_SUB && wisp_bit(half, 10)) {
        wisp_set_sum(instruction, rd, rn, subtracts ? 0 - third : third);
    } else if (operation == ADD_OR_SUB) {
        wisp_set_sum(instruction, rd, rn, 0);
        wisp_set_operand(instruction, third, 0, subtracts);
    } else if (operation == CMP) {
        instruction->effect = WISP_EFFECT_COMPARE;
        instruction->immediate = (int32_t)byte;
    } else if (operation >= MOV) {
        wisp_set_sum(instruction, rd, operation == MOV ? WISP_NO_REGISTER : rd, operation == SUB ? 0 - byte : byte);
    } else {
        wisp_arm_clobber(instruction, rd);
    }
}

static void decode_low_registers(uint32_t half, struct wisp_instruction *instruction)
{
    enum {
        TST = 8,
        NEG,
        CMP,
        CMN
    };
    unsigned operation = wisp_bits(half, 9, 6);
    instruction->sets_flags = true;
    if (operation == NEG) {
        wisp_set_sum(instruction, wisp_bits(half, 2, 0), WISP_NO_REGISTER, 0);
        wisp_set_operand(instruction, wisp_bits(half, 5, 3), 0, true);
    } else if (operation != TST && operation != CMP && operation != CMN) {
        wisp_arm_clobber(instruction, wisp_bits(half, 2, 0));
    }
}

static void decode_high_registers(uint32_t half, uint32_t address, struct wisp_instruction *instruction)
{
    enum {
        ADD,
        CMP,
        MOV,
        EXCHANGE
    };
    unsigned operation = wisp_bits(half, 9, 8);
    unsigned rd = wisp_arm_register(wisp_bit(half, 7) * 8U + wisp_bits(half, 2, 0));
    unsigned rm = wisp_arm_register(wisp_bits(half, 6, 3));
    if (operation == CMP) {
        instruction->sets_flags = true;
    } else if (operation != EXCHANGE) {
        wisp_set_sum(instruction, rd, operation == ADD ? rd : WISP_NO_REGISTER, 0);
        wisp_set_operand(instruction, rm, 0, false);
        instruction->is_padding = half == 0x46c0;
    } else if (wisp_bits(half, 2, 0) != 0) {
        instruction->flow = WISP_FLOW_DEAD_END;
    } else if (wisp_bit(half, 7)) {
        instruction->flow = WISP_FLOW_CALL;
    } else if (rm == WISP_PC_REGISTER) {
        wisp_set_flow(instruction, WISP_FLOW_BRANCH, wisp_thumb_literal_base(address));
    } else {
        wisp_set_sum(instruction, WISP_PC_REGISTER, rm, 0);
    }
}

static void access_word(struct wisp_instruction *instruction, uint32_t half, unsigned rt, unsigned rn, uint32_t words,
                        uint32_t address)
{
    struct wisp_arm_access access = {
        .rn = rn,
        .rt = rt,
        .size = 4,
        .offset = words * 4,
        .loads = wisp_bit(half, 11),
        .adds = true,
        .indexes_first = true,
        .literal_base = wisp_thumb_literal_base(address),
    };
    wisp_arm_access(instruction, &access);
}

static void decode_hint_or_it(uint32_t half, struct wisp_instruction *instruction)
{
    instruction->is_padding = half == 0xbf00;
    if (wisp_bits(half, 3, 0) != 0)
        instruction->it_state = (uint8_t)half;
}

static void decode_miscellaneous(uint32_t half, uint32_t address, struct wisp_instruction *instruction)
{
    uint32_t low = wisp_bits(half, 7, 0);
    if ((half & 0xff00) == 0xb000) { /* add sp, sub sp */
        uint32_t amount = wisp_bits(half, 6, 0) * 4;
        wisp_set_sum(instruction, WISP_ARM_SP, WISP_ARM_SP, wisp_bit(half, 7) ? 0 - amount : amount);
    } else if ((half & 0xf500) == 0xb100) { /* cbz, cbnz */
        uint32_t distance = wisp_bit(half, 9) * 64U + wisp_bits(half, 7, 3) * 2;
        wisp_set_flow(instruction, WISP_FLOW_BRANCH, wisp_thumb_target(address, distance));
        instruction->may_fall_through = true;
    } else if ((half & 0xfe00) == 0xb400) { /* push */
        wisp_arm_multiple(instruction, WISP_ARM_SP, low | (uint32_t)wisp_bit(half, 8) << WISP_ARM_LR, false, false,
                          true, true);
    } else if ((half & 0xfe00) == 0xbc00) { /* pop */
        wisp_arm_multiple(instruction, WISP_ARM_SP, low | (uint32_t)wisp_bit(half, 8) << WISP_ARM_PC, true, true, false,
                          true);
    } else if ((half & 0xf700) == 0xb200) { /* extensions and reversals */
        wisp_arm_clobber(instruction, wisp_bits(half, 2, 0));
    } else if ((half & 0xff00) == 0xbf00) {
        decode_hint_or_it(half, instruction);
    } else if ((half & 0xffc0) != 0xb640) { /* all but setend and cps are bkpt, or undefined */
        instruction->flow = WISP_FLOW_DEAD_END;
    }
}

static void decode_conditional_branch(uint32_t half, uint32_t address, struct wisp_instruction *instruction)
{
    enum {
        UDF = 14,
        SVC = 15
    };
    unsigned condition = wisp_bits(half, 11, 8);
    if (condition >= UDF) {
        instruction->flow = condition == SVC ? WISP_FLOW_SYSTEM_CALL : WISP_FLOW_DEAD_END;
        return;
    }
    instruction->condition = (uint8_t)condition;
    wisp_set_flow(instruction, WISP_FLOW_BRANCH, wisp_thumb_target(address, (uint32_t)wisp_sign_extend(half, 8) * 2));
}

static void decode_narrow(uint32_t half, uint32_t address, struct wisp_instruction *instruction)
{
    unsigned low_register = wisp_bits(half, 2, 0);
    unsigned high_field = wisp_bits(half, 10, 8);
    uint32_t byte = wisp_bits(half, 7, 0);
    bool loads = wisp_bit(half, 11);
    switch (half >> 12) {
    case 0x4:
        if (loads)
            access_word(instruction, half, high_field, WISP_ARM_PC, byte, address);
        else if (wisp_bit(half, 10))
            decode_high_registers(half, address, instruction);
        else
            decode_low_registers(half, instruction);
        break;
    case 0x5: /* by a register */
        if (wisp_bits(half, 11, 9) >= 3)
            wisp_arm_clobber(instruction, low_register);
        break;
    case 0x6:
        access_word(instruction, half, low_register, wisp_bits(half, 5, 3), wisp_bits(half, 10, 6), address);
        break;
    case 0x7: /* bytes */
    case 0x8: /* halfwords */
        if (loads)
            wisp_arm_clobber(instruction, low_register);
        break;
    case 0x9:
        access_word(instruction, half, high_field, WISP_ARM_SP, byte, address);
        break;
    case 0xa:
        if (wisp_bit(half, 11))
            wisp_set_sum(instruction, high_field, WISP_ARM_SP, byte * 4);
        else
            wisp_arm_point_at(instruction, high_field, wisp_thumb_literal_base(address) + byte * 4);
        break;
    case 0xb:
        decode_miscellaneous(half, address, instruction);
        break;
    case 0xc:
        wisp_arm_multiple(instruction, high_field, byte, loads, true, false, !loads || !wisp_bit(byte, high_field));
        break;
    case 0xd:
        decode_conditional_branch(half, address, instruction);
        break;
    case 0xe:
        wisp_set_flow(instruction, WISP_FLOW_BRANCH,
                      wisp_thumb_target(address, (uint32_t)wisp_sign_extend(half, 11) * 2));
        break;
    default:
        decode_shift_add_or_move(half, instruction);
    }
}

static void decode(uint32_t bits, uint32_t address, struct wisp_instruction *instruction)
{
    if (wisp_thumb_is_wide(bits & 0xffff))
        wisp_decode_thumb2(bits << 16 | bits >> 16, address, instruction);
    else
        decode_narrow(bits & 0xffff, address, instruction);
}

/* push, push.w, str and strd. */
static bool may_open_frame(uint32_t bits)
{
    uint32_t half = bits & 0xffff;
    return (half & 0xfe00) == 0xb400 || half == 0xe92d || half == 0xf84d || half == 0xe96d;
}

/* ldr, adr, and the wide instructions with the pc as their base. */
static bool may_use_literal(uint32_t bits)
{
    uint32_t half = bits & 0xffff;
    return (half & 0xf800) == 0x4800 || (half & 0xf800) == 0xa000 ||
           (wisp_thumb_is_wide(half) && (half & 0xf) == WISP_ARM_PC);
}

static bool may_be_call(uint32_t bits)
{
    return (bits & 0xd000f800) == 0xd000f000;
}

const struct wisp_isa wisp_isa_thumb = {
    .arch = &wisp_arch_arm,
    .alignment = 2,
    .pc_ahead = WISP_THUMB_PC_AHEAD,
    .fp = 7,
    .decode = decode,
    .may_open_frame = may_open_frame,
    .may_be_call = may_be_call,
    .may_use_literal = may_use_literal,
};
