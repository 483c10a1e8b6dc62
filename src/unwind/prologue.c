#include "unwind/prologue.h"

#include "base/hash.h"

enum {
    LONGEST_FUNCTION = 128 * 1024,
    MAX_CANDIDATES = 16,
    BUDGET = 100000,      /* of instructions, for all candidates together */
    LONGEST_PRELUDE = 32, /* bytes from one instruction of a prologue to the next that moves the stack pointer */
    ARGUMENT_REGISTERS_SIZE = 16,
    MAX_PRELUDE_STEPS = 4,
};

struct walk {
    struct wisp_explorer explorer;
    struct wisp_prologue *result;
    uint32_t address;
    bool is_after_call;
    unsigned fp;

    bool reached, has_body_state;
    struct wisp_path body; /* at the first call or computed jump */
    bool moves_sp_freely;  /* as alloca does */
    bool misreturns;       /* it returned, but not with its frame undone */
    uint32_t furthest;     /* of its code with a frame, and of its constants */
};

static bool lowers_sp(const struct wisp_arch *arch, const struct wisp_instruction *instruction)
{
    if (instruction->rn != arch->sp)
        return false;
    bool is_sum = instruction->effect == WISP_EFFECT_SUM && instruction->rd == arch->sp;
    return instruction->writeback < 0 ||
           (is_sum && (instruction->rm == WISP_NO_REGISTER ? instruction->immediate < 0 : instruction->subtracts));
}

static bool is_candidate(struct wisp_layout *layout, const struct wisp_isa *isa, uint32_t address)
{
    if (!isa->may_open_frame(wisp_code_bits(layout->code, address)))
        return false;
    struct wisp_instruction instruction;
    wisp_decode_instruction(layout->code, address, &instruction);
    return instruction.flow == WISP_FLOW_NEXT && lowers_sp(isa->arch, &instruction) &&
           wisp_layout_is_instruction(layout, address) && !wisp_is_in_branch_table(layout->code, address);
}

/* The nearest instruction at or before `from` that may open a frame; 0 if there is none down to `lowest`. */
static uint32_t previous_candidate(struct wisp_layout *layout, uint32_t from, uint32_t lowest)
{
    const struct wisp_isa *isa = wisp_isa_at(layout->code, from);
    for (uint32_t at = from; at >= lowest && at >= isa->alignment; at -= isa->alignment)
        if (is_candidate(layout, isa, at))
            return at;
    return 0;
}

/* What may come before the push that looks like the start: room for variable arguments, `mov ip, sp`, another push. */
static bool is_prelude(struct wisp_layout *layout, uint32_t address, const struct wisp_instruction *first)
{
    const struct wisp_isa *isa = wisp_isa_at(layout->code, address);
    const struct wisp_arch *arch = isa->arch;
    struct wisp_instruction instruction;
    wisp_decode_instruction(layout->code, address, &instruction);
    if (instruction.effect != WISP_EFFECT_SUM || instruction.condition != WISP_ALWAYS)
        return is_candidate(layout, isa, address);
    bool copies_sp = instruction.rd == 12 && instruction.rm == arch->sp && instruction.rn == WISP_NO_REGISTER;
    bool sets_frame_size = instruction.rd == first->rm && instruction.rn == WISP_NO_REGISTER;
    bool makes_room = lowers_sp(arch, &instruction) &&
                      (arch == &wisp_arch_arm64 || instruction.immediate >= -ARGUMENT_REGISTERS_SIZE);
    return (copies_sp || sets_frame_size || makes_room) && wisp_layout_is_instruction(layout, address);
}

static bool runs_straight(struct wisp_code *code, uint32_t from, uint32_t to)
{
    while (from < to) {
        struct wisp_instruction instruction;
        wisp_decode_instruction(code, from, &instruction);
        if (instruction.flow != WISP_FLOW_NEXT)
            return false;
        from += instruction.size;
    }
    return from == to;
}

static uint32_t include_prelude(struct wisp_layout *layout, uint32_t start)
{
    unsigned step = wisp_isa_at(layout->code, start)->alignment;
    for (int steps = 0; steps < MAX_PRELUDE_STEPS; steps++) {
        struct wisp_instruction first;
        wisp_decode_instruction(layout->code, start, &first);
        uint32_t back = step;
        while (back <= LONGEST_PRELUDE &&
               !(is_prelude(layout, start - back, &first) && runs_straight(layout->code, start - back, start)))
            back += step;
        if (back > LONGEST_PRELUDE)
            break;
        start -= back;
    }
    return start;
}

static bool is_at_entry_level(const struct wisp_machine *machine)
{
    return wisp_same_value(machine->registers[machine->arch->sp], wisp_initial(machine->arch->sp, 0));
}

