#include "unwind/explore.h"

enum {
    MAX_WAITING_PATHS = 768,
    MAX_MARKED_PAGES = 128,
    PAGE_SIZE_LOG = 12,
    HALFWORDS_IN_PAGE = 2048,
    MAX_TABLE_ENTRIES = 1024,
    LONGEST_TABLE_JUMP = 256 * 1024,
    CONDITIONAL_RUN = 8, /* instructions that may lie between a conditional pop and its jump */
};

/* On soft-float ARM, compilers call this inside prologues: it changes only r0. It is known by its first word. */
#define READ_THREAD_POINTER 0xe3e00a0fU

/* A bit for each halfword that was visited, or holds data. */
struct wisp_marked_page {
    uint32_t number;
    uint8_t bits[HALFWORDS_IN_PAGE / 8];
};

static struct wisp_marked_page *page_of(struct wisp_explorer *explorer, uint32_t address)
{
    uint32_t number = address >> PAGE_SIZE_LOG;
    size_t count = explorer->pages.count;
    for (size_t tried = 0; tried < count; tried++) {
        if (explorer->pages.items[explorer->last_page].number == number)
            return &explorer->pages.items[explorer->last_page];
        explorer->last_page = explorer->last_page + 1 < count ? explorer->last_page + 1 : 0;
    }
    if (count == MAX_MARKED_PAGES || !WISP_PUSH(&explorer->pages, (struct wisp_marked_page){.number = number}))
        return NULL;
    explorer->last_page = count;
    return &explorer->pages.items[count];
}

/* Returns whether it was marked before. */
static bool test_mark(struct wisp_explorer *explorer, uint32_t address, bool set)
{
    struct wisp_marked_page *page = page_of(explorer, address);
    if (!page)
        return true;
    unsigned halfword = address / 2 % HALFWORDS_IN_PAGE;
    bool was_marked = page->bits[halfword / 8] & 1U << halfword % 8;
    page->bits[halfword / 8] |= (uint8_t)((unsigned)set << halfword % 8);
    return was_marked;
}

static void mark_data(struct wisp_explorer *explorer, uint32_t address, unsigned size)
{
    for (unsigned done = 0; done < size; done += 2)
        test_mark(explorer, address + done, true);
}

void wisp_path_start(struct wisp_path *path, const struct wisp_code *code, uint32_t address)
{
    memset(path, 0, offsetof(struct wisp_path, machine));
    path->address = address;
    wisp_machine_start(&path->machine, code->elf->arch);
}

static bool has_room(const struct wisp_explorer *explorer)
{
    return explorer->soon.count + explorer->later.count - explorer->first_later < MAX_WAITING_PATHS;
}

static void branch_to(struct wisp_explorer *explorer, const struct wisp_path *path, uint32_t target)
{
    if (test_mark(explorer, target, false) || !has_room(explorer) || !WISP_PUSH(&explorer->soon, *path))
        return;
    struct wisp_path *taken = &explorer->soon.items[explorer->soon.count - 1];
    taken->address = target;
    taken->it_state = 0;
    taken->false_until = 0;
    if (explorer->hooks->branch && !explorer->hooks->branch(explorer->context, taken))
        explorer->soon.count--;
}

/* The path is at the return address. Returns whether it goes on at once. */
static bool call(struct wisp_explorer *explorer, struct wisp_path *path, uint32_t callee)
{
    const struct wisp_arch *arch = path->machine.arch;
    bool is_harmless = arch == &wisp_arch_arm && callee && !(callee & 1) &&
                       wisp_code_bits(explorer->code, callee) == READ_THREAD_POINTER;
    wisp_machine_clobber(&path->machine, is_harmless ? 1U | 1U << arch->lr : wisp_volatile_registers(arch));
    if (!is_harmless) {
        memmove(path->after_calls + 1, path->after_calls, sizeof(path->after_calls) - sizeof(path->after_calls[0]));
        path->after_calls[0] = path->address;
        path->bound = path->pointed_at = path->false_until = 0;
    }
    if (explorer->hooks->call && !explorer->hooks->call(explorer->context, path))
        return false;
    if (!is_harmless && has_room(explorer) && !WISP_PUSH(&explorer->later, *path))
        explorer->budget = 0;
    return is_harmless;
}

