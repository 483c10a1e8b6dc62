#include "unwind/cfi_table.h"

/* DW_EH_PE: how a pointer is stored. */
enum {
    FORMAT_MASK = 0x0f,
    FORMAT_WORD = 0x00,
    FORMAT_ULEB128 = 0x01,
    FORMAT_UDATA2 = 0x02,
    FORMAT_UDATA4 = 0x03,
    FORMAT_UDATA8 = 0x04,
    FORMAT_SLEB128 = 0x09,
    FORMAT_SDATA2 = 0x0a,
    FORMAT_SDATA4 = 0x0b,
    FORMAT_SDATA8 = 0x0c,
    BASE_MASK = 0x70,
    BASE_PC = 0x10,
    BASE_DATA = 0x30,
};

enum {
    SEARCH_PAIR_SIZE = 8,
    LONGEST_HEADER = 24,
    HEADER_VERSION = 1
};

#define LENGTH_OF_64_BIT_FORM 0xffffffffU
#define MAX_RECORD_SIZE WISP_MIB

/* A CIE or an FDE. */
struct record {
    struct wisp_cursor body; /* after the id */
    uint64_t body_address;
    uint64_t next_offset;
    bool is_common;
    uint64_t common_offset;
};

struct common {
    uint8_t pointer_encoding;
    bool has_augmentation_data;
};

static uint64_t take_encoded_number(const struct wisp_elf *elf, struct wisp_cursor *cursor, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case FORMAT_WORD:
        return wisp_take(cursor, elf->word_size);
    case FORMAT_ULEB128:
        return wisp_take_varint(cursor);
    case FORMAT_UDATA2:
        return wisp_take_u16(cursor);
    case FORMAT_UDATA4:
        return wisp_take_u32(cursor);
    case FORMAT_SLEB128:
        return (uint64_t)wisp_take_sleb128(cursor);
    case FORMAT_SDATA2:
        return (uint64_t)wisp_take_signed(cursor, sizeof(int16_t));
    case FORMAT_SDATA4:
        return (uint64_t)wisp_take_signed(cursor, sizeof(int32_t));
    case FORMAT_UDATA8:
    case FORMAT_SDATA8:
        return wisp_take_u64(cursor);
    default:
        cursor->overrun = true;
        return 0;
    }
}

static uint64_t to_address(const struct wisp_elf *elf, uint64_t value)
{
    return elf->word_size == sizeof(uint32_t) ? (uint32_t)value : value;
}

/* `address` is that of the cursor's first byte. */
static uint64_t take_pointer(const struct wisp_elf *elf, struct wisp_cursor *cursor, uint8_t encoding, uint64_t address)
{
    uint64_t base = (encoding & BASE_MASK) == BASE_PC ? address + cursor->offset : 0;
    if ((encoding & BASE_MASK) != BASE_PC && (encoding & BASE_MASK) != 0)
        cursor->overrun = true;
    return to_address(elf, base + take_encoded_number(elf, cursor, encoding));
}

static struct wisp_cursor cursor_in_file(const struct wisp_cfi_table *table, uint64_t offset, uint64_t size)
{
    return wisp_cursor_over(wisp_pages_get(table->pages, offset, size), table->elf->big_endian);
}

static struct wisp_cursor cursor_in_section(const struct wisp_cfi_table *table, uint64_t offset, uint64_t size)
{
    if (offset > table->size || size > table->size - offset)
        return (struct wisp_cursor){.overrun = true};
    if (table->loaded)
        return wisp_elf_cursor(table->elf, table->loaded + offset, (size_t)size);
    return cursor_in_file(table, table->file_offset + offset, size);
}

static uint64_t number_in_section(const struct wisp_cfi_table *table, uint64_t offset, size_t width)
{
    struct wisp_cursor cursor = cursor_in_section(table, offset, width);
    return wisp_take(&cursor, width);
}

