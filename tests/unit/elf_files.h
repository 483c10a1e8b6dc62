/* Builds ELF files of either class and byte order. One executable segment maps the whole file at BASE. */
#pragma once

#include "image/elf.h"
#include "support.h"

enum {
    BASE = 0x10000,
    TEXT = BASE + 0x200, /* where the first section lies */
    TEXT_SECTION = 1,
    MAX_PARTS = 16
};

/* Set the first five fields, and zero the rest. */
struct elf_draft {
    uint16_t machine;
    uint8_t word;
    bool big_endian, has_no_sections;
    uint64_t entry;

    struct wisp_buffer bytes;
    struct wisp_elf_section sections[MAX_PARTS];
    struct wisp_elf_segment segments[MAX_PARTS];
    size_t section_count, segment_count;
};

struct draft_symbol {
    const char *name;
    uint64_t value, size;
    uint8_t type, binding;
    bool is_undefined;
};

/* A function's call frame program. */
struct draft_frame {
    uint64_t start, size;
    struct wisp_bytes program;
};

enum table_form {
    EH_FRAME,
    EH_FRAME_WITH_HEADER,
    DEBUG_FRAME,
    DEBUG_FRAME_64,
    TABLE_FORM_COUNT
};

/* Each of these two returns the section's address. */
uint64_t elf_add_section(struct elf_draft *draft, const char *name, uint32_t type, struct wisp_bytes contents);
uint64_t elf_add_text(struct elf_draft *draft, struct wisp_bytes code);
void elf_add_build_id(struct elf_draft *draft, struct wisp_bytes id);
void elf_add_symbols(struct elf_draft *draft, const struct draft_symbol *symbols, size_t count);
/* With a GNU or a classic hash table, and a PLT relocation of `slot` to the first symbol. */
void elf_add_dynamic(struct elf_draft *draft, const struct draft_symbol *symbols, size_t count, bool gnu_hash,
                     uint64_t slot);
/* The frames rise by address. They start as just after a call, with a code factor of 1 and a data factor of -8. */
void elf_add_frames(struct elf_draft *draft, enum table_form form, const struct draft_frame *frames, size_t count);
struct wisp_buffer elf_finish(struct elf_draft *draft);

/* Parses a copy. Close it even after a failure. */
bool elf_parse_copy(struct wisp_elf *elf, struct wisp_bytes file);
void elf_finish_and_parse(struct elf_draft *draft, struct wisp_elf *elf);