static uint32_t table_entry(struct wisp_code *code, enum wisp_table_kind kind, uint32_t table, uint32_t place)
{
    uint32_t word = wisp_code_bits(code, place);
    struct wisp_instruction branch;
    switch (kind) {
    case WISP_TABLE_BYTES:
        return table + 2 * (uint32_t)wisp_code_fetch(code, place, 1);
    case WISP_TABLE_HALFWORDS:
        return table + 2 * (word & UINT16_MAX);
    case WISP_TABLE_BRANCHES:
        wisp_decode_instruction(code, place | (table & 1), &branch);
        return branch.flow == WISP_FLOW_BRANCH && branch.condition == WISP_ALWAYS ? branch.target : place | (table & 1);
    case WISP_TABLE_ADDRESSES:
        return word | (table & 1);
    default:
        return ((table & ~1U) + word) | (table & 1);
    }
}

static bool is_near(uint32_t target, uint32_t table)
{
    return target - table + LONGEST_TABLE_JUMP < 2 * LONGEST_TABLE_JUMP;
}

/* A table ends at its bound, at the first of its own destinations, and at whatever is known to be something else. */
static void follow_table(struct wisp_explorer *explorer, const struct wisp_path *path, enum wisp_table_kind kind,
                         uint32_t table)
{
    static const uint8_t entry_sizes[] = {1, 2, 4, 4, 4};
    uint32_t count = explorer->needs_every_entry ? MAX_TABLE_ENTRIES : 1;
    if (path->bound)
        count = WISP_MIN(path->bound, MAX_TABLE_ENTRIES);
    uint32_t end = UINT32_MAX;
    uint32_t place = table & ~1U;
    for (; count > 0 && place < end; count--, place += entry_sizes[kind]) {
        uint32_t target = table_entry(explorer->code, kind, table, place);
        bool is_inside = (target & ~1U) - (table & ~1U) <= place - (table & ~1U);
        if (kind == WISP_TABLE_BRANCHES && (target & ~1U) == place) { /* the last case stands in place of its branch */
            branch_to(explorer, path, target);
            break;
        }
        if (is_inside || !is_near(target, table) || (place % 2 == 0 && test_mark(explorer, place, false)))
            break;
        if (target > table)
            end = WISP_MIN(end, target & ~1U);
        branch_to(explorer, path, target);
    }
    if (kind != WISP_TABLE_BRANCHES)
        mark_data(explorer, table & ~1U, place - (table & ~1U));
}

/* A jump to an unknown place goes through a table, if an adr has pointed just past it. */
static bool follow_pointed_table(struct wisp_explorer *explorer, const struct wisp_path *path)
{
    enum {
        LONGEST_PADDING = 4
    };
    struct wisp_code *code = explorer->code;
    uint32_t table = path->pointed_at | (path->address & 1);
    if (table - path->address > LONGEST_PADDING)
        return false;
    if (path->machine.arch == &wisp_arch_arm64) { /* its table is elsewhere, but the first case is here */
        branch_to(explorer, path, table);
        return false;
    }
    enum wisp_table_kind kind = WISP_TABLE_OFFSETS;
    if (code->elf->type == ET_EXEC && is_near(wisp_code_bits(code, table), table) &&
        wisp_code_bits(code, table) > table / 2)
        kind = WISP_TABLE_ADDRESSES;
    else if (!is_near(table_entry(code, kind, table, table & ~1U), table))
        kind = WISP_TABLE_BRANCHES;
    follow_table(explorer, path, kind, table);
    return true;
}