static bool holds_return_address(const struct wisp_machine *machine, unsigned number)
{
    return wisp_same_value(machine->registers[number], wisp_initial(machine->arch->lr, 0));
}

/* After a call that never returns comes another function, and it shows by opening a frame of its own. */
static bool starts_next_function(const struct walk *walk, const struct wisp_path *path,
                                 const struct wisp_instruction *instruction)
{
    const struct wisp_machine *machine = &path->machine;
    const struct wisp_arch *arch = machine->arch;
    if (!path->after_calls[0] || instruction->condition != WISP_ALWAYS || !lowers_sp(arch, instruction))
        return false;
    bool pushes_lr =
        instruction->effect == WISP_EFFECT_STORE && memchr(instruction->transferred, arch->lr, instruction->count);
    bool has_frame_pointer = wisp_is_on_stack(machine, machine->registers[walk->fp]);
    return (pushes_lr && machine->registers[arch->lr].kind == WISP_VALUE_UNKNOWN) ||
           (!has_frame_pointer && instruction->effect == WISP_EFFECT_SUM);
}

static void note_extent(struct walk *walk, uint32_t address)
{
    if (address - walk->result->start < LONGEST_FUNCTION)
        walk->furthest = WISP_MAX(walk->furthest, address);
}

static void note_arrival(struct walk *walk, const struct wisp_path *path)
{
    if (path->address == walk->address && !walk->reached) {
        walk->reached = true;
        walk->result->path = *path;
    }
}

static bool visit(void *context, const struct wisp_path *path, const struct wisp_instruction *instruction)
{
    struct walk *walk = context;
    const struct wisp_arch *arch = path->machine.arch;
    if (starts_next_function(walk, path, instruction))
        return false;
    if (!walk->is_after_call)
        note_arrival(walk, path);
    if (path->address != path->after_calls[0]) /* what follows a call may not be this function's */
        note_extent(walk, path->address + instruction->size);
    if (instruction->flow == WISP_FLOW_BRANCH &&
        instruction->target - walk->result->start < walk->result->own_end - walk->result->start)
        walk->result->own_end = WISP_MAX(walk->result->own_end, path->address);
    if (instruction->literal_size)
        note_extent(walk, instruction->literal | (path->address & 1));
    if ((instruction->rd == arch->sp && instruction->rn != arch->sp) ||
        !wisp_is_on_stack(&path->machine, path->machine.registers[arch->sp]))
        walk->moves_sp_freely = true;
    return true;
}

/* A branch with the frame undone is a tail call. */
static bool branch(void *context, const struct wisp_path *path)
{
    struct walk *walk = context;
    const struct wisp_machine *machine = &path->machine;
    bool is_tail_call = is_at_entry_level(machine) && holds_return_address(machine, machine->arch->lr);
    walk->result->returns = walk->result->returns || is_tail_call;
    return !is_tail_call;
}

static uint32_t digest_frame(const struct walk *walk, const struct wisp_machine *machine)
{
    struct wisp_value sp = machine->registers[machine->arch->sp];
    struct wisp_value fp = machine->registers[walk->fp];
    bool goes_by_fp = !wisp_is_on_stack(machine, sp) || walk->moves_sp_freely;
    uint32_t digest =
        wisp_hash_pair((uint32_t)sp.offset, goes_by_fp && wisp_is_on_stack(machine, fp) ? (uint32_t)fp.offset : 1);
    for (unsigned i = 0; i < machine->slot_count; i++) {
        const struct wisp_stack_slot *slot = &machine->slots[i];
        if (slot->value.kind == WISP_VALUE_INITIAL &&
            ((machine->arch->preserved | 1U << machine->arch->lr) & 1U << slot->value.base))
            digest += wisp_hash_pair((uint32_t)slot->address.offset, slot->value.base) * 3;
    }
    return digest;
}

static void note_body(struct walk *walk, const struct wisp_path *path)
{
    if (!walk->has_body_state && !is_at_entry_level(&path->machine)) {
        walk->body = *path;
        walk->has_body_state = true;
    }
}

static bool call(void *context, const struct wisp_path *path)
{
    struct walk *walk = context;
    bool was_reached = walk->reached;
    if (walk->is_after_call)
        note_arrival(walk, path);
    if (path->address == path->after_calls[0]) /* else it is the one call that may lie inside a prologue */
        note_body(walk, path);
    struct wisp_call_site site = {path->address, digest_frame(walk, &path->machine)};
    if (walk->reached && !was_reached)
        walk->result->frame = site.frame;
    return WISP_PUSH(&walk->result->calls, site);
}

