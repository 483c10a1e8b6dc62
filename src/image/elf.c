#include "image/elf.h"

#include "base/text.h"
#include "image/inflate.h"
#include "image/unzstd.h"

#define MAX_HEADER_TABLE_SIZE (8 * WISP_MIB)
#define MAX_NOTES_SIZE (64 * WISP_KIB)
#define MAX_CHECKSUMMED_SIZE (256 * WISP_MIB)

enum {
    MAX_SEGMENTS = 256,
    NOTE_ALIGNMENT = 4
};

struct header_table {
    uint64_t offset;
    size_t entry_size, count;
};

static void parse_segment(const struct wisp_elf *elf, struct wisp_cursor *entry, struct wisp_elf_segment *segment)
{
    size_t word = elf->word_size;
    segment->type = wisp_take_u32(entry);
    if (word == sizeof(uint64_t))
        segment->flags = wisp_take_u32(entry);
    segment->offset = wisp_take(entry, word);
    segment->address = wisp_take(entry, word);
    wisp_skip(entry, word);
    segment->file_size = wisp_take(entry, word);
    segment->memory_size = wisp_take(entry, word);
    if (word == sizeof(uint32_t))
        segment->flags = wisp_take_u32(entry);
}

static bool parse_segments(struct wisp_elf *elf, struct header_table table)
{
    size_t size = table.entry_size * table.count;
    WISP_SCOPED_MEMORY uint8_t *bytes = wisp_file_load(&elf->file, table.offset, size, MAX_HEADER_TABLE_SIZE);
    if (!bytes || table.count > MAX_SEGMENTS)
        return false;
    for (size_t i = 0; i < table.count; i++) {
        struct wisp_cursor entry = wisp_elf_cursor(elf, bytes + i * table.entry_size, table.entry_size);
        struct wisp_elf_segment segment = {0};
        parse_segment(elf, &entry, &segment);
        if (entry.overrun || !WISP_PUSH(&elf->segments, segment))
            return false;
    }
    return true;
}

/* Returns the offset of its name. */
static uint32_t parse_section(const struct wisp_elf *elf, struct wisp_cursor entry, struct wisp_elf_section *section)
{
    uint32_t name = wisp_take_u32(&entry);
    section->name = "";
    section->type = wisp_take_u32(&entry);
    section->flags = wisp_take(&entry, elf->word_size);
    section->address = wisp_take(&entry, elf->word_size);
    section->offset = wisp_take(&entry, elf->word_size);
    section->size = wisp_take(&entry, elf->word_size);
    section->link = wisp_take_u32(&entry);
    if (entry.overrun)
        section->type = SHT_NULL;
    return name;
}

static void parse_sections(struct wisp_elf *elf, struct header_table table, size_t names_index)
{
    size_t size = table.entry_size * table.count;
    WISP_SCOPED_MEMORY uint8_t *bytes = wisp_file_load(&elf->file, table.offset, size, MAX_HEADER_TABLE_SIZE);
    if (!bytes || names_index >= table.count || !WISP_RESERVE(&elf->sections, table.count))
        return;
    struct wisp_elf_section names;
    parse_section(elf, wisp_elf_cursor(elf, bytes + names_index * table.entry_size, table.entry_size), &names);
    if (names.type != SHT_STRTAB)
        return;
    elf->section_names = (char *)wisp_file_load(&elf->file, names.offset, names.size, MAX_HEADER_TABLE_SIZE);

    for (size_t i = 0; elf->section_names && i < table.count; i++) {
        struct wisp_elf_section *section = &elf->sections.items[elf->sections.count++];
        uint32_t name =
            parse_section(elf, wisp_elf_cursor(elf, bytes + i * table.entry_size, table.entry_size), section);
        if (name < names.size)
            section->name = elf->section_names + name;
    }
}

static struct wisp_bytes take_note_part(struct wisp_cursor *notes, uint32_t size)
{
    struct wisp_bytes part = wisp_take_bytes(notes, size);
    size_t padding = (0 - size) % NOTE_ALIGNMENT;
    wisp_skip(notes, WISP_MIN(padding, wisp_cursor_left(notes)));
    return part;
}

bool wisp_build_id_from_notes(struct wisp_cursor notes, struct wisp_build_id *id)
{
    while (wisp_cursor_left(&notes) > 0) {
        uint32_t name_size = wisp_take_u32(&notes);
        uint32_t value_size = wisp_take_u32(&notes);
        uint32_t type = wisp_take_u32(&notes);
        struct wisp_bytes name = take_note_part(&notes, name_size);
        struct wisp_bytes value = take_note_part(&notes, value_size);
        if (type == NT_GNU_BUILD_ID && name.size == sizeof(ELF_NOTE_GNU) && value.size > 0 &&
            memcmp(name.data, ELF_NOTE_GNU, name.size) == 0) {
            id->size = WISP_MIN(value.size, sizeof(id->bytes));
            memcpy(id->bytes, value.data, id->size);
            return true;
        }
    }
    return false;
}

