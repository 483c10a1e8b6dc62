/*
 * The rows of one DWARF line program, by sequence. libdw sorts a unit's rows into one list, where those of functions
 * that the linker dropped, which start at address 0, lie among those of real code. Zero-initialise.
 */
#pragma once

#include "image/elf.h"
#include "profile/spans.h"

struct wisp_line_row {
    uint64_t address;
    uint32_t file, line;
};

struct wisp_line_sequence {
    size_t first_row, row_count;
};

struct wisp_line_table {
    WISP_VECTOR(struct wisp_line_row) rows;
    WISP_VECTOR(struct wisp_line_sequence) sequences;
    struct wisp_spans spans; /* of the sequences */
};

/* Reads the program at the cursor, as far as it is sound, and keeps what is code of `elf`. False when out of memory. */
bool wisp_line_table_read(struct wisp_line_table *table, struct wisp_cursor cursor, const struct wisp_elf *elf);
/* NULL if no row covers the address. */
const struct wisp_line_row *wisp_line_table_find(const struct wisp_line_table *table, uint64_t address);
void wisp_line_table_free(struct wisp_line_table *table);
