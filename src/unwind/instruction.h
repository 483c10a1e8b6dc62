/*
 * One instruction of ARM, Thumb or arm64 code, reduced to what matters for finding a frame: where control goes, and
 * what becomes of the registers. Only what moves the stack pointer or builds a constant is exact. For anything else it
 * is enough to know which registers it writes.
 *
 * Addresses are link-time ones. That of Thumb code has bit 0 set, wherever it says which instruction comes next.
 */
#pragma once

#include "unwind/code.h"

enum {
    WISP_ALWAYS = 14,
    WISP_MAX_TRANSFERRED = 16
};

enum wisp_flow {
    WISP_FLOW_NEXT,
    WISP_FLOW_BRANCH, /* to `target` */
    WISP_FLOW_CALL,   /* of `target`, or of something unknown if that is 0 */
    WISP_FLOW_JUMP,   /* to whatever it writes to the pc */
    WISP_FLOW_TABLE,  /* through a table at `target` */
    WISP_FLOW_SYSTEM_CALL,
    WISP_FLOW_DEAD_END,
};

enum wisp_table_kind {
    WISP_TABLE_BYTES,     /* half the distance from the table's start */
    WISP_TABLE_HALFWORDS, /* the same */
    WISP_TABLE_BRANCHES,
    WISP_TABLE_ADDRESSES,
    WISP_TABLE_OFFSETS, /* from the table's start */
};

enum wisp_effect {
    WISP_EFFECT_NONE,
    WISP_EFFECT_SUM,      /* rd = rn + (rm << shift) + immediate. An absent register counts as 0. */
    WISP_EFFECT_SET_HIGH, /* bits 16 to 31 of rd = immediate */
    WISP_EFFECT_LOAD,     /* whole words from rn + immediate on; without rn, from the code */
    WISP_EFFECT_STORE,
    WISP_EFFECT_COMPARE, /* of some register with immediate */
};

struct wisp_instruction {
    uint32_t clobbered; /* bit n: register n becomes unknown */
    uint32_t target;
    uint32_t literal; /* the address of constants in the code that it reads or points at; 0 if none */
    int32_t immediate;
    int32_t writeback; /* is added to rn */
    uint8_t size, condition, flow, effect, table_kind;
    uint8_t rd, rn, rm, shift; /* WISP_NO_REGISTER where absent; the pc is WISP_PC_REGISTER */
    uint8_t literal_size;      /* 0 if it only points */
    uint8_t it_state;          /* that an IT instruction sets */
    uint8_t count;
    bool subtracts;        /* rm */
    bool may_fall_through; /* a branch that is conditional by itself, as cbz is */
    bool sets_flags, is_padding;
    bool is_tail_call; /* a jump through a register that only stubs and tail calls use */
    uint8_t transferred[WISP_MAX_TRANSFERRED];
};

/* An instruction set. The quick tests see the four bytes at an address, and may say yes too often. */
struct wisp_isa {
    const struct wisp_arch *arch;
    uint8_t alignment;
    uint8_t pc_ahead; /* what reading the pc adds */
    uint8_t fp;       /* the register that compilers use as the frame pointer */
    /* The instruction comes as one that does nothing. `address` has no Thumb bit. */
    void (*decode)(uint32_t bits, uint32_t address, struct wisp_instruction *instruction);
    bool (*may_open_frame)(uint32_t bits);
    bool (*may_be_call)(uint32_t bits);     /* that names its target */
    bool (*may_use_literal)(uint32_t bits); /* NULL where compilers put no constants among the code */
};

extern const struct wisp_isa wisp_isa_a32, wisp_isa_thumb, wisp_isa_a64;

static inline const struct wisp_isa *wisp_isa_at(const struct wisp_code *code, uint32_t address)
{
    if (code->elf->machine == EM_AARCH64)
        return &wisp_isa_a64;
    return address & 1 ? &wisp_isa_thumb : &wisp_isa_a32;
}

/* The four bytes at an address, or as many as there are. */
static inline uint32_t wisp_code_bits(struct wisp_code *code, uint32_t address)
{
    const uint8_t *bytes = wisp_code_bytes(code, address & ~1U, sizeof(uint32_t));
    return (uint32_t)(bytes ? wisp_load(bytes, sizeof(uint32_t), false)
                            : wisp_code_fetch(code, address & ~1U, sizeof(uint16_t)));
}

void wisp_decode_instruction(struct wisp_code *code, uint32_t address, struct wisp_instruction *instruction);

/* For the decoders. */
static inline uint32_t wisp_bits(uint32_t word, unsigned highest, unsigned lowest)
{
    return word >> lowest & ((2U << (highest - lowest)) - 1);
}

static inline bool wisp_bit(uint32_t word, unsigned number)
{
    return word >> number & 1;
}

static inline void wisp_set_sum(struct wisp_instruction *instruction, unsigned rd, unsigned rn, uint32_t immediate)
{
    instruction->effect = WISP_EFFECT_SUM;
    instruction->rd = (uint8_t)rd;
    instruction->rn = (uint8_t)rn;
    instruction->immediate = (int32_t)immediate;
    if (rd == WISP_PC_REGISTER)
        instruction->flow = WISP_FLOW_JUMP;
}

static inline void wisp_set_operand(struct wisp_instruction *instruction, unsigned rm, unsigned shift, bool subtracts)
{
    instruction->rm = (uint8_t)rm;
    instruction->shift = (uint8_t)shift;
    instruction->subtracts = subtracts;
}

static inline void wisp_set_flow(struct wisp_instruction *instruction, enum wisp_flow flow, uint32_t target)
{
    instruction->flow = (uint8_t)flow;
    instruction->target = target;
}

static inline void wisp_add_transferred(struct wisp_instruction *instruction, unsigned number)
{
    instruction->transferred[instruction->count++] = (uint8_t)number;
}
