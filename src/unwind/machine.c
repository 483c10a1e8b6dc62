#include "unwind/machine.h"

static const struct wisp_value unknown = {0};

static struct wisp_value constant(uint32_t number)
{
    return (struct wisp_value){.kind = WISP_VALUE_CONSTANT, .offset = (int32_t)number};
}

static struct wisp_value plus(struct wisp_value value, uint32_t amount)
{
    if (amount != 0 && value.kind != WISP_VALUE_CONSTANT && value.kind != WISP_VALUE_INITIAL)
        return unknown;
    value.offset = (int32_t)((uint32_t)value.offset + amount);
    return value;
}

void wisp_machine_start(struct wisp_machine *machine, const struct wisp_arch *arch)
{
    machine->arch = arch;
    machine->slot_count = 0;
    for (unsigned number = 0; number < WISP_MAX_REGISTERS; number++)
        machine->registers[number] = wisp_initial(number, 0);
    machine->registers[WISP_PC_REGISTER] = unknown;
}

void wisp_machine_clobber(struct wisp_machine *machine, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        machine->registers[__builtin_ctz(registers)] = unknown;
}

uint32_t wisp_volatile_registers(const struct wisp_arch *arch)
{
    uint32_t all = (2U << WISP_MAX(arch->lr, arch->sp)) - 1;
    return all & ~arch->preserved & ~(1U << arch->sp);
}

static struct wisp_value read_operand(const struct wisp_machine *machine, unsigned number)
{
    return number == WISP_NO_REGISTER ? constant(0) : machine->registers[number];
}

static struct wisp_value sum(const struct wisp_machine *machine, const struct wisp_instruction *instruction)
{
    struct wisp_value first = plus(read_operand(machine, instruction->rn), (uint32_t)instruction->immediate);
    struct wisp_value second = read_operand(machine, instruction->rm);
    if (second.kind == WISP_VALUE_CONSTANT) {
        uint32_t amount = (uint32_t)second.offset << instruction->shift;
        return plus(first, instruction->subtracts ? 0 - amount : amount);
    }
    bool is_plain = instruction->shift == 0 && !instruction->subtracts;
    return first.kind == WISP_VALUE_CONSTANT && is_plain ? plus(second, (uint32_t)first.offset) : unknown;
}

static int find_slot(const struct wisp_machine *machine, struct wisp_value address)
{
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (wisp_same_value(machine->slots[i].address, address))
            return (int)i;
    return -1;
}

static struct wisp_value read_stack(const struct wisp_machine *machine, struct wisp_value address)
{
    if (address.kind != WISP_VALUE_INITIAL)
        return unknown;
    int slot = find_slot(machine, address);
    if (slot >= 0)
        return machine->slots[slot].value;
    if (wisp_is_on_stack(machine, address) && address.offset < 0)
        return unknown;
    address.kind = WISP_VALUE_LOADED;
    return address;
}

/* Whether the base register is one through which frames are reached. Other memory is of no interest. */
static bool addresses_frame(const struct wisp_machine *machine, unsigned base)
{
    return base == machine->arch->sp || base == machine->arch->fp ||
           wisp_is_on_stack(machine, machine->registers[base]);
}

static struct wisp_value load(const struct wisp_machine *machine, struct wisp_code *code, unsigned base,
                              struct wisp_value address)
{
    if (base != WISP_NO_REGISTER)
        return addresses_frame(machine, base) ? read_stack(machine, address) : unknown;
    const uint8_t *literal = wisp_code_bytes(code, (uint32_t)address.offset, sizeof(uint32_t));
    return literal ? constant((uint32_t)wisp_load(literal, sizeof(uint32_t), code->elf->big_endian)) : unknown;
}

static void store(struct wisp_machine *machine, const struct wisp_instruction *instruction, unsigned source,
                  struct wisp_value address)
{
    const struct wisp_arch *arch = machine->arch;
    if (address.kind != WISP_VALUE_INITIAL || !addresses_frame(machine, instruction->rn))
        return;
    struct wisp_value value = read_operand(machine, source);
    bool is_push = instruction->rn == arch->sp && instruction->writeback < 0;
    bool is_save =
        source < WISP_MAX_REGISTERS && ((arch->preserved | 1U << arch->lr) & 1U << source) &&
        (value.kind == WISP_VALUE_LOADED ? address.offset >= 0 : wisp_same_value(value, wisp_initial(source, 0)));
    int slot = find_slot(machine, address);
    if (slot < 0 && (is_push || is_save) && machine->slot_count < WISP_MAX_SLOTS)
        slot = (int)machine->slot_count++;
    if (slot >= 0)
        machine->slots[slot] = (struct wisp_stack_slot){address, value};
}