static void leave(void *context, const struct wisp_path *path, const struct wisp_instruction *instruction)
{
    struct walk *walk = context;
    const struct wisp_machine *machine = &path->machine;
    const struct wisp_arch *arch = machine->arch;
    bool looks_like_return = instruction->rn == arch->sp || instruction->rn == arch->lr || instruction->rm == arch->lr;
    if (is_at_entry_level(machine) &&
        (holds_return_address(machine, WISP_PC_REGISTER) || holds_return_address(machine, arch->lr))) {
        walk->result->returns = true;
        walk->result->own_end = WISP_MAX(walk->result->own_end, path->address);
    } else if (looks_like_return && machine->registers[WISP_PC_REGISTER].kind != WISP_VALUE_UNKNOWN) {
        walk->misreturns = true;
    } else if (!looks_like_return) {
        note_body(walk, path);
    }
}

static bool make_rule(const struct walk *walk, struct wisp_prologue *result)
{
    const struct wisp_machine *machine = &result->path.machine;
    const struct wisp_arch *arch = machine->arch;
    /* clang's Thumb code and gcc's ARM code may each use the other's frame pointer. */
    const unsigned bases[] = {walk->fp, arch->fp, arch->sp};
    for (size_t i = walk->moves_sp_freely ? 0 : WISP_COUNT_OF(bases) - 1; i < WISP_COUNT_OF(bases); i++)
        if (wisp_machine_rule_to_entry(machine, bases[i], &result->rule))
            return true;
    return false;
}

static void run_function(struct wisp_layout *layout, struct walk *walk, uint32_t start, unsigned *budget)
{
    static const struct wisp_explorer_hooks hooks = {visit, branch, call, leave};
    struct wisp_prologue *result = walk->result;
    result->start = walk->furthest = start;
    result->returns = false;
    result->own_end = start;
    result->calls.count = 0;
    walk->fp = wisp_isa_at(layout->code, start)->fp;
    walk->explorer = (struct wisp_explorer){
        .code = layout->code, .hooks = &hooks, .context = walk, .budget = *budget, .needs_every_entry = true};
    struct wisp_path entry;
    wisp_path_start(&entry, layout->code, start);
    wisp_explore(&walk->explorer, &entry);
    *budget = walk->explorer.budget;
}

/* What was visited beyond the next prologue may be another function's, entered after a call that never returns. */
static uint32_t find_end(struct wisp_layout *layout, uint32_t address, uint32_t furthest)
{
    const struct wisp_isa *isa = wisp_isa_at(layout->code, address);
    for (uint32_t at = address; at < furthest; at += isa->alignment)
        if (is_candidate(layout, isa, at))
            return at;
    return furthest;
}

static enum wisp_prologue_outcome judge(struct walk *walk, bool is_nearest_function)
{
    struct wisp_prologue *result = walk->result;
    if (walk->misreturns && !result->returns)
        return WISP_PROLOGUE_NONE;
    if (walk->reached)
        return make_rule(walk, result) ? WISP_PROLOGUE_REACHED : WISP_PROLOGUE_NONE;
    if (walk->furthest > walk->address && walk->has_body_state && is_nearest_function) {
        result->path = walk->body;
        result->frame = digest_frame(walk, &walk->body.machine);
        return make_rule(walk, result) ? WISP_PROLOGUE_AMID : WISP_PROLOGUE_NONE;
    }
    return result->returns && walk->furthest <= walk->address && is_nearest_function ? WISP_PROLOGUE_OUTSIDE
                                                                                     : WISP_PROLOGUE_NONE;
}

void wisp_walk_from_prologue(struct wisp_layout *layout, uint32_t address, bool is_after_call,
                             struct wisp_prologue *result)
{
    unsigned step = wisp_isa_at(layout->code, address)->alignment;
    uint32_t start_of_code = wisp_layout_start_of_code(layout->code->elf, (address & ~1U) - (is_after_call ? step : 0));
    uint32_t lowest = WISP_MAX(start_of_code, address - WISP_MIN(address, LONGEST_FUNCTION));
    uint32_t from = is_after_call ? address - step : address;
    unsigned budget = BUDGET;
    bool is_nearest_function = true;
    for (int tried = 0; tried < MAX_CANDIDATES && budget > 0 && from >= lowest && from <= address; tried++) {
        uint32_t candidate = previous_candidate(layout, from, lowest);
        if (!candidate)
            return;
        struct walk walk = {.result = result, .address = address, .is_after_call = is_after_call};
        run_function(layout, &walk, include_prelude(layout, candidate), &budget);
        result->outcome = judge(&walk, is_nearest_function);
        if (result->outcome != WISP_PROLOGUE_NONE)
            result->end = find_end(layout, address + step, walk.furthest);
        if (result->outcome != WISP_PROLOGUE_NONE || result->returns)
            return;
        /* A candidate that pops more than it pushed was in the middle of a function, or no instruction at all. */
        is_nearest_function = is_nearest_function && (walk.misreturns || result->calls.count == 0);
        from = result->start - step;
    }
}
