#include "elf_files.h"

static void put(const struct elf_draft *draft, struct wisp_buffer *out, uint64_t value, size_t width)
{
    put_number(out, value, width, draft->big_endian);
}

static void put_words(const struct elf_draft *draft, struct wisp_buffer *out, size_t width, const uint64_t *words,
                      size_t count)
{
    for (size_t i = 0; i < count; i++)
        put(draft, out, words[i], width);
}

#define PUT_WORDS(draft, out, width, ...) \
    put_words(draft, out, width, (const uint64_t[]){__VA_ARGS__}, WISP_COUNT_OF(((const uint64_t[]){__VA_ARGS__})))

static uint64_t next_address(struct elf_draft *draft)
{
    while (draft->bytes.size < TEXT - BASE || draft->bytes.size % 16)
        put(draft, &draft->bytes, 0, 1);
    return BASE + draft->bytes.size;
}

uint64_t elf_add_section(struct elf_draft *draft, const char *name, uint32_t type, struct wisp_bytes contents)
{
    uint64_t address = next_address(draft);
    draft->sections[++draft->section_count] = (struct wisp_elf_section){
        .name = name, .type = type, .address = address, .offset = address - BASE, .size = contents.size};
    put_all(&draft->bytes, contents);
    return address;
}

/* Empties `contents`. */
static uint64_t add_buffer(struct elf_draft *draft, const char *name, uint32_t type, struct wisp_buffer *contents)
{
    uint64_t address = elf_add_section(draft, name, type, bytes_of(contents));
    wisp_buffer_free(contents);
    *contents = (struct wisp_buffer){0};
    return address;
}

static void cover_last_section(struct elf_draft *draft, uint32_t type)
{
    const struct wisp_elf_section *last = &draft->sections[draft->section_count];
    draft->segments[++draft->segment_count] =
        (struct wisp_elf_segment){type, PF_R, last->offset, last->address, last->size, last->size};
}

uint64_t elf_add_text(struct elf_draft *draft, struct wisp_bytes code)
{
    uint64_t address = elf_add_section(draft, ".text", SHT_PROGBITS, code);
    draft->sections[draft->section_count].flags = SHF_ALLOC | SHF_EXECINSTR;
    return address;
}

void elf_add_build_id(struct elf_draft *draft, struct wisp_bytes id)
{
    struct wisp_buffer notes = {0};
    PUT_WORDS(draft, &notes, 4, 3, 1, NT_GNU_BUILD_ID);
    put_all(&notes, BYTES("Go\0\0x\0\0\0"));
    PUT_WORDS(draft, &notes, 4, 4, id.size, NT_GNU_BUILD_ID);
    put_text(&notes, "GNU");
    put_all(&notes, id);
    add_buffer(draft, ".note.gnu.build-id", SHT_NOTE, &notes);
    cover_last_section(draft, PT_NOTE);
}

/* Adds the names, then the table. */
static uint64_t add_symbol_table(struct elf_draft *draft, uint32_t type, const struct draft_symbol *symbols,
                                 size_t count)
{
    struct wisp_buffer names = {0};
    struct wisp_buffer table = {0};
    for (size_t i = 0; i <= count; i++) {
        struct draft_symbol symbol = i ? symbols[i - 1] : (struct draft_symbol){"", .is_undefined = true};
        put(draft, &table, names.size, 4);
        put_text(&names, symbol.name);
        if (draft->word == 4)
            PUT_WORDS(draft, &table, 4, symbol.value, symbol.size);
        PUT_WORDS(draft, &table, 1, (uint64_t)symbol.binding << 4 | symbol.type, 0);
        put(draft, &table, symbol.is_undefined ? SHN_UNDEF : TEXT_SECTION, 2);
        if (draft->word == 8)
            PUT_WORDS(draft, &table, 8, symbol.value, symbol.size);
    }
    add_buffer(draft, type == SHT_SYMTAB ? ".strtab" : ".dynstr", SHT_STRTAB, &names);
    uint64_t address = add_buffer(draft, type == SHT_SYMTAB ? ".symtab" : ".dynsym", type, &table);
    draft->sections[draft->section_count].link = (uint32_t)draft->section_count - 1;
    return address;
}

void elf_add_symbols(struct elf_draft *draft, const struct draft_symbol *symbols, size_t count)
{
    add_symbol_table(draft, SHT_SYMTAB, symbols, count);
}

