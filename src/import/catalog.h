/* What a file says of the programs and libraries that ran, by path: build ids, and the symbols that simpleperf embeds.
 */
#pragma once

#include "base/interner.h"
#include "image/symbols.h"

#define WISP_PERF_KERNEL_PATH "[kernel.kallsyms]"
#define WISP_UNKNOWN_PLACE UINT64_MAX

/* What a symbol's address counts from. The values are simpleperf's. */
enum wisp_listed_type {
    WISP_LISTED_KERNEL,
    WISP_LISTED_MODULE,
    WISP_LISTED_ELF,
    WISP_LISTED_DEX,
    WISP_LISTED_MAP,
    WISP_LISTED_OTHER
};

struct wisp_listed_file {
    const char *path;
    uint32_t number;
    struct wisp_build_id build_id;
    enum wisp_listed_type type;
    uint64_t first_address; /* of its code, at link time */
    uint64_t first_place;   /* of the same in the file, or in a loaded module; may be WISP_UNKNOWN_PLACE */
    WISP_VECTOR(struct wisp_symbol) symbols;
};

/* Zero-initialise. Files and names never move. */
struct wisp_catalog {
    struct wisp_interner paths, names;
    WISP_VECTOR(struct wisp_listed_file *) files;
    struct wisp_map numbers_by_id; /* where symbols refer to their file by an id */
    bool is_settled;               /* the writer's thread reads the symbols, so files get no more */
    bool out_of_memory;
};

/* The file, made if it is unknown. NULL when out of memory. */
struct wisp_listed_file *wisp_catalog_get(struct wisp_catalog *catalog, const char *path);
/* Sort the symbols before any is sought. */
void wisp_catalog_add_symbol(struct wisp_catalog *catalog, struct wisp_listed_file *file, uint64_t start, uint64_t size,
                             struct wisp_bytes name);
void wisp_listed_sort(struct wisp_listed_file *file);
bool wisp_listed_symbol_at(const struct wisp_listed_file *file, uint64_t address, struct wisp_symbol *symbol);
/* Sorts the symbols that came one by one. */
void wisp_catalog_settle(struct wisp_catalog *catalog);
void wisp_catalog_free(struct wisp_catalog *catalog);