/* False at the table's end, too. */
static bool read_record(const struct wisp_cfi_table *table, uint64_t offset, struct record *record)
{
    uint64_t length = number_in_section(table, offset, sizeof(uint32_t));
    offset += sizeof(uint32_t);
    size_t id_size = sizeof(uint32_t);
    if (length == LENGTH_OF_64_BIT_FORM) {
        length = number_in_section(table, offset, sizeof(uint64_t));
        offset += sizeof(uint64_t);
        id_size = table->is_eh_frame ? sizeof(uint32_t) : sizeof(uint64_t);
    }
    if (length > MAX_RECORD_SIZE)
        return false;

    record->body = cursor_in_section(table, offset, length);
    record->body_address = table->address + offset;
    record->next_offset = offset + length;
    uint64_t id = wisp_take(&record->body, id_size);
    record->is_common = table->is_eh_frame ? id == 0 : wisp_sign_extend(id, (unsigned)id_size * 8) == -1;
    record->common_offset = table->is_eh_frame ? offset - id : id;
    return !record->body.overrun;
}

static void parse_augmentation(const struct wisp_elf *elf, const char *letters, struct wisp_cursor data,
                               struct common *common, struct wisp_cfi_entry *entry)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            common->pointer_encoding = wisp_take_u8(&data);
        else if (*letters == 'L')
            wisp_skip(&data, 1);
        else if (*letters == 'P')
            take_encoded_number(elf, &data, wisp_take_u8(&data));
        else if (*letters == 'S')
            entry->is_signal_frame = true;
    }
}

static bool parse_common(const struct wisp_cfi_table *table, uint64_t offset, struct common *common,
                         struct wisp_cfi_entry *entry)
{
    enum {
        VERSION_WITH_SIZES = 4,
        MAX_AUGMENTATION_LENGTH = 16
    };
    struct record record;
    if (!read_record(table, offset, &record) || !record.is_common)
        return false;
    struct wisp_cursor *body = &record.body;
    uint8_t version = wisp_take_u8(body);
    struct wisp_cursor letters = *body;
    letters.size = WISP_MIN(letters.size, letters.offset + MAX_AUGMENTATION_LENGTH);
    const char *augmentation = wisp_take_string(&letters);
    wisp_seek(body, letters.offset);
    if (version >= VERSION_WITH_SIZES)
        wisp_skip(body, 2); /* of addresses and of segment selectors */
    entry->code_alignment = wisp_take_varint(body);
    entry->data_alignment = wisp_take_sleb128(body);
    entry->return_register = version == 1 ? wisp_take_u8(body) : wisp_take_varint(body);
    entry->is_signal_frame = strcmp(augmentation, "S") == 0;

    *common = (struct common){.pointer_encoding = FORMAT_WORD, .has_augmentation_data = augmentation[0] == 'z'};
    if (common->has_augmentation_data)
        parse_augmentation(table->elf, augmentation, wisp_take_cursor(body, wisp_take_varint(body)), common, entry);
    entry->common_program = wisp_take_cursor(body, wisp_cursor_left(body));
    return !body->overrun && !letters.overrun;
}

static bool parse_entry(const struct wisp_cfi_table *table, struct record *record, struct wisp_cfi_entry *entry)
{
    struct common common;
    if (record->is_common || !parse_common(table, record->common_offset, &common, entry))
        return false;
    struct wisp_cursor *body = &record->body;
    entry->start = take_pointer(table->elf, body, common.pointer_encoding, record->body_address);
    entry->size = take_encoded_number(table->elf, body, common.pointer_encoding);
    if (table->elf->machine == EM_ARM)
        entry->start &= wisp_arch_arm.code_mask;
    if (common.has_augmentation_data)
        wisp_take_blob(body);
    entry->program = wisp_take_cursor(body, wisp_cursor_left(body));
    return !body->overrun;
}

static void use_header(struct wisp_cfi_table *table, const struct wisp_elf_segment *header)
{
    struct wisp_cursor cursor = cursor_in_file(table, header->offset, WISP_MIN(header->file_size, LONGEST_HEADER));
    uint8_t version = wisp_take_u8(&cursor);
    uint8_t pointer_encoding = wisp_take_u8(&cursor);
    uint8_t count_encoding = wisp_take_u8(&cursor);
    uint8_t pair_encoding = wisp_take_u8(&cursor);
    uint64_t address = take_pointer(table->elf, &cursor, pointer_encoding, header->address);
    const struct wisp_elf_segment *segment = wisp_elf_segment_at(table->elf, address);
    if (version != HEADER_VERSION || cursor.overrun || !segment)
        return;
    if (table->size == 0) {
        table->address = address;
        table->file_offset = segment->offset + (address - segment->address);
        table->size = segment->file_size - (address - segment->address);
    }

    uint64_t count = take_encoded_number(table->elf, &cursor, count_encoding);
    if (cursor.overrun || pair_encoding != (BASE_DATA | FORMAT_SDATA4) || count > header->file_size / SEARCH_PAIR_SIZE)
        return;
    table->header_address = header->address;
    table->search_offset = header->offset + cursor.offset;
    table->search_count = count;
}

