#include "unwind/layout.h"

#include "unwind/decode_thumb.h"

enum {
    WORD = 4,
    WORDS_IN_BLOCK = 64,
    BLOCK_SIZE = WORDS_IN_BLOCK * WORD,
    IN_USE = 2,
    LITERAL_REACH = 4096,
    SCANNED_BLOCKS = LITERAL_REACH / BLOCK_SIZE + 1,
    LONGEST_WIDE_RUN = 256,
    LONGEST_BRANCH_TABLE = 512,
    DATA_AFTER_CALL = 8,          /* padding may come between a call that never returns and the constants */
    LONGEST_FRAMELESS_RUN = 1024, /* of straight code */
    BRANCH_REACH = 512,
    CALLER_REACH = 32 * 1024,
    MAX_BLOCKS_IN_LEAF = 32,
};

/* After an odd number of halfwords that could each start a wide instruction, this is the second half of the last. */
static bool follows_first_half(struct wisp_code *code, uint32_t address)
{
    unsigned run = 0;
    while ((address & 1) && run < LONGEST_WIDE_RUN &&
           wisp_thumb_is_wide((uint32_t)wisp_code_fetch(code, (address & ~1U) - 2 * (run + 1), 2)))
        run++;
    return run % 2 == 1;
}

uint32_t wisp_layout_start_of_code(const struct wisp_elf *elf, uint32_t address)
{
    WISP_FOR_EACH (section, &elf->sections)
        if ((section->flags & SHF_EXECINSTR) && address - section->address < section->size)
            return (uint32_t)section->address;
    const struct wisp_elf_segment *segment = wisp_elf_segment_at(elf, address);
    if (!segment)
        return address;
    /* Headers and the loader's tables share the segment, and come first. */
    uint64_t offset = segment->offset + (address - segment->address);
    uint64_t start = segment->offset;
    const struct wisp_elf_table tables[] = {{0, sizeof(Elf32_Ehdr) + elf->segments.count * sizeof(Elf32_Phdr)},
                                            elf->dynamic.strings,
                                            elf->dynamic.relocations,
                                            elf->dynamic.plt_relocations};
    for (size_t i = 0; i < WISP_COUNT_OF(tables); i++)
        if (tables[i].offset + tables[i].size <= offset)
            start = WISP_MAX(start, tables[i].offset + tables[i].size);
    return address - (uint32_t)(offset - start / WORD * WORD);
}

/* A bit for each word of the blocks that a scan passes through. */
struct scan {
    uint32_t start;
    uint64_t loaded[SCANNED_BLOCKS], pointed_at[SCANNED_BLOCKS];
};

static bool is_loaded(const struct scan *scan, uint32_t address)
{
    uint32_t word = (address - scan->start) / WORD;
    return word < SCANNED_BLOCKS * WORDS_IN_BLOCK && (scan->loaded[word / WORDS_IN_BLOCK] >> word % WORDS_IN_BLOCK & 1);
}

static void note_literal(struct scan *scan, const struct wisp_instruction *instruction)
{
    uint64_t *marks = instruction->literal_size ? scan->loaded : scan->pointed_at;
    for (unsigned done = 0; instruction->literal && done < WISP_MAX(instruction->literal_size, 1U); done += WORD) {
        uint32_t word = (instruction->literal + done - scan->start) / WORD;
        if (word < SCANNED_BLOCKS * WORDS_IN_BLOCK)
            marks[word / WORDS_IN_BLOCK] |= UINT64_C(1) << word % WORDS_IN_BLOCK;
    }
}

