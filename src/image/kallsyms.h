/*
 * The kernel's list of symbols, kept small: a hundred thousand names would otherwise be a third of the recorder's
 * memory. They are stored in short runs, each name after what it shares with the one before. Zero-initialise.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

enum {
    WISP_KERNEL_NAME_SIZE = 512
};

struct wisp_kallsyms_run {
    uint64_t start;
    uint32_t offset, size; /* in `bytes` */
};

struct wisp_kallsyms {
    WISP_VECTOR(struct wisp_kallsyms_run) runs;
    struct wisp_buffer bytes;
    /* The last symbol added. */
    uint64_t address;
    char name[WISP_KERNEL_NAME_SIZE];
};

/* Symbols must come by rising address. An empty name ends the function before it. False when out of memory. */
bool wisp_kallsyms_add(struct wisp_kallsyms *symbols, uint64_t address, const char *name);
/* The nearest symbol at or before the address, and where the next one starts. False if that is none, or has no name. */
bool wisp_kallsyms_find(const struct wisp_kallsyms *symbols, uint64_t address, uint64_t *start, uint64_t *end,
                        char name[WISP_KERNEL_NAME_SIZE]);
void wisp_kallsyms_free(struct wisp_kallsyms *symbols);