void elf_add_dynamic(struct elf_draft *draft, const struct draft_symbol *symbols, size_t count, bool gnu_hash,
                     uint64_t slot)
{
    uint64_t table = add_symbol_table(draft, SHT_DYNSYM, symbols, count);
    struct wisp_elf_section names = draft->sections[draft->section_count - 1];
    struct wisp_buffer out = {0};
    if (gnu_hash) {
        PUT_WORDS(draft, &out, 4, 1, 1, 1, 0);
        put(draft, &out, 0, draft->word);
        put(draft, &out, 1, 4);
        for (size_t i = 1; i <= count; i++)
            put(draft, &out, i == count, 4);
    } else {
        PUT_WORDS(draft, &out, 4, 0, count + 1);
    }
    uint64_t hash = add_buffer(draft, ".hash", SHT_HASH, &out);

    bool addends = draft->word == 8;
    PUT_WORDS(draft, &out, draft->word, slot, (uint64_t)1 << (addends ? 32 : 8));
    if (addends)
        put(draft, &out, 0, 8);
    uint64_t relocations_size = out.size;
    uint64_t relocations = add_buffer(draft, ".rel.plt", addends ? SHT_RELA : SHT_REL, &out);

    PUT_WORDS(draft, &out, draft->word, gnu_hash ? DT_GNU_HASH : DT_HASH, hash, DT_SYMTAB, table, DT_STRTAB,
              names.address, DT_STRSZ, names.size, DT_JMPREL, relocations, DT_PLTRELSZ, relocations_size, DT_PLTREL,
              addends ? DT_RELA : DT_REL, DT_NULL, 0);
    add_buffer(draft, ".dynamic", SHT_DYNAMIC, &out);
    cover_last_section(draft, PT_DYNAMIC);
}

static void put_record_head(const struct elf_draft *draft, struct wisp_buffer *out, enum table_form form, uint64_t id,
                            size_t body_size)
{
    size_t width = form == DEBUG_FRAME_64 ? 8 : 4;
    if (form == DEBUG_FRAME_64)
        put(draft, out, UINT32_MAX, 4);
    PUT_WORDS(draft, out, width, width + body_size, id);
}

static void put_common_record(const struct elf_draft *draft, struct wisp_buffer *out, enum table_form form)
{
    bool is_x86 = draft->machine == EM_X86_64;
    struct wisp_buffer body = {0};
    if (form == DEBUG_FRAME_64)
        PUT_WORDS(draft, &body, 1, 4, 0, draft->word, 0);
    else
        put_all(&body, form == DEBUG_FRAME ? BYTES("\x03\0") : BYTES("\x01zPLR\0"));
    PUT_WORDS(draft, &body, 1, 1, 0x78, is_x86 ? 16 : 30);
    if (form < DEBUG_FRAME) /* a personality routine, then two encodings: 4 bytes, relative to their place */
        put_all(&body, BYTES("\x07\x9b\1\2\3\4\x1b\x1b"));
    put_all(&body, is_x86 ? BYTES("\x0c\x07\x08\x90\x01") : BYTES("\x0c\x1f\x00"));
    put_record_head(draft, out, form, form < DEBUG_FRAME ? 0 : UINT64_MAX, body.size);
    put_all(out, bytes_of(&body));
    wisp_buffer_free(&body);
}

void elf_add_frames(struct elf_draft *draft, enum table_form form, const struct draft_frame *frames, size_t count)
{
    uint64_t address = next_address(draft);
    uint64_t places[MAX_PARTS];
    struct wisp_buffer out = {0};
    put_common_record(draft, &out, form);
    /* Last first, since a table need not be sorted. */
    for (size_t i = count; i-- > 0;) {
        places[i] = address + out.size;
        if (form < DEBUG_FRAME) {
            put_record_head(draft, &out, form, out.size + 4, 13 + frames[i].program.size);
            PUT_WORDS(draft, &out, 4, frames[i].start - (address + out.size), frames[i].size);
            put_all(&out, BYTES("\x04\xff\xff\xff\xff"));
        } else {
            put_record_head(draft, &out, form, 0, 2 * (size_t)draft->word + frames[i].program.size);
            PUT_WORDS(draft, &out, draft->word, frames[i].start, frames[i].size);
        }
        put_all(&out, frames[i].program);
    }
    put(draft, &out, 0, 4);
    add_buffer(draft, form < DEBUG_FRAME ? ".eh_frame" : ".debug_frame", SHT_PROGBITS, &out);
    if (form != EH_FRAME_WITH_HEADER)
        return;

    uint64_t header = next_address(draft);
    put_all(&out, BYTES("\x01\x1b\x03\x3b"));
    PUT_WORDS(draft, &out, 4, address - (header + 4), count);
    for (size_t i = 0; i < count; i++)
        PUT_WORDS(draft, &out, 4, frames[i].start - header, places[i] - header);
    add_buffer(draft, ".eh_frame_hdr", SHT_PROGBITS, &out);
    cover_last_section(draft, PT_GNU_EH_FRAME);
}