/* Goes through the code instruction by instruction, passing over the constants that it has learnt of on the way. */
static void scan_for_literals(struct wisp_code *code, struct scan *scan, uint32_t wanted)
{
    uint32_t thumb_bit = wanted & 1;
    const struct wisp_isa *isa = wisp_isa_at(code, thumb_bit);
    uint32_t last = scan->start + SCANNED_BLOCKS * BLOCK_SIZE - WORD;
    uint32_t reach = last - WISP_MIN(wisp_layout_start_of_code(code->elf, wanted) & ~1U, last);
    for (uint32_t at = last - WISP_MIN(reach, last - scan->start);
         isa->may_use_literal && at - scan->start < SCANNED_BLOCKS * BLOCK_SIZE;) {
        uint32_t bits = wisp_code_bits(code, at);
        bool is_data = is_loaded(scan, at);
        if (!is_data && isa->may_use_literal(bits)) {
            struct wisp_instruction instruction;
            wisp_decode_instruction(code, at | thumb_bit, &instruction);
            note_literal(scan, &instruction);
        }
        at += thumb_bit && (is_data || !wisp_thumb_is_wide(bits & UINT16_MAX)) ? 2 : WORD;
    }
}

static const struct wisp_literal_block *block_of(struct wisp_layout *layout, uint32_t address)
{
    uint32_t start = address / BLOCK_SIZE * BLOCK_SIZE;
    uint32_t key = start | (address & 1) | IN_USE;
    struct wisp_literal_block *block = &layout->blocks[address / BLOCK_SIZE % WISP_CACHED_LITERAL_BLOCKS];
    if (block->address != key) {
        struct scan scan = {.start = start - LITERAL_REACH};
        scan_for_literals(layout->code, &scan, address);
        *block = (struct wisp_literal_block){key, scan.loaded[SCANNED_BLOCKS - 1], scan.pointed_at[SCANNED_BLOCKS - 1]};
    }
    return block;
}

static bool is_constant(struct wisp_layout *layout, uint32_t address, bool or_pointed_at)
{
    const struct wisp_literal_block *block = block_of(layout, address);
    return (block->loaded | (or_pointed_at ? block->pointed_at : 0)) >> address % BLOCK_SIZE / WORD & 1;
}

/* A table ends where the first of its destinations starts. */
bool wisp_is_in_branch_table(struct wisp_code *code, uint32_t address)
{
    if (!(address & 1))
        return false;
    uint32_t at = address & ~1U;
    uint32_t table = at;
    while (at - table < LONGEST_BRANCH_TABLE && (wisp_code_bits(code, table - WORD) & 0xffe0ffff) != 0xf000e8df)
        table -= 2;
    if (at - table >= LONGEST_BRANCH_TABLE)
        return false;
    unsigned entry_size = wisp_bit(wisp_code_bits(code, table - WORD), 20) ? 2 : 1;
    for (uint32_t entry = table; entry < at; entry += entry_size)
        if (table + 2 * wisp_code_fetch(code, entry, entry_size) <= at && wisp_code_fetch(code, entry, entry_size) != 0)
            return false;
    return true;
}

bool wisp_layout_is_instruction(struct wisp_layout *layout, uint32_t address)
{
    if (is_constant(layout, address, false))
        return false;
    if (!follows_first_half(layout->code, address))
        return true;
    /* Unless the run started among constants: then count from their end. */
    unsigned run = 0;
    while (run < LONGEST_WIDE_RUN && !is_constant(layout, address - 2 * (run + 1), false) &&
           wisp_thumb_is_wide((uint32_t)wisp_code_fetch(layout->code, (address & ~1U) - 2 * (run + 1), 2)))
        run++;
    return run % 2 == 0;
}

static bool always_leaves(const struct wisp_instruction *instruction)
{
    return instruction->condition == WISP_ALWAYS && !instruction->may_fall_through &&
           instruction->flow != WISP_FLOW_NEXT && instruction->flow != WISP_FLOW_SYSTEM_CALL;
}

bool wisp_layout_runs_into_data(struct wisp_layout *layout, uint32_t return_address)
{
    struct wisp_instruction instruction;
    for (uint32_t at = return_address; at - return_address < DATA_AFTER_CALL; at += instruction.size) {
        if (is_constant(layout, at, true))
            return true;
        wisp_decode_instruction(layout->code, at, &instruction);
        if (always_leaves(&instruction))
            break;
    }
    return false;
}