static void drop_popped_slots(struct wisp_machine *machine)
{
    struct wisp_value sp = machine->registers[machine->arch->sp];
    unsigned kept = 0;
    for (unsigned i = 0; i < machine->slot_count; i++) {
        struct wisp_value address = machine->slots[i].address;
        if (sp.kind != WISP_VALUE_INITIAL || address.base != sp.base || address.offset >= sp.offset)
            machine->slots[kept++] = machine->slots[i];
    }
    machine->slot_count = kept;
}

/* A register that is loaded back is no longer saved: the paths that join this one may never have saved it. */
static void drop_restored_slot(struct wisp_machine *machine, unsigned target, struct wisp_value address)
{
    int slot = find_slot(machine, address);
    if (slot >= 0 && target < WISP_MAX_REGISTERS && (machine->arch->preserved & 1U << target) &&
        wisp_same_value(machine->slots[slot].value, wisp_initial(target, 0))) {
        machine->slot_count--;
        memmove(&machine->slots[slot], &machine->slots[slot + 1],
                (machine->slot_count - (unsigned)slot) * sizeof(struct wisp_stack_slot));
    }
}

static void transfer(struct wisp_machine *machine, struct wisp_code *code, const struct wisp_instruction *instruction)
{
    struct wisp_value base = read_operand(machine, instruction->rn);
    struct wisp_value loaded[WISP_MAX_TRANSFERRED];
    for (unsigned i = 0; i < instruction->count; i++) {
        struct wisp_value address = plus(base, (uint32_t)instruction->immediate + i * machine->arch->word_size);
        if (instruction->effect == WISP_EFFECT_LOAD) {
            loaded[i] = load(machine, code, instruction->rn, address);
            if (wisp_is_on_stack(machine, address) && address.offset < 0)
                drop_restored_slot(machine, instruction->transferred[i], address);
        } else {
            store(machine, instruction, instruction->transferred[i], address);
        }
    }
    if (instruction->writeback)
        machine->registers[instruction->rn] = plus(base, (uint32_t)instruction->writeback);
    for (unsigned i = 0; instruction->effect == WISP_EFFECT_LOAD && i < instruction->count; i++)
        if (instruction->transferred[i] != WISP_NO_REGISTER)
            machine->registers[instruction->transferred[i]] = loaded[i];
}

static bool writes_pc(const struct wisp_instruction *instruction)
{
    return instruction->rd == WISP_PC_REGISTER ||
           (instruction->effect == WISP_EFFECT_LOAD &&
            memchr(instruction->transferred, WISP_PC_REGISTER, instruction->count));
}

void wisp_machine_execute(struct wisp_machine *machine, struct wisp_code *code,
                          const struct wisp_instruction *instruction)
{
    struct wisp_value sp_before = machine->registers[machine->arch->sp];
    if (instruction->effect == WISP_EFFECT_SUM) {
        machine->registers[instruction->rd] = sum(machine, instruction);
    } else if (instruction->effect == WISP_EFFECT_SET_HIGH) {
        struct wisp_value *low = &machine->registers[instruction->rd];
        *low = low->kind == WISP_VALUE_CONSTANT
                   ? constant((uint32_t)instruction->immediate << 16 | (uint16_t)low->offset)
                   : unknown;
    } else if (instruction->count > 0 || instruction->writeback) {
        transfer(machine, code, instruction);
    }
    wisp_machine_clobber(machine, instruction->clobbered);
    if (instruction->flow == WISP_FLOW_JUMP && !writes_pc(instruction))
        machine->registers[WISP_PC_REGISTER] = unknown;
    if (!wisp_same_value(machine->registers[machine->arch->sp], sp_before))
        drop_popped_slots(machine);
}

void wisp_machine_doubt(struct wisp_machine *machine, const struct wisp_instruction *instruction)
{
    uint32_t written = instruction->clobbered;
    if (instruction->rd < WISP_MAX_REGISTERS)
        written |= 1U << instruction->rd;
    if (instruction->writeback)
        written |= 1U << instruction->rn;
    for (unsigned i = 0; instruction->effect == WISP_EFFECT_LOAD && i < instruction->count; i++)
        if (instruction->transferred[i] < WISP_MAX_REGISTERS)
            written |= 1U << instruction->transferred[i];
    wisp_machine_clobber(machine, written);
}

