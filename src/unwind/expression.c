#include "unwind/expression.h"

/* DW_OP */
enum {
    DEREF = 0x06,
    CONST1U = 0x08, /* then signed and unsigned in turn, for 1, 2, 4 and 8 bytes */
    CONST8S = 0x0f,
    CONSTU = 0x10,
    CONSTS = 0x11,
    DUP = 0x12,
    DROP = 0x13,
    OVER = 0x14,
    PICK = 0x15,
    SWAP = 0x16,
    ROT = 0x17,
    ABS = 0x19,
    AND = 0x1a,
    DIV = 0x1b,
    MINUS = 0x1c,
    MOD = 0x1d,
    MUL = 0x1e,
    NEG = 0x1f,
    NOT = 0x20,
    OR = 0x21,
    PLUS = 0x22,
    PLUS_UCONST = 0x23,
    SHL = 0x24,
    SHR = 0x25,
    SHRA = 0x26,
    XOR = 0x27,
    BRA = 0x28,
    EQ = 0x29,
    GE = 0x2a,
    GT = 0x2b,
    LE = 0x2c,
    LT = 0x2d,
    NE = 0x2e,
    SKIP = 0x2f,
    LIT0 = 0x30,
    LIT31 = 0x4f,
    BREG0 = 0x70,
    BREG31 = 0x8f,
    BREGX = 0x92,
    DEREF_SIZE = 0x94,
    NOP = 0x96,
};

enum {
    MAX_DEPTH = 32,
    MAX_STEPS = 256,
    SHIFT_MASK = 63
};

struct machine {
    const struct wisp_expression_inputs *inputs;
    struct wisp_cursor program; /* its overrun flag marks every kind of failure */
    uint64_t stack[MAX_DEPTH];
    size_t depth;
};

static void require(struct machine *machine, bool condition)
{
    if (!condition)
        machine->program.overrun = true;
}