static bool read_build_id_at(struct wisp_elf *elf, uint64_t offset, uint64_t size)
{
    size = WISP_MIN(size, MAX_NOTES_SIZE);
    WISP_SCOPED_MEMORY uint8_t *notes = wisp_file_load(&elf->file, offset, size, MAX_NOTES_SIZE);
    return notes && wisp_build_id_from_notes(wisp_elf_cursor(elf, notes, (size_t)size), &elf->build_id);
}

/* Sections come first: in a debug file the segments' offsets may be those of the original. */
static void read_build_id(struct wisp_elf *elf)
{
    const struct wisp_elf_section *section = wisp_elf_section_named(elf, ".note.gnu.build-id");
    if (section && read_build_id_at(elf, section->offset, section->size))
        return;
    WISP_FOR_EACH (segment, &elf->segments)
        if (segment->type == PT_NOTE && read_build_id_at(elf, segment->offset, segment->file_size))
            return;
}

static bool parse_headers(struct wisp_elf *elf)
{
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    if (!wisp_file_read(&elf->file, 0, bytes, sizeof(bytes)) || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
        (bytes[EI_CLASS] != ELFCLASS32 && bytes[EI_CLASS] != ELFCLASS64))
        return false;
    elf->word_size = bytes[EI_CLASS] == ELFCLASS64 ? sizeof(uint64_t) : sizeof(uint32_t);
    elf->big_endian = bytes[EI_DATA] == ELFDATA2MSB;

    struct wisp_cursor header = wisp_elf_cursor(elf, bytes, sizeof(bytes));
    wisp_skip(&header, EI_NIDENT);
    elf->type = wisp_take_u16(&header);
    elf->machine = wisp_take_u16(&header);
    wisp_skip(&header, sizeof(uint32_t)); /* the version */
    elf->entry = wisp_take(&header, elf->word_size);
    struct header_table segments = {.offset = wisp_take(&header, elf->word_size)};
    struct header_table sections = {.offset = wisp_take(&header, elf->word_size)};
    elf->flags = wisp_take_u32(&header);
    wisp_skip(&header, sizeof(uint16_t)); /* this header's size */
    segments.entry_size = wisp_take_u16(&header);
    segments.count = wisp_take_u16(&header);
    sections.entry_size = wisp_take_u16(&header);
    sections.count = wisp_take_u16(&header);
    if (!elf->copied_from)
        parse_sections(elf, sections, wisp_take_u16(&header));
    return parse_segments(elf, segments);
}

bool wisp_elf_parse(struct wisp_elf *elf)
{
    if (!parse_headers(elf)) {
        elf->word_size = 0;
        return false;
    }
    elf->arch = wisp_arch_of_elf(elf->machine, elf->word_size);
    read_build_id(elf);
    wisp_elf_parse_dynamic(elf);
    return true;
}

bool wisp_elf_open(struct wisp_elf *elf, const char *path)
{
    *elf = WISP_NO_ELF;
    if (wisp_file_open(&elf->file, path) && wisp_elf_parse(elf))
        return true;
    wisp_elf_close(elf);
    return false;
}

void wisp_elf_close(struct wisp_elf *elf)
{
    wisp_file_close(&elf->file);
    WISP_FREE_VECTOR(&elf->segments);
    WISP_FREE_VECTOR(&elf->sections);
    free(elf->section_names);
    *elf = WISP_NO_ELF;
}

const struct wisp_elf_segment *wisp_elf_segment_of_type(const struct wisp_elf *elf, uint32_t type)
{
    WISP_FOR_EACH (segment, &elf->segments)
        if (segment->type == type)
            return segment;
    return NULL;
}

const struct wisp_elf_segment *wisp_elf_segment_at(const struct wisp_elf *elf, uint64_t address)
{
    WISP_FOR_EACH (segment, &elf->segments)
        if (segment->type == PT_LOAD && address - segment->address < segment->file_size)
            return segment;
    return NULL;
}

static bool has_contents(const struct wisp_elf *elf, const struct wisp_elf_section *section)
{
    return section->type != SHT_NOBITS && section->size > 0 &&
           wisp_file_holds(&elf->file, section->offset, section->size);
}

