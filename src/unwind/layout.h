/*
 * Tells code from the constants among it, and finds where instructions and functions start, by looking backwards from
 * an address. Nothing here is certain. Addresses of Thumb code have bit 0 set.
 */
#pragma once

#include "unwind/instruction.h"

/* Which words of one block of code are constants. */
struct wisp_literal_block {
    uint32_t address; /* with the Thumb bit, and another bit so that none is 0 */
    uint64_t loaded, pointed_at;
};

enum {
    WISP_CACHED_LITERAL_BLOCKS = 64
};

/* Set `code`, and zero the rest. */
struct wisp_layout {
    struct wisp_code *code;
    struct wisp_literal_block blocks[WISP_CACHED_LITERAL_BLOCKS];
};

/* Where the code that holds the address begins. Data before it would read as instructions. */
uint32_t wisp_layout_start_of_code(const struct wisp_elf *elf, uint32_t address);
/* Whether an instruction may start here: the word is no constant, and this is not the second half of one. */
bool wisp_layout_is_instruction(struct wisp_layout *layout, uint32_t address);
/* Whether it lies in the table of a tbb or tbh. */
bool wisp_is_in_branch_table(struct wisp_code *code, uint32_t address);
/* Whether constants follow a call with no jump before them, so that it never returns. */
bool wisp_layout_runs_into_data(struct wisp_layout *layout, uint32_t return_address);
/* Whether code nearby calls an address above `after` and up to `last`, so that a function starts there. Slow. */
bool wisp_layout_has_entry_between(struct wisp_layout *layout, uint32_t after, uint32_t last);
/* The start of the function in whose prologue, or in whose frameless code, the instruction lies. */
uint32_t wisp_layout_function_start(struct wisp_layout *layout, uint32_t address, bool is_prologue);