void wisp_cfi_open_eh_frame(struct wisp_cfi_table *table, struct wisp_elf *elf, struct wisp_pages *pages)
{
    *table = (struct wisp_cfi_table){.elf = elf, .is_eh_frame = true, .pages = pages};
    const struct wisp_elf_section *section = wisp_elf_section_named(elf, ".eh_frame");
    if (section) {
        table->file_offset = section->offset;
        table->address = section->address;
        table->size = section->size;
    }
    const struct wisp_elf_segment *header = wisp_elf_segment_of_type(elf, PT_GNU_EH_FRAME);
    if (header)
        use_header(table, header);
}

void wisp_cfi_open_debug_frame(struct wisp_cfi_table *table, struct wisp_elf *elf)
{
    *table = (struct wisp_cfi_table){.elf = elf};
}

void wisp_cfi_close(struct wisp_cfi_table *table)
{
    free(table->loaded);
    WISP_FREE_VECTOR(&table->starts);
}

static void load_debug_frame(struct wisp_cfi_table *table)
{
    const struct wisp_elf_section *section = wisp_elf_section_named(table->elf, ".debug_frame");
    size_t size = 0;
    table->loaded = section ? wisp_elf_load_section(table->elf, section, WISP_MAX_TABLE_SIZE, &size) : NULL;
    table->size = table->loaded ? size : 0;
}

static void build_index(struct wisp_cfi_table *table)
{
    table->indexed = true;
    if (!table->is_eh_frame)
        load_debug_frame(table);
    struct record record;
    for (uint64_t offset = 0; offset < WISP_MAX_TABLE_SIZE && read_record(table, offset, &record);
         offset = record.next_offset) {
        struct wisp_cfi_entry entry;
        /* The linker leaves the entries of functions that it dropped at address 0. */
        if (parse_entry(table, &record, &entry) && entry.start != 0 && entry.size != 0 &&
            !WISP_PUSH(&table->starts, (struct wisp_cfi_start){entry.start, offset}))
            break;
    }
    WISP_SORT(&table->starts, wisp_compare_keys);
}

/* One of the two addresses of a pair in the header's table. */
static uint64_t search_word(const struct wisp_cfi_table *table, uint64_t pair, unsigned which)
{
    uint64_t offset = table->search_offset + pair * SEARCH_PAIR_SIZE + which * sizeof(int32_t);
    struct wisp_cursor cursor = cursor_in_file(table, offset, sizeof(int32_t));
    return to_address(table->elf, table->header_address + (uint64_t)wisp_take_signed(&cursor, sizeof(int32_t)));
}

static bool search_header(const struct wisp_cfi_table *table, uint64_t address, uint64_t *offset)
{
    uint64_t low = 0;
    for (uint64_t high = table->search_count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        if (search_word(table, middle, 0) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    *offset = low ? search_word(table, low - 1, 1) - table->address : 0;
    return low > 0;
}

static bool search_index(struct wisp_cfi_table *table, uint64_t address, uint64_t *offset)
{
    if (!table->indexed)
        build_index(table);
    size_t count = WISP_COUNT_UP_TO(&table->starts, address);
    *offset = count ? table->starts.items[count - 1].offset : 0;
    return count > 0;
}

bool wisp_cfi_find(struct wisp_cfi_table *table, uint64_t address, struct wisp_cfi_entry *entry)
{
    if (!table->elf)
        return false;
    uint64_t offset = 0;
    struct record record;
    bool found = table->search_count ? search_header(table, address, &offset) : search_index(table, address, &offset);
    return found && read_record(table, offset, &record) && parse_entry(table, &record, entry) &&
           address - entry->start < entry->size;
}