bool wisp_layout_has_entry_between(struct wisp_layout *layout, uint32_t after, uint32_t last)
{
    const struct wisp_isa *isa = wisp_isa_at(layout->code, last);
    uint32_t from = WISP_MAX(wisp_layout_start_of_code(layout->code->elf, last), last - WISP_MIN(last, CALLER_REACH));
    for (uint32_t at = (from / isa->alignment * isa->alignment) | (last & 1); at < last + CALLER_REACH;
         at += isa->alignment) {
        if (!isa->may_be_call(wisp_code_bits(layout->code, at)))
            continue;
        struct wisp_instruction call;
        wisp_decode_instruction(layout->code, at, &call);
        if (call.flow == WISP_FLOW_CALL && call.target > after && call.target <= last &&
            wisp_layout_is_instruction(layout, at))
            return true;
    }
    return false;
}

/* The instruction before this one; 0 if constants come before it. */
static uint32_t previous_instruction(struct wisp_layout *layout, uint32_t address, struct wisp_instruction *instruction)
{
    uint32_t before = address - wisp_isa_at(layout->code, address)->alignment;
    if (is_constant(layout, before, true))
        return 0;
    if (!wisp_layout_is_instruction(layout, before))
        before -= 2;
    wisp_decode_instruction(layout->code, before, instruction);
    return before + instruction->size == address ? before : 0;
}

static bool is_in_it_block(struct wisp_layout *layout, uint32_t address)
{
    enum {
        LONGEST_IT_BLOCK = 4
    };
    struct wisp_instruction instruction;
    for (int place = 1; (address & 1) && place <= LONGEST_IT_BLOCK; place++) {
        address = previous_instruction(layout, address, &instruction);
        if (address && instruction.it_state)
            return place <= LONGEST_IT_BLOCK - __builtin_ctz(instruction.it_state);
    }
    return false;
}

/* Goes back for as long as control runs straight on. Padding inside is passed over, and before it is left out. */
static uint32_t start_of_run(struct wisp_layout *layout, uint32_t address)
{
    uint32_t start = address;
    struct wisp_instruction instruction;
    for (uint32_t at = address; address - at < LONGEST_FRAMELESS_RUN;) {
        at = previous_instruction(layout, at, &instruction);
        if (!at || (always_leaves(&instruction) && !is_in_it_block(layout, at)))
            break;
        if (!instruction.is_padding)
            start = at;
    }
    return start;
}

/* An earlier branch into this range; 0 if there is none. One that may be a tail call is taken last, and flagged. */
static uint32_t find_branch_into(struct wisp_layout *layout, uint32_t first, uint32_t last, bool *may_be_tail_call)
{
    unsigned step = wisp_isa_at(layout->code, first)->alignment;
    uint32_t doubtful = 0;
    for (uint32_t back = step; back <= BRANCH_REACH && back < first; back += step) {
        struct wisp_instruction branch;
        wisp_decode_instruction(layout->code, first - back, &branch);
        if (branch.flow != WISP_FLOW_BRANCH || branch.target - first > last - first ||
            !wisp_layout_is_instruction(layout, first - back))
            continue;
        if (!always_leaves(&branch) || branch.target != first)
            return first - back;
        doubtful = first - back;
    }
    *may_be_tail_call = true;
    return doubtful;
}

/* Unoptimised leaves jump from block to block, but start by making room on the stack, as no mere wrapper does. */
static bool starts_unoptimised_leaf(struct wisp_code *code, uint32_t address)
{
    struct wisp_instruction first;
    wisp_decode_instruction(code, address, &first);
    return first.effect == WISP_EFFECT_SUM && first.rd == code->elf->arch->sp && first.immediate < 0;
}

uint32_t wisp_layout_function_start(struct wisp_layout *layout, uint32_t address, bool is_prologue)
{
    uint32_t start = start_of_run(layout, address);
    uint32_t sure_start = start;
    bool is_doubtful = false;
    for (int blocks = 0; blocks < MAX_BLOCKS_IN_LEAF; blocks++) {
        uint32_t branch = find_branch_into(layout, start, address, &is_doubtful);
        if (!branch || (is_doubtful && is_prologue))
            break;
        start = start_of_run(layout, branch);
        if (!is_doubtful || starts_unoptimised_leaf(layout->code, start))
            sure_start = start;
    }
    return sure_start;
}
