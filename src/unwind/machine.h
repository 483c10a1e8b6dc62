/*
 * Registers and stack as code analysis knows them: not as numbers, but in terms of the registers at the place where the
 * analysis started.
 */
#pragma once

#include "unwind/instruction.h"
#include "unwind/rule.h"

enum wisp_value_kind {
    WISP_VALUE_UNKNOWN,
    WISP_VALUE_CONSTANT, /* `offset` */
    WISP_VALUE_INITIAL,  /* what register `base` held at the start, plus `offset` */
    WISP_VALUE_LOADED,   /* the word that stood at that address at the start */
};

struct wisp_value {
    uint8_t kind, base;
    int32_t offset;
};

/* A word that was written to the stack: a push, or the saving of a register. */
struct wisp_stack_slot {
    struct wisp_value address, value;
};

enum {
    WISP_MAX_SLOTS = 20
};

struct wisp_machine {
    const struct wisp_arch *arch;
    struct wisp_value registers[WISP_MAX_REGISTERS + 1]; /* and the pc */
    unsigned slot_count;
    struct wisp_stack_slot slots[WISP_MAX_SLOTS];
};

static inline struct wisp_value wisp_initial(unsigned base, int32_t offset)
{
    return (struct wisp_value){WISP_VALUE_INITIAL, (uint8_t)base, offset};
}

static inline bool wisp_same_value(struct wisp_value a, struct wisp_value b)
{
    return a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

/* Whether it is the starting stack pointer, plus anything. */
static inline bool wisp_is_on_stack(const struct wisp_machine *machine, struct wisp_value value)
{
    return value.kind == WISP_VALUE_INITIAL && value.base == machine->arch->sp;
}

void wisp_machine_start(struct wisp_machine *machine, const struct wisp_arch *arch);
/* The pc must hold what reading it gives. After a jump it holds the destination. */
void wisp_machine_execute(struct wisp_machine *machine, struct wisp_code *code,
                          const struct wisp_instruction *instruction);
/* For an instruction that may or may not have run. */
void wisp_machine_doubt(struct wisp_machine *machine, const struct wisp_instruction *instruction);
void wisp_machine_clobber(struct wisp_machine *machine, uint32_t registers);
/* What a call may change. */
uint32_t wisp_volatile_registers(const struct wisp_arch *arch);

/* What a rule that holds here gives the caller, in the machine's terms. */
struct wisp_caller_values {
    struct wisp_value sp, return_address;
    struct wisp_value registers[WISP_MAX_REGISTERS];
};

void wisp_machine_apply_rule(const struct wisp_machine *machine, const struct wisp_rule *rule,
                             struct wisp_caller_values *caller);
/* Makes those into the rule for the place where the machine started. False if too little is known. */
bool wisp_rule_from_values(const struct wisp_arch *arch, const struct wisp_caller_values *caller,
                           struct wisp_rule *rule);
/* Both steps: turns the rule for where the machine is into that for where it started. False also if sp would fall. */
bool wisp_machine_carry_back(const struct wisp_machine *machine, struct wisp_rule *rule);
/*
 * The other way round, for a machine that started at a function's entry: the rule for the place where it is now, with
 * `base` as the register that gives the CFA.
 */
bool wisp_machine_rule_to_entry(const struct wisp_machine *machine, unsigned base, struct wisp_rule *rule);