/* The path is at the next instruction. Returns whether it goes on at once. */
static bool jump(struct wisp_explorer *explorer, struct wisp_path *path, const struct wisp_instruction *instruction)
{
    struct wisp_value target = path->machine.registers[WISP_PC_REGISTER];
    struct wisp_value lr = path->machine.registers[path->machine.arch->lr];
    if (lr.kind == WISP_VALUE_CONSTANT && ((uint32_t)lr.offset | 1) == (path->address | 1)) /* after mov lr, pc */
        return call(explorer, path, 0);
    if (target.kind == WISP_VALUE_CONSTANT && wisp_code_bits(explorer->code, (uint32_t)target.offset))
        branch_to(explorer, path, (uint32_t)target.offset);
    else if ((target.kind != WISP_VALUE_UNKNOWN || !follow_pointed_table(explorer, path)) && explorer->hooks->leave)
        explorer->hooks->leave(explorer->context, path, instruction);
    return false;
}

static bool never_returns(const struct wisp_machine *machine)
{
    static const int32_t arm_calls[] = {1, 119, 173, 248}; /* exit, the two returns from signals, exit_group */
    static const int32_t arm64_calls[] = {93, 139, 139, 94};
    bool is_arm = machine->arch == &wisp_arch_arm;
    struct wisp_value number = machine->registers[is_arm ? 7 : 8];
    for (size_t i = 0; number.kind == WISP_VALUE_CONSTANT && i < WISP_COUNT_OF(arm_calls); i++)
        if (number.offset == (is_arm ? arm_calls : arm64_calls)[i])
            return true;
    return false;
}

/* Runs an instruction whose condition holds, with the path already at the next. Returns whether it goes on there. */
static bool execute(struct wisp_explorer *explorer, struct wisp_path *path, const struct wisp_instruction *instruction)
{
    uint32_t pc = (path->address & ~1U) - instruction->size + wisp_isa_at(explorer->code, path->address)->pc_ahead;
    path->machine.registers[WISP_PC_REGISTER] = (struct wisp_value){.kind = WISP_VALUE_CONSTANT, .offset = (int32_t)pc};
    wisp_machine_execute(&path->machine, explorer->code, instruction);
    switch (instruction->flow) {
    case WISP_FLOW_NEXT:
        return true;
    case WISP_FLOW_BRANCH:
        branch_to(explorer, path, instruction->target);
        return instruction->may_fall_through;
    case WISP_FLOW_CALL:
        return call(explorer, path, instruction->target);
    case WISP_FLOW_JUMP:
        return jump(explorer, path, instruction);
    case WISP_FLOW_TABLE:
        follow_table(explorer, path, instruction->table_kind, instruction->target);
        return false;
    case WISP_FLOW_SYSTEM_CALL:
        wisp_machine_clobber(&path->machine, 1);
        return !never_returns(&path->machine);
    default:
        return false;
    }
}

/* Decodes the path's next instruction, with the condition that an IT block gives it. */
static void fetch(struct wisp_code *code, struct wisp_path *path, struct wisp_instruction *instruction)
{
    wisp_decode_instruction(code, path->address, instruction);
    uint8_t state = path->it_state;
    if (state == 0) {
        path->it_state = instruction->it_state;
        return;
    }
    instruction->condition = WISP_MIN(state >> 4, WISP_ALWAYS);
    if (instruction->size == 2 && instruction->effect != WISP_EFFECT_COMPARE)
        instruction->sets_flags = false;
    path->it_state = state & 7 ? (uint8_t)((state & 0xe0) | (state << 1 & 0x1f)) : 0;
}

/*
 * Runs a copy of the path as if the condition held, in case it leaves: `popeq {r4, lr}; beq f`. If it does, the path
 * itself knows that the condition is false up to there. Returns whether it did.
 */
