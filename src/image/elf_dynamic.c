/* Finds the tables that the dynamic segment names. They are there even in a file with no section headers. */
#include "image/elf.h"

#define MAX_DYNAMIC_SIZE (64 * WISP_KIB)
#define MAX_HASH_BUCKETS_SIZE (16 * WISP_MIB)

enum {
    MAX_HASH_CHAIN = 4096,
    HASH_WORD_SIZE = 4
};

struct tags {
    uint64_t values[DT_JMPREL + 1];
    uint64_t gnu_hash;
};

static uint64_t link_time_address(const struct wisp_elf *elf, uint64_t address)
{
    const struct wisp_elf_segment *first = wisp_elf_segment_of_type(elf, PT_LOAD);
    if (!elf->copied_from || !first || wisp_elf_segment_at(elf, address))
        return address;
    return address - elf->copied_from + (first->address - first->offset);
}

static struct wisp_elf_table table_at(const struct wisp_elf *elf, uint64_t address, uint64_t size)
{
    address = link_time_address(elf, address);
    const struct wisp_elf_segment *segment = address ? wisp_elf_segment_at(elf, address) : NULL;
    if (!segment)
        return (struct wisp_elf_table){0};
    struct wisp_elf_table table = {segment->offset + (address - segment->address), size};
    return wisp_file_holds(&elf->file, table.offset, table.size) ? table : (struct wisp_elf_table){0};
}

static uint32_t hash_word(struct wisp_elf *elf, uint64_t table_offset, uint64_t index)
{
    uint8_t bytes[HASH_WORD_SIZE] = {0};
    wisp_file_read(&elf->file, table_offset + index * HASH_WORD_SIZE, bytes, sizeof(bytes));
    return (uint32_t)wisp_load(bytes, sizeof(bytes), elf->big_endian);
}

/* A GNU hash table does not say how many symbols there are: the last one ends the chain that starts highest. */
static uint64_t count_by_gnu_hash(struct wisp_elf *elf, uint64_t table)
{
    enum {
        BUCKET_COUNT,
        FIRST_HASHED_SYMBOL,
        FILTER_WORDS,
        HEADER_WORDS = 4
    };
    uint64_t buckets_size = (uint64_t)hash_word(elf, table, BUCKET_COUNT) * HASH_WORD_SIZE;
    uint64_t first_hashed = hash_word(elf, table, FIRST_HASHED_SYMBOL);
    uint64_t filter_size = (uint64_t)hash_word(elf, table, FILTER_WORDS) * elf->word_size;
    uint64_t buckets_offset = table + (uint64_t)HEADER_WORDS * HASH_WORD_SIZE + filter_size;
    WISP_SCOPED_MEMORY uint8_t *buckets =
        wisp_file_load(&elf->file, buckets_offset, buckets_size, MAX_HASH_BUCKETS_SIZE);
    if (!buckets)
        return 0;

    uint64_t last = 0;
    for (size_t i = 0; i < buckets_size; i += HASH_WORD_SIZE) {
        uint64_t start = wisp_load(buckets + i, HASH_WORD_SIZE, elf->big_endian);
        last = WISP_MAX(last, start);
    }
    if (last < first_hashed)
        return first_hashed;
    for (int steps = 0; steps < MAX_HASH_CHAIN; steps++, last++)
        if (hash_word(elf, buckets_offset + buckets_size, last - first_hashed) & 1)
            break;
    return last + 1;
}

static struct wisp_elf_table find_symbols(struct wisp_elf *elf, const struct tags *tags)
{
    const struct wisp_elf_section *section = wisp_elf_section_of_type(elf, SHT_DYNSYM);
    if (section)
        return (struct wisp_elf_table){section->offset, section->size};

    struct wisp_elf_table hash = table_at(elf, tags->values[DT_HASH], HASH_WORD_SIZE);
    struct wisp_elf_table gnu_hash = table_at(elf, tags->gnu_hash, HASH_WORD_SIZE);
    uint64_t count = 0;
    if (hash.size)
        count = hash_word(elf, hash.offset, 1);
    else if (gnu_hash.size)
        count = count_by_gnu_hash(elf, gnu_hash.offset);
    size_t entry_size = elf->word_size == sizeof(uint64_t) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    return table_at(elf, tags->values[DT_SYMTAB], count * entry_size);
}

static bool read_tags(struct wisp_elf *elf, struct tags *tags)
{
    const struct wisp_elf_segment *segment = wisp_elf_segment_of_type(elf, PT_DYNAMIC);
    WISP_SCOPED_MEMORY uint8_t *bytes =
        segment ? wisp_file_load(&elf->file, segment->offset, segment->file_size, MAX_DYNAMIC_SIZE) : NULL;
    if (!bytes)
        return false;
    struct wisp_cursor entries = wisp_elf_cursor(elf, bytes, (size_t)segment->file_size);
    for (uint64_t tag = wisp_take(&entries, elf->word_size); tag != DT_NULL;
         tag = wisp_take(&entries, elf->word_size)) {
        uint64_t value = wisp_take(&entries, elf->word_size);
        if (tag < WISP_COUNT_OF(tags->values))
            tags->values[tag] = value;
        else if (tag == DT_GNU_HASH)
            tags->gnu_hash = value;
    }
    return true;
}

void wisp_elf_parse_dynamic(struct wisp_elf *elf)
{
    struct tags tags = {0};
    if (!read_tags(elf, &tags))
        return;
    const uint64_t *values = tags.values;
    struct wisp_elf_dynamic *dynamic = &elf->dynamic;
    dynamic->needs_libraries = values[DT_NEEDED] != 0;
    dynamic->has_addends = values[DT_RELA] != 0 || values[DT_PLTREL] == DT_RELA;
    dynamic->symbols = find_symbols(elf, &tags);
    dynamic->strings = table_at(elf, values[DT_STRTAB], values[DT_STRSZ]);
    dynamic->plt_relocations = table_at(elf, values[DT_JMPREL], values[DT_PLTRELSZ]);
    dynamic->relocations = dynamic->has_addends ? table_at(elf, values[DT_RELA], values[DT_RELASZ])
                                                : table_at(elf, values[DT_REL], values[DT_RELSZ]);
}
