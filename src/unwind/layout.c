#include "unwind/layout.h"

#include "unwind/decode_thumb.h"

enum {
    WORD = 4,
    BLOCK_SIZE = 64 * WORD,
    IN_USE = 2,
    LITERAL_REACH = 4096,
    LONGEST_WIDE_RUN = 256,
    DATA_AFTER_CALL = 8,          /* padding may come between a call that never returns and the constants */
    LONGEST_FRAMELESS_RUN = 1024, /* of straight code */
    BRANCH_REACH = 512,
    MAX_BLOCKS_IN_LEAF = 16,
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

static void note_literal(struct wisp_literal_block *block, uint32_t start, const struct wisp_instruction *instruction)
{
    for (unsigned done = 0; done < WISP_MAX(instruction->literal_size, 1U); done += WORD) {
        uint32_t into = instruction->literal + done - start;
        if (into < BLOCK_SIZE)
            *(instruction->literal_size ? &block->loaded : &block->pointed_at) |= UINT64_C(1) << into / WORD;
    }
}

static const struct wisp_literal_block *block_of(struct wisp_layout *layout, uint32_t address)
{
    uint32_t start = address / BLOCK_SIZE * BLOCK_SIZE;
    uint32_t thumb_bit = address & 1;
    struct wisp_literal_block *block = &layout->blocks[address / BLOCK_SIZE % WISP_CACHED_LITERAL_BLOCKS];
    if (block->address == (start | thumb_bit | IN_USE))
        return block;
    *block = (struct wisp_literal_block){.address = start | thumb_bit | IN_USE};

    const struct wisp_isa *isa = wisp_isa_at(layout->code, address);
    for (uint32_t at = start - WISP_MIN(start, LITERAL_REACH); isa->may_use_literal && at - start != BLOCK_SIZE;
         at += isa->alignment) {
        if (!isa->may_use_literal(wisp_code_bits(layout->code, at)))
            continue;
        struct wisp_instruction instruction;
        wisp_decode_instruction(layout->code, at | thumb_bit, &instruction);
        if (instruction.literal - start + WORD < BLOCK_SIZE + WORD && !follows_first_half(layout->code, at | thumb_bit))
            note_literal(block, start, &instruction);
    }
    return block;
}

static bool is_constant(struct wisp_layout *layout, uint32_t address, bool or_pointed_at)
{
    const struct wisp_literal_block *block = block_of(layout, address);
    return (block->loaded | (or_pointed_at ? block->pointed_at : 0)) >> address % BLOCK_SIZE / WORD & 1;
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

static bool is_in_it_block(struct wisp_code *code, uint32_t address)
{
    enum {
        LONGEST_IT_BLOCK = 8
    }; /* that this looks at; returns come in short ones */
    for (uint32_t back = 2; (address & 1) && back <= LONGEST_IT_BLOCK; back += 2) {
        struct wisp_instruction instruction;
        wisp_decode_instruction(code, address - back, &instruction);
        if (instruction.it_state && !follows_first_half(code, address - back))
            return back <= 2 * (4 - (unsigned)__builtin_ctz(instruction.it_state)) + (back > 2 ? 2U : 0U);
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
        if (!at || (always_leaves(&instruction) && !is_in_it_block(layout->code, at)))
            break;
        if (!instruction.is_padding)
            start = at;
    }
    return start;
}

/* An earlier branch into this range that cannot be a tail call; 0 if there is none. */
static uint32_t find_branch_into(struct wisp_layout *layout, uint32_t first, uint32_t last)
{
    unsigned step = wisp_isa_at(layout->code, first)->alignment;
    for (uint32_t back = step; back <= BRANCH_REACH && back < first; back += step) {
        struct wisp_instruction branch;
        wisp_decode_instruction(layout->code, first - back, &branch);
        bool may_be_tail_call = always_leaves(&branch) && branch.target == first;
        if (branch.flow == WISP_FLOW_BRANCH && branch.target - first <= last - first && !may_be_tail_call &&
            wisp_layout_is_instruction(layout, first - back))
            return first - back;
    }
    return 0;
}

uint32_t wisp_layout_function_start(struct wisp_layout *layout, uint32_t address)
{
    uint32_t start = start_of_run(layout, address);
    for (int blocks = 0; blocks < MAX_BLOCKS_IN_LEAF; blocks++) {
        uint32_t branch = find_branch_into(layout, start, address);
        if (!branch)
            break;
        start = start_of_run(layout, branch);
    }
    return start;
}