static uint64_t add_section_headers(struct elf_draft *draft)
{
    struct wisp_buffer names = {0};
    uint64_t name_offsets[MAX_PARTS] = {0};
    put_text(&names, "");
    for (size_t i = 1; i <= draft->section_count; i++) {
        name_offsets[i] = names.size;
        put_text(&names, draft->sections[i].name);
    }
    add_buffer(draft, "", SHT_STRTAB, &names);
    uint64_t offset = next_address(draft) - BASE;
    for (size_t i = 0; i <= draft->section_count; i++) {
        const struct wisp_elf_section *section = &draft->sections[i];
        PUT_WORDS(draft, &draft->bytes, 4, name_offsets[i], section->type);
        PUT_WORDS(draft, &draft->bytes, draft->word, section->flags, section->address, section->offset, section->size);
        PUT_WORDS(draft, &draft->bytes, 4, section->link, 0);
        PUT_WORDS(draft, &draft->bytes, draft->word, 1, 0);
    }
    return offset;
}

static void put_segment(const struct elf_draft *draft, struct wisp_buffer *out, const struct wisp_elf_segment *segment)
{
    put(draft, out, segment->type, 4);
    if (draft->word == 8)
        put(draft, out, segment->flags, 4);
    PUT_WORDS(draft, out, draft->word, segment->offset, segment->address, 0, segment->file_size, segment->memory_size);
    if (draft->word == 4)
        put(draft, out, segment->flags, 4);
    put(draft, out, 1, draft->word);
}

struct wisp_buffer elf_finish(struct elf_draft *draft)
{
    uint64_t size = next_address(draft) - BASE;
    draft->segments[0] = (struct wisp_elf_segment){PT_LOAD, PF_R | PF_X, 0, BASE, size, size};
    uint64_t sections = draft->has_no_sections ? 0 : add_section_headers(draft);
    bool wide = draft->word == 8;
    uint64_t header_size = wide ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);

    struct wisp_buffer head = {0};
    put_all(&head, BYTES(ELFMAG));
    PUT_WORDS(draft, &head, 1, wide ? ELFCLASS64 : ELFCLASS32, draft->big_endian ? ELFDATA2MSB : ELFDATA2LSB, 1, 0);
    put(draft, &head, 0, 8);
    PUT_WORDS(draft, &head, 2, ET_DYN, draft->machine);
    put(draft, &head, EV_CURRENT, 4);
    PUT_WORDS(draft, &head, draft->word, draft->entry, header_size, sections);
    put(draft, &head, 0, 4);
    PUT_WORDS(draft, &head, 2, header_size, wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr), draft->segment_count + 1,
              wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr), sections ? draft->section_count + 1 : 0,
              sections ? draft->section_count : 0);
    for (size_t i = 0; i <= draft->segment_count; i++)
        put_segment(draft, &head, &draft->segments[i]);
    memcpy(MUST(draft->bytes.data), MUST(head.data), head.size);
    wisp_buffer_free(&head);
    return draft->bytes;
}

bool elf_parse_copy(struct wisp_elf *elf, struct wisp_bytes file)
{
    *elf = WISP_NO_ELF;
    wisp_file_from_memory(&elf->file, memcpy(MUST(malloc(WISP_MAX(file.size, 1))), file.data, file.size), file.size);
    return wisp_elf_parse(elf);
}

void elf_finish_and_parse(struct elf_draft *draft, struct wisp_elf *elf)
{
    struct wisp_buffer file = elf_finish(draft);
    assert_true(elf_parse_copy(elf, bytes_of(&file)));
    wisp_buffer_free(&file);
}