static struct wisp_value value_of_place(const struct wisp_machine *machine, struct wisp_place place,
                                        struct wisp_value cfa)
{
    if (place.kind == WISP_PLACE_UNKNOWN || (place.base >= WISP_MAX_REGISTERS && place.base != WISP_BASE_CFA))
        return unknown;
    struct wisp_value value =
        plus(place.base == WISP_BASE_CFA ? cfa : machine->registers[place.base], (uint32_t)place.offset);
    return place.kind == WISP_PLACE_SAVED ? read_stack(machine, value) : value;
}

void wisp_machine_apply_rule(const struct wisp_machine *machine, const struct wisp_rule *rule,
                             struct wisp_caller_values *caller)
{
    caller->sp = value_of_place(machine, rule->cfa, unknown);
    caller->return_address = value_of_place(machine, rule->return_address, caller->sp);
    memcpy(caller->registers, machine->registers, sizeof(caller->registers));
    for (unsigned i = 0; i < rule->count; i++)
        caller->registers[rule->registers[i].target] = value_of_place(machine, rule->registers[i], caller->sp);
}

/* In terms of the CFA where that can be, as tables have it: the walk is quickest with those. */
static struct wisp_place place_of_value(struct wisp_value value, struct wisp_value cfa)
{
    if (value.kind == WISP_VALUE_INITIAL)
        return wisp_value_of(value.base, value.offset);
    if (value.kind != WISP_VALUE_LOADED)
        return (struct wisp_place){.kind = WISP_PLACE_UNKNOWN};
    if (cfa.kind == WISP_VALUE_INITIAL && cfa.base == value.base)
        return wisp_saved_at(WISP_BASE_CFA, (int32_t)((uint32_t)value.offset - (uint32_t)cfa.offset));
    return wisp_saved_at(value.base, value.offset);
}

bool wisp_rule_from_values(const struct wisp_arch *arch, const struct wisp_caller_values *caller,
                           struct wisp_rule *rule)
{
    wisp_rule_start(rule, place_of_value(caller->sp, unknown), place_of_value(caller->return_address, caller->sp));
    for (unsigned number = 0; number < WISP_MAX_REGISTERS; number++)
        if ((arch->preserved & 1U << number) && !wisp_same_value(caller->registers[number], wisp_initial(number, 0)))
            wisp_rule_add(rule, number, place_of_value(caller->registers[number], caller->sp));
    return rule->cfa.kind != WISP_PLACE_UNKNOWN && rule->return_address.kind != WISP_PLACE_UNKNOWN;
}

bool wisp_machine_carry_back(const struct wisp_machine *machine, struct wisp_rule *rule)
{
    struct wisp_caller_values caller;
    wisp_machine_apply_rule(machine, rule, &caller);
    return !(wisp_is_on_stack(machine, caller.sp) && caller.sp.offset < 0) &&
           wisp_rule_from_values(machine->arch, &caller, rule);
}

/* Where the value that a register had at the entry is now. The first place where it was saved is the one that lasts. */
static struct wisp_place find_entry_value(const struct wisp_machine *machine, unsigned number)
{
    struct wisp_value wanted = wisp_initial(number, 0);
    for (unsigned i = 0; i < machine->slot_count; i++)
        if (wisp_same_value(machine->slots[i].value, wanted) && wisp_is_on_stack(machine, machine->slots[i].address))
            return wisp_saved_at(WISP_BASE_CFA, machine->slots[i].address.offset);
    if (wisp_same_value(machine->registers[number], wanted))
        return wisp_value_of(number, 0);
    for (unsigned other = 0; other < WISP_MAX_REGISTERS; other++)
        if (wisp_same_value(machine->registers[other], wanted))
            return wisp_value_of(other, 0);
    return (struct wisp_place){.kind = WISP_PLACE_UNKNOWN};
}

bool wisp_machine_rule_to_entry(const struct wisp_machine *machine, unsigned base, struct wisp_rule *rule)
{
    const struct wisp_arch *arch = machine->arch;
    struct wisp_value value = machine->registers[base];
    if (!wisp_is_on_stack(machine, value) || value.offset > 0 || value.offset == INT32_MIN)
        return false;
    wisp_rule_start(rule, wisp_value_of(base, -value.offset), find_entry_value(machine, arch->lr));
    for (unsigned number = 0; number < WISP_MAX_REGISTERS; number++) {
        if (!(arch->preserved & 1U << number))
            continue;
        struct wisp_place place = find_entry_value(machine, number);
        if (place.kind != WISP_PLACE_VALUE || place.base != number)
            wisp_rule_add(rule, number, place);
    }
    return rule->return_address.kind != WISP_PLACE_UNKNOWN;
}
