#include "unwind/cfi.h"

/* DW_CFA. The first three carry an operand in their low bits. */
enum {
    OPERAND_MASK = 0x3f,
    ADVANCE_LOC = 0x40,
    OFFSET = 0x80,
    RESTORE = 0xc0,
    NOP = 0x00,
    ADVANCE_LOC1 = 0x02,
    ADVANCE_LOC2 = 0x03,
    ADVANCE_LOC4 = 0x04,
    OFFSET_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    UNDEFINED = 0x07,
    SAME_VALUE = 0x08,
    REGISTER = 0x09,
    REMEMBER_STATE = 0x0a,
    RESTORE_STATE = 0x0b,
    DEF_CFA = 0x0c,
    DEF_CFA_REGISTER = 0x0d,
    DEF_CFA_OFFSET = 0x0e,
    DEF_CFA_EXPRESSION = 0x0f,
    EXPRESSION = 0x10,
    OFFSET_EXTENDED_SF = 0x11,
    DEF_CFA_SF = 0x12,
    DEF_CFA_OFFSET_SF = 0x13,
    VAL_OFFSET = 0x14,
    VAL_OFFSET_SF = 0x15,
    VAL_EXPRESSION = 0x16,
    NEGATE_RA_STATE_WITH_PC = 0x2c,
    NEGATE_RA_STATE = 0x2d,
    GNU_ARGS_SIZE = 0x2e,
    GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
};

enum {
    MAX_REMEMBERED_ROWS = 16
};

struct row {
    struct wisp_place cfa;
    struct wisp_place places[WISP_MAX_REGISTERS];
    uint32_t changed; /* bit n: places[n] counts. Any other register has the caller's value. */
};

struct machine {
    const struct wisp_cfi_entry *entry;
    struct wisp_interner *expressions;
    struct wisp_cursor program; /* its overrun flag also marks a program that makes no sense */
    uint64_t location;
    struct row row, initial;
    struct row remembered[MAX_REMEMBERED_ROWS];
    size_t remembered_count;
};

static int32_t checked_offset(struct machine *machine, uint64_t value, int64_t factor)
{
    int32_t offset = 0;
    if (__builtin_mul_overflow((int64_t)value, factor, &offset))
        machine->program.overrun = true;
    return offset;
}

static int32_t take_factored(struct machine *machine, bool is_signed)
{
    uint64_t value = is_signed ? (uint64_t)wisp_take_sleb128(&machine->program) : wisp_take_varint(&machine->program);
    return checked_offset(machine, value, machine->entry->data_alignment);
}

/* Registers that are not tracked, such as vector registers, become one that is never known. */
static unsigned take_register(struct machine *machine)
{
    uint64_t number = wisp_take_varint(&machine->program);
    return number < WISP_MAX_REGISTERS ? (unsigned)number : WISP_NO_REGISTER;
}

static struct wisp_place take_expression(struct machine *machine, enum wisp_place_kind kind)
{
    struct wisp_bytes bytes = wisp_take_blob(&machine->program);
    uint32_t number = wisp_intern(machine->expressions, bytes.data, bytes.size);
    if (number == 0)
        machine->program.overrun = true;
    return (struct wisp_place){.kind = (uint8_t)kind, .base = WISP_BASE_EXPRESSION, .offset = (int32_t)number};
}

static void set_place(struct row *row, unsigned target, struct wisp_place place)
{
    if (target >= WISP_MAX_REGISTERS)
        return;
    row->places[target] = place;
    row->changed |= 1U << target;
}

static void set_same_value(struct row *row, unsigned target)
{
    if (target < WISP_MAX_REGISTERS)
        row->changed &= ~(1U << target);
}

static void restore(struct machine *machine, unsigned target)
{
    if (target < WISP_MAX_REGISTERS && (machine->initial.changed & 1U << target))
        set_place(&machine->row, target, machine->initial.places[target]);
    else
        set_same_value(&machine->row, target);
}

static void run_register_instruction(struct machine *machine, uint8_t opcode)
{
    struct row *row = &machine->row;
    unsigned target = take_register(machine);
    switch (opcode) {
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF:
        set_place(row, target, wisp_saved_at(WISP_BASE_CFA, take_factored(machine, opcode == OFFSET_EXTENDED_SF)));
        break;
    case GNU_NEGATIVE_OFFSET_EXTENDED:
        set_place(row, target,
                  wisp_saved_at(WISP_BASE_CFA, checked_offset(machine, (uint64_t)take_factored(machine, false), -1)));
        break;
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        set_place(row, target, wisp_value_of(WISP_BASE_CFA, take_factored(machine, opcode == VAL_OFFSET_SF)));
        break;
    case REGISTER:
        set_place(row, target, wisp_value_of(take_register(machine), 0));
        break;
    case EXPRESSION:
        set_place(row, target, take_expression(machine, WISP_PLACE_SAVED));
        break;
    case VAL_EXPRESSION:
        set_place(row, target, take_expression(machine, WISP_PLACE_VALUE));
        break;
    case UNDEFINED:
        set_place(row, target, (struct wisp_place){.kind = WISP_PLACE_UNKNOWN});
        break;
    case SAME_VALUE:
        set_same_value(row, target);
        break;
    case RESTORE_EXTENDED:
        restore(machine, target);
        break;
    default:
        machine->program.overrun = true;
    }
}