const struct wisp_elf_section *wisp_elf_section_named(const struct wisp_elf *elf, const char *name)
{
    WISP_FOR_EACH (section, &elf->sections)
        if (strcmp(section->name, name) == 0 && has_contents(elf, section))
            return section;
    return NULL;
}

const struct wisp_elf_section *wisp_elf_section_of_type(const struct wisp_elf *elf, uint32_t type)
{
    WISP_FOR_EACH (section, &elf->sections)
        if (section->type == type && has_contents(elf, section))
            return section;
    return NULL;
}

const struct wisp_elf_section *wisp_elf_debug_section(const struct wisp_elf *elf, const char *name)
{
    WISP_FOR_EACH (section, &elf->sections) {
        bool is_debug = wisp_starts_with(section->name, ".debug_") || wisp_starts_with(section->name, ".zdebug_");
        if (is_debug && strcmp(strchr(section->name, '_') + 1, name) == 0 && has_contents(elf, section))
            return section;
    }
    return NULL;
}

bool wisp_elf_is_code(const struct wisp_elf *elf, uint64_t address)
{
    WISP_FOR_EACH (section, &elf->sections)
        if ((section->flags & SHF_EXECINSTR) && address - section->address < section->size)
            return true;
    return false;
}

static bool is_code(const struct wisp_elf_segment *segment)
{
    return segment->type == PT_LOAD && (segment->flags & PF_X);
}

bool wisp_elf_code_address(const struct wisp_elf *elf, uint64_t offset, uint64_t *address)
{
    WISP_FOR_EACH (segment, &elf->segments) {
        if (is_code(segment) && offset - segment->offset < segment->file_size) {
            *address = segment->address + (offset - segment->offset);
            return true;
        }
    }
    return false;
}

bool wisp_elf_read_at(struct wisp_elf *elf, uint64_t address, void *bytes, size_t size)
{
    const struct wisp_elf_segment *segment = wisp_elf_segment_at(elf, address);
    return segment && wisp_file_read(&elf->file, segment->offset + (address - segment->address), bytes, size);
}

static uint8_t *decompress(const struct wisp_elf *elf, struct wisp_cursor stored, size_t limit, size_t *size)
{
    uint32_t method = wisp_take_u32(&stored);
    wisp_seek(&stored, elf->word_size);
    uint64_t full_size = wisp_take(&stored, elf->word_size);
    wisp_skip(&stored, elf->word_size); /* the alignment */
    if (stored.overrun || full_size > limit)
        return NULL;
    *size = (size_t)full_size;
    struct wisp_bytes compressed = wisp_take_bytes(&stored, wisp_cursor_left(&stored));
    if (method == WISP_ELFCOMPRESS_ZSTD)
        return wisp_unzstd(compressed, *size);
    return method == ELFCOMPRESS_ZLIB ? wisp_inflate(compressed, *size) : NULL;
}

uint8_t *wisp_elf_load_section(struct wisp_elf *elf, const struct wisp_elf_section *section, size_t limit, size_t *size)
{
    uint8_t *stored = wisp_file_load(&elf->file, section->offset, section->size, limit);
    *size = (size_t)section->size;
    if (!stored || !(section->flags & SHF_COMPRESSED))
        return stored;
    uint8_t *contents = decompress(elf, wisp_elf_cursor(elf, stored, *size), limit, size);
    free(stored);
    return contents;
}

bool wisp_elf_is_program(const struct wisp_elf *elf)
{
    /* Old linkers give every library an entry point. One that needs no other is a loader or a static PIE. */
    return elf->entry != 0 &&
           (elf->type == ET_EXEC || wisp_elf_segment_of_type(elf, PT_INTERP) || !elf->dynamic.needs_libraries);
}

/* They may lie in the code's segment. strip changes the ELF header, and sstrip the program headers too. */
static uint64_t headers_size(const struct wisp_elf *elf)
{
    return elf->word_size == sizeof(uint64_t) ? sizeof(Elf64_Ehdr) + elf->segments.count * sizeof(Elf64_Phdr)
                                              : sizeof(Elf32_Ehdr) + elf->segments.count * sizeof(Elf32_Phdr);
}

uint32_t wisp_elf_code_checksum(struct wisp_elf *elf)
{
    uint32_t crc = 0;
    uint64_t total = 0;
    WISP_FOR_EACH (segment, &elf->segments) {
        uint64_t skipped = segment->offset == 0 ? headers_size(elf) : 0;
        if (!is_code(segment) || segment->file_size <= skipped)
            continue;
        uint64_t size = WISP_MIN(segment->file_size - skipped, MAX_CHECKSUMMED_SIZE - total);
        if (!wisp_file_crc32(&elf->file, segment->offset + skipped, size, &crc))
            return 0;
        total += size;
    }
    return crc;
}