/* Values are kept sign-extended, so that comparisons work for either word size. */
static void push(struct machine *machine, uint64_t value)
{
    require(machine, machine->depth < MAX_DEPTH);
    if (machine->depth < MAX_DEPTH)
        machine->stack[machine->depth++] = (uint64_t)wisp_sign_extend(value, machine->inputs->word_size * 8U);
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
    require(machine, below_top < machine->depth);
    return below_top < machine->depth ? machine->stack[machine->depth - 1 - below_top] : 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static uint64_t as_unsigned(const struct machine *machine, uint64_t value)
{
    return machine->inputs->word_size == sizeof(uint32_t) ? (uint32_t)value : value;
}

static void push_register(struct machine *machine, uint64_t number)
{
    uint64_t value = 0;
    require(machine, machine->inputs->read_register(machine->inputs->context, number, &value));
    push(machine, value + (uint64_t)wisp_take_sleb128(&machine->program));
}

static void dereference(struct machine *machine, size_t size)
{
    uint64_t address = as_unsigned(machine, pop(machine));
    uint64_t value = 0;
    require(machine, size > 0 && size <= sizeof(value) &&
                         machine->inputs->read_memory(machine->inputs->context, address, size, &value));
    push(machine, value);
}

static void jump(struct machine *machine, bool taken)
{
    int64_t distance = wisp_take_signed(&machine->program, sizeof(int16_t));
    if (taken)
        wisp_seek(&machine->program, (uint64_t)machine->program.offset + (uint64_t)distance);
}

/* Moves the top value down under the `count` below it. */
static void bury(struct machine *machine, size_t count)
{
    peek(machine, count);
    for (size_t i = 0; i < count && count < machine->depth; i++) {
        uint64_t *upper = &machine->stack[machine->depth - 1 - i];
        uint64_t lower = upper[-1];
        upper[-1] = *upper;
        *upper = lower;
    }
}

static uint64_t combine(struct machine *machine, uint8_t opcode, uint64_t left, uint64_t right)
{
    int order = WISP_COMPARE((int64_t)left, (int64_t)right);
    switch (opcode) {
    case AND:
        return left & right;
    case OR:
        return left | right;
    case XOR:
        return left ^ right;
    case PLUS:
        return left + right;
    case MINUS:
        return left - right;
    case MUL:
        return left * right;
    case DIV:
        require(machine, right != 0);
        return right == 0 || right == UINT64_MAX ? 0 - left : (uint64_t)((int64_t)left / (int64_t)right);
    case MOD:
        right = as_unsigned(machine, right);
        require(machine, right != 0);
        return right ? as_unsigned(machine, left) % right : 0;
    case SHL:
        return left << (right & SHIFT_MASK);
    case SHR:
        return as_unsigned(machine, left) >> (right & SHIFT_MASK);
    case SHRA:
        return (uint64_t)((int64_t)left >> (right & SHIFT_MASK));
    case EQ:
        return order == 0;
    case NE:
        return order != 0;
    case GE:
        return order >= 0;
    case GT:
        return order > 0;
    case LE:
        return order <= 0;
    case LT:
        return order < 0;
    default:
        require(machine, false);
        return 0;
    }
}

static void run_named(struct machine *machine, uint8_t opcode)
{
    struct wisp_cursor *program = &machine->program;
    uint64_t top = 0;
    switch (opcode) {
    case NOP:
        break;
    case CONSTU:
        push(machine, wisp_take_varint(program));
        break;
    case CONSTS:
        push(machine, (uint64_t)wisp_take_sleb128(program));
        break;
    case BREGX:
        push_register(machine, wisp_take_varint(program));
        break;
    case DEREF:
    case DEREF_SIZE:
        dereference(machine, opcode == DEREF ? machine->inputs->word_size : wisp_take_u8(program));
        break;
    case DUP:
    case OVER:
    case PICK:
        push(machine, peek(machine, opcode == PICK ? wisp_take_u8(program) : opcode == OVER));
        break;
    case DROP:
        pop(machine);
        break;
    case SWAP:
    case ROT:
        bury(machine, opcode == SWAP ? 1 : 2);
        break;
    case ABS:
    case NEG:
        top = pop(machine);
        push(machine, opcode == NEG || (int64_t)top < 0 ? 0 - top : top);
        break;
    case NOT:
        push(machine, ~pop(machine));
        break;
    case PLUS_UCONST:
        push(machine, pop(machine) + wisp_take_varint(program));
        break;
    case BRA:
    case SKIP:
        jump(machine, opcode == SKIP || pop(machine) != 0);
        break;
    default:
        top = pop(machine);
        push(machine, combine(machine, opcode, pop(machine), top));
    }
}

static void run_instruction(struct machine *machine)
{
    uint8_t opcode = wisp_take_u8(&machine->program);
    if (opcode >= LIT0 && opcode <= LIT31) {
        push(machine, (uint64_t)(opcode - LIT0));
    } else if (opcode >= BREG0 && opcode <= BREG31) {
        push_register(machine, (uint64_t)(opcode - BREG0));
    } else if (opcode >= CONST1U && opcode <= CONST8S) {
        size_t width = (size_t)1 << (opcode - CONST1U) / 2;
        bool is_signed = opcode & 1;
        push(machine,
             is_signed ? (uint64_t)wisp_take_signed(&machine->program, width) : wisp_take(&machine->program, width));
    } else {
        run_named(machine, opcode);
    }
}

bool wisp_evaluate_expression(struct wisp_cursor program, const struct wisp_expression_inputs *inputs, uint64_t *result)
{
    struct machine machine = {.inputs = inputs, .program = program};
    if (inputs->initial)
        push(&machine, *inputs->initial);
    for (int steps = 0; wisp_cursor_left(&machine.program) > 0; steps++) {
        require(&machine, steps < MAX_STEPS);
        run_instruction(&machine);
    }
    *result = as_unsigned(&machine, pop(&machine));
    return !machine.program.overrun;
}
