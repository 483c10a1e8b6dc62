/*
 * The headers of an ELF file of any class, byte order and machine. Section headers are optional: a file whose own are
 * missing or broken has none. An address here is a link-time one. Once parsed, any thread may use it.
 */
#pragma once

#include <elf.h>

#include "base/arch.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "image/file.h"

enum {
    WISP_MAX_BUILD_ID_SIZE = 32
};

struct wisp_build_id {
    uint8_t bytes[WISP_MAX_BUILD_ID_SIZE];
    size_t size; /* 0: there is none */
};

struct wisp_elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size;
};

struct wisp_elf_section {
    const char *name;
    uint32_t type, link;
    uint64_t flags, address, offset, size;
};

/* A table that the dynamic segment names, by its place in the file. The size is 0 if there is no such table. */
struct wisp_elf_table {
    uint64_t offset, size;
};

struct wisp_elf_dynamic {
    struct wisp_elf_table symbols, strings;
    struct wisp_elf_table plt_relocations, relocations;
    bool has_addends; /* the relocations are Rela, not Rel */
    bool needs_libraries;
};

struct wisp_elf {
    struct wisp_file file;
    bool big_endian;
    uint8_t word_size; /* 0 until it is parsed */
    uint16_t type, machine;
    uint32_t flags;
    uint64_t entry;
    const struct wisp_arch *arch; /* NULL if not described */
    /* For a copy out of a process, whose loader may have added this to the dynamic segment's addresses. */
    uint64_t copied_from;
    WISP_VECTOR(struct wisp_elf_segment) segments;
    WISP_VECTOR(struct wisp_elf_section) sections;
    char *section_names;
    struct wisp_elf_dynamic dynamic;
    struct wisp_build_id build_id;
};

#define WISP_NO_ELF ((struct wisp_elf){.file = {.fd = -1}})

/* Parses elf->file. False if it is no ELF file; close it all the same. */
bool wisp_elf_parse(struct wisp_elf *elf);
/* Opens and parses. Leaves nothing to close on failure. */
bool wisp_elf_open(struct wisp_elf *elf, const char *path);
void wisp_elf_close(struct wisp_elf *elf);

static inline bool wisp_elf_is_parsed(const struct wisp_elf *elf)
{
    return elf->word_size != 0;
}

static inline struct wisp_cursor wisp_elf_cursor(const struct wisp_elf *elf, const uint8_t *data, size_t size)
{
    return wisp_cursor_over((struct wisp_bytes){data, size}, elf->big_endian);
}

/* Each returns NULL if there is none. A section counts only if the file holds its bytes. */
const struct wisp_elf_segment *wisp_elf_segment_of_type(const struct wisp_elf *elf, uint32_t type);
const struct wisp_elf_segment *wisp_elf_segment_at(const struct wisp_elf *elf, uint64_t address);
const struct wisp_elf_section *wisp_elf_section_named(const struct wisp_elf *elf, const char *name);
const struct wisp_elf_section *wisp_elf_section_of_type(const struct wisp_elf *elf, uint32_t type);
/* .debug_NAME, or .zdebug_NAME as old tools call a compressed one. */
const struct wisp_elf_section *wisp_elf_debug_section(const struct wisp_elf *elf, const char *name);
/* Whether a section with code has this address. A debug file can tell too. */
bool wisp_elf_is_code(const struct wisp_elf *elf, uint64_t address);

/* The address of a file offset in a segment with code. False if there is none there. */
bool wisp_elf_code_address(const struct wisp_elf *elf, uint64_t offset, uint64_t *address);
bool wisp_elf_read_at(struct wisp_elf *elf, uint64_t address, void *bytes, size_t size);
/* The limits for what a recorder loads, at any process's choice, and for debug info. */
#define WISP_MAX_TABLE_SIZE (256 * WISP_MIB)
#define WISP_MAX_DEBUG_SECTION_SIZE (sizeof(size_t) > sizeof(uint32_t) ? 4095 * WISP_MIB : WISP_MAX_TABLE_SIZE)
/* A section's contents in memory from malloc, decompressed if need be. NULL if they cannot be had within the limit. */
uint8_t *wisp_elf_load_section(struct wisp_elf *elf, const struct wisp_elf_section *section, size_t limit,
                               size_t *size);
/* Whether the kernel or the loader may start a process at its entry point. */
bool wisp_elf_is_program(const struct wisp_elf *elf);
/* A checksum of the code, which stripping leaves as it is. 0 if it cannot be taken. */
uint32_t wisp_elf_code_checksum(struct wisp_elf *elf);

/* Finds the build id among ELF notes. */
bool wisp_build_id_from_notes(struct wisp_cursor notes, struct wisp_build_id *id);

static inline struct wisp_bytes wisp_build_id_bytes(const struct wisp_build_id *id)
{
    return (struct wisp_bytes){id->bytes, id->size};
}

/* Private to this folder: fills in elf->dynamic. */
void wisp_elf_parse_dynamic(struct wisp_elf *elf);
