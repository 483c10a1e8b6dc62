/*
 * Finds the DWARF call frame description for an address, in .eh_frame or .debug_frame. It uses the binary-search table
 * of .eh_frame_hdr where there is one, and else builds its own at the first search. For one thread.
 */
#pragma once

#include "image/elf.h"
#include "image/pages.h"

/* A function's description (FDE), with what it takes from the common one (CIE). */
struct wisp_cfi_entry {
    uint64_t start, size;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    bool is_signal_frame;
    struct wisp_cursor common_program, program;
};

struct wisp_cfi_start {
    uint64_t address;
    uint64_t offset; /* of the entry, in the section */
};

struct wisp_cfi_table {
    struct wisp_elf *elf; /* NULL: there is no such table */
    bool is_eh_frame;
    /* The section: in the file's pages, or wholly in memory. */
    struct wisp_pages *pages;
    uint8_t *loaded;
    uint64_t file_offset, address, size;
    /* The search table of .eh_frame_hdr. */
    uint64_t header_address, search_offset, search_count;
    WISP_VECTOR(struct wisp_cfi_start) starts;
    bool indexed;
};

void wisp_cfi_open_eh_frame(struct wisp_cfi_table *table, struct wisp_elf *elf, struct wisp_pages *pages);
/* `elf` may be NULL. */
void wisp_cfi_open_debug_frame(struct wisp_cfi_table *table, struct wisp_elf *elf);
void wisp_cfi_close(struct wisp_cfi_table *table);

bool wisp_cfi_find(struct wisp_cfi_table *table, uint64_t address, struct wisp_cfi_entry *entry);
