/* The arm64 instruction set. Register 31 is the stack pointer in some places, and zero in the others. */
#include "unwind/instruction.h"

enum {
    IP0 = 16,
    IP1 = 17,
    LR = 30,
    SP = 31,
    WORD = 8
};

static unsigned rd_of(uint32_t word)
{
    return wisp_bits(word, 4, 0);
}

static unsigned rn_of(uint32_t word)
{
    return wisp_bits(word, 9, 5);
}

static unsigned or_zero(unsigned number)
{
    return number == SP ? WISP_NO_REGISTER : number;
}

static void clobber(struct wisp_instruction *instruction, unsigned number)
{
    if (number != SP)
        instruction->clobbered |= 1U << number;
}

static uint32_t relative(uint32_t address, uint32_t words, unsigned bits)
{
    return address + (uint32_t)wisp_sign_extend(words, bits) * 4;
}

static void decode_move_wide(uint32_t word, struct wisp_instruction *instruction)
{
    enum {
        MOVN = 0,
        MOVZ = 2,
        MOVK = 3
    };
    unsigned operation = wisp_bits(word, 30, 29);
    unsigned shift = wisp_bits(word, 22, 21) * 16;
    uint32_t half = wisp_bits(word, 20, 5);
    unsigned rd = rd_of(word);
    if (rd == SP || shift > 16 || (operation == MOVK && shift == 0)) {
        clobber(instruction, rd);
    } else if (operation == MOVK) {
        wisp_set_sum(instruction, rd, rd, half);
        instruction->effect = WISP_EFFECT_SET_HIGH;
    } else {
        wisp_set_sum(instruction, rd, WISP_NO_REGISTER, operation == MOVN ? ~(half << shift) : half << shift);
    }
}

static void decode_with_immediate(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    enum {
        ADD_OR_SUB = 2,
        LOGICAL = 4,
        MOVE_WIDE = 5
    };
    unsigned class = wisp_bits(word, 25, 23);
    unsigned rd = rd_of(word);
    bool sets_flags = class == LOGICAL ? wisp_bits(word, 30, 29) == 3 : wisp_bit(word, 29);
    if (class == ADD_OR_SUB && wisp_bit(word, 31) && !(sets_flags && rd == SP)) {
        uint32_t amount = wisp_bits(word, 21, 10) << (wisp_bit(word, 22) ? 12 : 0);
        wisp_set_sum(instruction, rd, rn_of(word), wisp_bit(word, 30) ? 0 - amount : amount);
    } else if (class == MOVE_WIDE) {
        decode_move_wide(word, instruction);
    } else if (class == LOGICAL && !sets_flags) { /* it may align the stack pointer */
        instruction->clobbered = 1U << rd;
    } else {
        clobber(instruction, rd);
        if (class <= 1 && !wisp_bit(word, 31)) /* adr, which a switch adds its table's entry to */
            instruction->literal =
                address + (uint32_t)wisp_sign_extend(wisp_bits(word, 23, 5) << 2 | wisp_bits(word, 30, 29), 21);
    }
}

static void decode_with_register(uint32_t word, struct wisp_instruction *instruction)
{
    unsigned rd = rd_of(word);
    unsigned rm = or_zero(wisp_bits(word, 20, 16));
    if ((word & 0xffe0ffe0) == 0xaa0003e0 && rd != SP) { /* mov */
        wisp_set_sum(instruction, rd, rm, 0);
    } else if ((word & 0xbfe00000) == 0x8b200000) { /* add and sub of an extended register, which may be on sp */
        wisp_set_sum(instruction, rd, rn_of(word), 0);
        wisp_set_operand(instruction, rm, wisp_bits(word, 12, 10), wisp_bit(word, 30));
    } else if (wisp_bits(word, 28, 21) != 0xd2) { /* all but a conditional comparison */
        clobber(instruction, rd);
    }
}

static void decode_branch_to_register(uint32_t word, struct wisp_instruction *instruction)
{
    enum {
        BR,
        BLR,
        RET
    };
    unsigned operation = wisp_bits(word, 23, 21);
    unsigned rn = operation == RET && wisp_bit(word, 11) ? LR : rn_of(word);
    if (operation == BLR) {
        instruction->flow = WISP_FLOW_CALL;
    } else if (operation == BR || operation == RET) {
        wisp_set_sum(instruction, WISP_PC_REGISTER, or_zero(rn), 0);
        instruction->is_tail_call = rn == IP0 || rn == IP1;
    } else {
        instruction->flow = WISP_FLOW_DEAD_END;
    }
}

static void decode_branch_or_system(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    if ((word & 0x7c000000) == 0x14000000) {
        wisp_set_flow(instruction, wisp_bit(word, 31) ? WISP_FLOW_CALL : WISP_FLOW_BRANCH, relative(address, word, 26));
    } else if ((word & 0x7c000000) == 0x34000000 || (word & 0xff000000) == 0x54000000) { /* cbz, tbz, b.cond */
        wisp_set_flow(instruction, WISP_FLOW_BRANCH, relative(address, word >> 5, wisp_bit(word, 25) ? 14 : 19));
        instruction->may_fall_through = true;
    } else if ((word & 0xfe000000) == 0xd6000000) {
        decode_branch_to_register(word, instruction);
    } else if ((word & 0xffc00000) ==
               0xd5000000) { /* hints and system registers. Signing leaves lr what it is to us. */
        instruction->is_padding = word == 0xd503201f;
        if (wisp_bit(word, 21))
            clobber(instruction, rd_of(word));
    } else {
        instruction->flow = (word & 0xffe0001f) == 0xd4000001 ? WISP_FLOW_SYSTEM_CALL : WISP_FLOW_DEAD_END;
    }
}