static void run_cfa_instruction(struct machine *machine, uint8_t opcode)
{
    struct wisp_place *cfa = &machine->row.cfa;
    if (opcode == DEF_CFA || opcode == DEF_CFA_SF || opcode == DEF_CFA_REGISTER)
        *cfa = wisp_value_of(take_register(machine), cfa->base == WISP_BASE_EXPRESSION ? 0 : cfa->offset);
    else if (cfa->base == WISP_BASE_EXPRESSION)
        machine->program.overrun = true; /* an expression has no offset to set */

    if (opcode == DEF_CFA || opcode == DEF_CFA_OFFSET)
        cfa->offset = checked_offset(machine, wisp_take_varint(&machine->program), 1);
    else if (opcode == DEF_CFA_SF || opcode == DEF_CFA_OFFSET_SF)
        cfa->offset = take_factored(machine, true);
}

static void run_extended_instruction(struct machine *machine, uint8_t opcode)
{
    switch (opcode) {
    case NOP:
    case NEGATE_RA_STATE: /* a signature is stripped whether or not there is one */
    case NEGATE_RA_STATE_WITH_PC:
        break;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        machine->location +=
            wisp_take(&machine->program, (size_t)1 << (opcode - ADVANCE_LOC1)) * machine->entry->code_alignment;
        break;
    case REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED_ROWS)
            machine->program.overrun = true;
        else
            machine->remembered[machine->remembered_count++] = machine->row;
        break;
    case RESTORE_STATE:
        if (machine->remembered_count == 0)
            machine->program.overrun = true;
        else
            machine->row = machine->remembered[--machine->remembered_count];
        break;
    case DEF_CFA:
    case DEF_CFA_SF:
    case DEF_CFA_REGISTER:
    case DEF_CFA_OFFSET:
    case DEF_CFA_OFFSET_SF:
        run_cfa_instruction(machine, opcode);
        break;
    case DEF_CFA_EXPRESSION:
        machine->row.cfa = take_expression(machine, WISP_PLACE_VALUE);
        break;
    case GNU_ARGS_SIZE:
        wisp_take_varint(&machine->program);
        break;
    default:
        run_register_instruction(machine, opcode);
    }
}

static bool run(struct machine *machine, struct wisp_cursor program, uint64_t address)
{
    machine->program = program;
    while (wisp_cursor_left(&machine->program) > 0 && machine->location <= address) {
        uint8_t opcode = wisp_take_u8(&machine->program);
        unsigned operand = opcode & OPERAND_MASK;
        switch (opcode & ~OPERAND_MASK) {
        case ADVANCE_LOC:
            machine->location += operand * machine->entry->code_alignment;
            break;
        case OFFSET:
            set_place(&machine->row, operand, wisp_saved_at(WISP_BASE_CFA, take_factored(machine, false)));
            break;
        case RESTORE:
            restore(machine, operand);
            break;
        default:
            run_extended_instruction(machine, opcode);
        }
    }
    return !machine->program.overrun;
}

static void make_rule(const struct wisp_arch *arch, const struct wisp_cfi_entry *entry, const struct row *row,
                      struct wisp_rule *rule)
{
    unsigned returns_through = (unsigned)entry->return_register;
    bool moved = row->changed & 1U << returns_through;
    wisp_rule_start(rule, row->cfa, moved ? row->places[returns_through] : wisp_value_of(returns_through, 0));
    if (rule->return_address.kind == WISP_PLACE_UNKNOWN) {
        *rule = (struct wisp_rule){.kind = WISP_RULE_ROOT};
        return;
    }
    rule->flags = entry->is_signal_frame ? WISP_RULE_SIGNAL : 0;
    uint32_t wanted = entry->is_signal_frame ? ~(1U << returns_through) : arch->preserved;
    for (unsigned n = 0; n < WISP_MAX_REGISTERS; n++)
        if (row->changed & (wanted | 1U << arch->sp) & 1U << n)
            wisp_rule_add(rule, n, row->places[n]);
}

bool wisp_cfi_rule(const struct wisp_arch *arch, const struct wisp_cfi_entry *entry, uint64_t address,
                   struct wisp_interner *expressions, struct wisp_rule *rule)
{
    struct machine machine; /* the remembered rows are large, and written before they are read */
    machine.entry = entry;
    machine.expressions = expressions;
    machine.location = entry->start;
    machine.remembered_count = 0;
    machine.row = machine.initial = (struct row){0};
    if (entry->return_register >= WISP_MAX_REGISTERS || !run(&machine, entry->common_program, address))
        return false;
    machine.initial = machine.row;
    if (!run(&machine, entry->program, address))
        return false;
    make_rule(arch, entry, &machine.row, rule);
    return true;
}