static bool try_condition(struct wisp_explorer *explorer, struct wisp_path *path, struct wisp_instruction instruction)
{
    uint8_t condition = instruction.condition;
    struct wisp_path copy = *path;
    for (int done = 0; done < CONDITIONAL_RUN; done++) {
        bool holds = instruction.condition == condition;
        bool leaves = instruction.flow != WISP_FLOW_NEXT;
        if (leaves && holds && instruction.flow != WISP_FLOW_CALL && instruction.flow != WISP_FLOW_SYSTEM_CALL) {
            path->false_condition = condition;
            path->false_until = copy.address;
            execute(explorer, &copy, &instruction);
            return true;
        }
        if (instruction.condition != (condition ^ 1)) {
            if (leaves || instruction.sets_flags)
                return false;
            if (holds || instruction.condition == WISP_ALWAYS)
                execute(explorer, &copy, &instruction);
            else
                wisp_machine_doubt(&copy.machine, &instruction);
        }
        fetch(explorer->code, &copy, &instruction);
        copy.address += instruction.size;
    }
    return false;
}

static bool run_conditional(struct wisp_explorer *explorer, struct wisp_path *path,
                            const struct wisp_instruction *instruction)
{
    const struct wisp_arch *arch = path->machine.arch;
    if (instruction->condition == path->false_condition && path->address <= path->false_until)
        return true;
    if (instruction->flow == WISP_FLOW_BRANCH) {
        branch_to(explorer, path, instruction->target);
        return true;
    }
    if (instruction->flow == WISP_FLOW_CALL)
        return call(explorer, path, instruction->target);
    bool may_be_epilogue = instruction->flow != WISP_FLOW_NEXT || instruction->rn == arch->sp ||
                           instruction->rd == arch->sp || instruction->rd == arch->lr;
    if (!may_be_epilogue || !try_condition(explorer, path, *instruction))
        wisp_machine_doubt(&path->machine, instruction);
    return true;
}

static void note_hints(struct wisp_explorer *explorer, struct wisp_path *path,
                       const struct wisp_instruction *instruction)
{
    if (instruction->literal_size)
        mark_data(explorer, instruction->literal, instruction->literal_size);
    else if (instruction->literal)
        path->pointed_at = instruction->literal;
    if (instruction->effect == WISP_EFFECT_COMPARE)
        path->bound = (uint32_t)instruction->immediate + 1;
    else if (instruction->sets_flags && instruction->effect == WISP_EFFECT_NONE && !instruction->clobbered)
        path->bound = 0;
}

static void run_path(struct wisp_explorer *explorer, struct wisp_path *path)
{
    for (bool goes_on = true; goes_on && explorer->budget > 0 && !test_mark(explorer, path->address, true);) {
        explorer->budget--;
        struct wisp_instruction instruction;
        fetch(explorer->code, path, &instruction);
        if (explorer->hooks->visit && !explorer->hooks->visit(explorer->context, path, &instruction))
            return;
        note_hints(explorer, path, &instruction);
        path->address += instruction.size;
        goes_on = (instruction.condition == WISP_ALWAYS ? execute : run_conditional)(explorer, path, &instruction);
    }
}

static bool next_path(struct wisp_explorer *explorer, struct wisp_path *path)
{
    if (explorer->soon.count > 0) {
        *path = explorer->soon.items[--explorer->soon.count];
        return true;
    }
    if (explorer->first_later == explorer->later.count)
        return false;
    *path = explorer->later.items[explorer->first_later++];
    size_t left = explorer->later.count - explorer->first_later;
    if (left <= explorer->first_later) {
        memmove(explorer->later.items, explorer->later.items + explorer->first_later, left * sizeof(*path));
        explorer->later.count = left;
        explorer->first_later = 0;
    }
    return true;
}

void wisp_explore(struct wisp_explorer *explorer, const struct wisp_path *start)
{
    struct wisp_path path = *start;
    do
        run_path(explorer, &path);
    while (explorer->budget > 0 && next_path(explorer, &path));
    WISP_FREE_VECTOR(&explorer->soon);
    WISP_FREE_VECTOR(&explorer->later);
    WISP_FREE_VECTOR(&explorer->pages);
}