static void transfer(struct wisp_instruction *instruction, unsigned number, bool loads, bool is_whole_register)
{
    if (is_whole_register) {
        instruction->effect = loads ? WISP_EFFECT_LOAD : WISP_EFFECT_STORE;
        wisp_add_transferred(instruction, or_zero(number));
    } else if (loads) {
        clobber(instruction, number);
    }
}

/* `mode` is 1 for an offset that is added afterwards, 3 for one that is added first, and else neither. */
static void set_addressing(struct wisp_instruction *instruction, uint32_t word, unsigned mode, int32_t offset)
{
    instruction->rn = (uint8_t)rn_of(word);
    instruction->immediate = mode == 1 ? 0 : offset;
    instruction->writeback = mode & 1 ? offset : 0;
}

static void decode_pair(uint32_t word, struct wisp_instruction *instruction)
{
    bool is_vector = wisp_bit(word, 26);
    unsigned size_code = wisp_bits(word, 31, 30);
    int32_t size = 4 << (is_vector ? size_code : size_code / 2);
    set_addressing(instruction, word, wisp_bits(word, 24, 23), (int32_t)wisp_sign_extend(word >> 15, 7) * size);
    if (is_vector)
        return;
    transfer(instruction, rd_of(word), wisp_bit(word, 22), size == WORD);
    transfer(instruction, wisp_bits(word, 14, 10), wisp_bit(word, 22), size == WORD);
}

static void decode_single(uint32_t word, struct wisp_instruction *instruction)
{
    bool is_vector = wisp_bit(word, 26);
    unsigned operation = wisp_bits(word, 23, 22);
    bool is_wide = wisp_bits(word, 31, 30) == 3;
    bool has_immediate = wisp_bit(word, 24) || !wisp_bit(word, 21);
    if (wisp_bit(word, 24))
        set_addressing(instruction, word, 0, (int32_t)wisp_bits(word, 21, 10) * WORD);
    else if (has_immediate)
        set_addressing(instruction, word, wisp_bits(word, 11, 10), (int32_t)wisp_sign_extend(word >> 12, 9));

    bool is_atomic = !has_immediate && wisp_bits(word, 11, 10) != 2;
    bool is_prefetch = is_wide && operation == 2 && !is_atomic;
    if (!is_vector && !is_prefetch)
        transfer(instruction, rd_of(word), operation != 0 || is_atomic, is_wide && has_immediate);
}

static void decode_access(uint32_t word, struct wisp_instruction *instruction)
{
    unsigned class = wisp_bits(word, 29, 28);
    if (class == 2) {
        decode_pair(word, instruction);
    } else if (class == 3) {
        decode_single(word, instruction);
    } else if (!wisp_bit(word, 26)) { /* exclusive and ordered ones, and literals */
        if (class == 1 || wisp_bit(word, 22))
            clobber(instruction, rd_of(word));
        if (class == 0)
            clobber(instruction, wisp_bits(word, 20, 16));
    } else if (class == 0 && wisp_bit(word, 23)) { /* vectors, moving their base */
        instruction->clobbered = 1U << rn_of(word);
    }
}

static void decode(uint32_t word, uint32_t address, struct wisp_instruction *instruction)
{
    unsigned class = wisp_bits(word, 28, 25);
    bool moves_float_to_integer =
        (word & 0x5f20fc00) == 0x1e200000 && !(wisp_bit(word, 17) && (!wisp_bit(word, 18) || wisp_bit(word, 16)));
    bool moves_lane_to_integer = (word & 0xbfe0ec00) == 0x0e002c00;
    bool adds_vector_length = (word & 0xffa0f800) == 0x04205000;
    if (class == 0 && !wisp_bit(word, 31))
        instruction->flow = WISP_FLOW_DEAD_END;
    else if ((class & 0xe) == 0x8)
        decode_with_immediate(word, address, instruction);
    else if ((class & 0xe) == 0xa)
        decode_branch_or_system(word, address, instruction);
    else if ((class & 0x5) == 0x4)
        decode_access(word, instruction);
    else if ((class & 0x7) == 0x5)
        decode_with_register(word, instruction);
    else if (moves_float_to_integer || moves_lane_to_integer)
        clobber(instruction, rd_of(word));
    else if (adds_vector_length)
        instruction->clobbered = 1U << rd_of(word);
}

/* Whatever has sp as its base: a store that lowers it, or sub. */
static bool may_open_frame(uint32_t bits)
{
    return rn_of(bits) == SP;
}

static bool may_be_call(uint32_t bits)
{
    return bits >> 26 == 0x25;
}

const struct wisp_isa wisp_isa_a64 = {
    .arch = &wisp_arch_arm64,
    .alignment = 4,
    .fp = 29,
    .decode = decode,
    .may_open_frame = may_open_frame,
    .may_be_call = may_be_call,
};
