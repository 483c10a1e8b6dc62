/*
 * The function that covers an address, from a binary's symbol tables, its debug file's or MiniDebugInfo's, and its PLT.
 * An address that no symbol covers has no name. Names stay in the files until they are asked for. For one thread.
 */
#pragma once

#include "image/elf.h"

/* Longer names are cut. */
#define WISP_MAX_NAME_SIZE (16 * WISP_KIB)
#define WISP_UNKNOWN_START UINT64_MAX

struct wisp_symbol {
    uint64_t start, size;
    const char *name; /* valid until the next search */
};

struct wisp_symbols;

/* Either file may be NULL; both must outlive the result. NULL when out of memory. */
struct wisp_symbols *wisp_symbols_load(struct wisp_elf *binary, struct wisp_elf *debug);
void wisp_symbols_free(struct wisp_symbols *symbols);
/* For a relocatable file, whose sections overlap: forgets the symbols of all but one. */
void wisp_symbols_keep_section(struct wisp_symbols *symbols, size_t section);

/*
 * `function_start` is where unwind tables or the code say that the function at `address` starts, or WISP_UNKNOWN_START.
 * It decides whether a symbol that has no size reaches that far. Leaves `symbol` as it is if there is none.
 */
bool wisp_symbols_find(struct wisp_symbols *symbols, uint64_t address, uint64_t function_start,
                       struct wisp_symbol *symbol);
/* The lowest address of code with this name. It reads every name before that. */
bool wisp_symbols_address_of(struct wisp_symbols *symbols, const char *name, uint64_t *address);

/* An entry of a symbol table, as it is in the file. */
struct wisp_elf_symbol {
    uint32_t name;
    uint8_t type, binding;
    uint16_t section;
    uint64_t value, size;
};

size_t wisp_elf_symbol_size(const struct wisp_elf *elf);
struct wisp_elf_symbol wisp_elf_parse_symbol(const struct wisp_elf *elf, const uint8_t *bytes);
