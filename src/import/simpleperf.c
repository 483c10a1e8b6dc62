#include "import/simpleperf.h"

#include <limits.h>

#include "base/text.h"

enum {
    WIRE_TYPE_BITS = 3,
    WIRE_VARINT = 0,
    WIRE_FIXED_64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED_32 = 5,

    FILE_PATH = 1,
    FILE_TYPE = 2,
    FILE_FIRST_ADDRESS = 3,
    FILE_SYMBOL = 4,
    FILE_ELF = 6,
    FILE_MODULE = 7,
    FIRST_PLACE = 1,
    SYMBOL_ADDRESS = 1,
    SYMBOL_SIZE = 2,
    SYMBOL_NAME = 3,

    KALLSYMS_LINE_SIZE = 1024
};

static enum wisp_listed_type type_of(uint64_t stored)
{
    return stored < WISP_LISTED_OTHER ? (enum wisp_listed_type)stored : WISP_LISTED_OTHER;
}

static bool read_file(struct wisp_catalog *catalog, struct wisp_cursor entry)
{
    struct wisp_listed_file *file = wisp_catalog_get(catalog, wisp_take_string(&entry));
    if (!file)
        return true;
    file->type = type_of(wisp_take_u32(&entry));
    file->first_address = wisp_take_u64(&entry);
    for (uint32_t left = wisp_take_u32(&entry); left > 0 && !entry.overrun; left--) {
        uint64_t start = wisp_take_u64(&entry);
        uint32_t size = wisp_take_u32(&entry);
        const char *name = wisp_take_string(&entry);
        wisp_catalog_add_symbol(catalog, file, start, size, (struct wisp_bytes){(const uint8_t *)name, strlen(name)});
    }
    wisp_listed_sort(file);
    if (wisp_cursor_left(&entry) >= sizeof(uint64_t) &&
        (file->type == WISP_LISTED_ELF || file->type == WISP_LISTED_MODULE))
        file->first_place = wisp_take_u64(&entry);
    return !entry.overrun;
}

struct field {
    uint64_t number, value;
    struct wisp_bytes bytes;
};

/* False at the message's end, and for damage, which counts as an overrun. */
static bool take_field(struct wisp_cursor *message, struct field *field)
{
    if (wisp_cursor_left(message) == 0)
        return false;
    uint64_t key = wisp_take_varint(message);
    *field = (struct field){.number = key >> WIRE_TYPE_BITS};
    switch (key & ((1U << WIRE_TYPE_BITS) - 1)) {
    case WIRE_VARINT:
        field->value = wisp_take_varint(message);
        break;
    case WIRE_BYTES:
        field->bytes = wisp_take_blob(message);
        break;
    case WIRE_FIXED_64:
        wisp_skip(message, sizeof(uint64_t));
        break;
    case WIRE_FIXED_32:
        wisp_skip(message, sizeof(uint32_t));
        break;
    default:
        message->overrun = true;
    }
    return !message->overrun;
}

/* A field that is left out is 0, or empty. */
static struct field field_of(struct wisp_bytes bytes, uint64_t number)
{
    struct wisp_cursor message = wisp_cursor_over(bytes, false);
    for (struct field field; take_field(&message, &field);)
        if (field.number == number)
            return field;
    return (struct field){0};
}

static bool read_file_2(struct wisp_catalog *catalog, struct wisp_cursor entry)
{
    struct wisp_bytes bytes = {entry.base, entry.size};
    struct wisp_bytes stored_path = field_of(bytes, FILE_PATH).bytes;
    char path[PATH_MAX] = "";
    if (stored_path.size > 0)
        memcpy(path, stored_path.data, WISP_MIN(stored_path.size, sizeof(path) - 1));
    struct wisp_listed_file *file = wisp_catalog_get(catalog, path);
    if (!file)
        return true;
    file->type = type_of(field_of(bytes, FILE_TYPE).value);
    file->first_address = field_of(bytes, FILE_FIRST_ADDRESS).value;
    for (struct field field; take_field(&entry, &field);) {
        if (field.number == FILE_SYMBOL)
            wisp_catalog_add_symbol(catalog, file, field_of(field.bytes, SYMBOL_ADDRESS).value,
                                    field_of(field.bytes, SYMBOL_SIZE).value, field_of(field.bytes, SYMBOL_NAME).bytes);
        else if (field.number == FILE_ELF || field.number == FILE_MODULE)
            file->first_place = field_of(field.bytes, FIRST_PLACE).value;
    }
    wisp_listed_sort(file);
    return !entry.overrun;
}

static bool read_entries(struct wisp_catalog *catalog, struct wisp_cursor *cursor,
                         bool (*read_entry)(struct wisp_catalog *catalog, struct wisp_cursor entry))
{
    while (wisp_cursor_left(cursor) > 0) {
        struct wisp_cursor entry = wisp_take_cursor(cursor, wisp_take_u32(cursor));
        if (cursor->overrun || !read_entry(catalog, entry))
            return false;
    }
    return true;
}

bool wisp_simpleperf_read_files(struct wisp_catalog *catalog, struct wisp_cursor *cursor)
{
    return read_entries(catalog, cursor, read_file);
}

bool wisp_simpleperf_read_files_2(struct wisp_catalog *catalog, struct wisp_cursor *cursor)
{
    return read_entries(catalog, cursor, read_file_2);
}

bool wisp_simpleperf_read_old_file(struct wisp_catalog *catalog, struct wisp_cursor *cursor)
{
    enum wisp_listed_type type = type_of(wisp_take_u64(cursor));
    uint64_t id = wisp_take_u64(cursor);
    uint64_t first_address = wisp_take_u64(cursor);
    const char *path = wisp_take_string(cursor);
    struct wisp_listed_file *file = cursor->overrun ? NULL : wisp_catalog_get(catalog, path);
    if (file) {
        file->type = type;
        file->first_address = first_address;
        catalog->out_of_memory = !wisp_map_put(&catalog->numbers_by_id, id, 0, file->number) || catalog->out_of_memory;
    }
    return !cursor->overrun;
}

bool wisp_simpleperf_read_old_symbol(struct wisp_catalog *catalog, struct wisp_cursor *cursor)
{
    uint64_t start = wisp_take_u64(cursor);
    uint64_t size = wisp_take_u64(cursor);
    uint32_t number = wisp_map_get(&catalog->numbers_by_id, wisp_take_u64(cursor), 0);
    const char *name = wisp_take_string(cursor);
    if (cursor->overrun || !number)
        return false;
    wisp_catalog_add_symbol(catalog, catalog->files.items[number - 1], start, size,
                            (struct wisp_bytes){(const uint8_t *)name, strlen(name)});
    return true;
}

/* A line reads "address type name", and after a tab "[module]". */
static void add_kallsyms_line(struct wisp_catalog *catalog, struct wisp_listed_file *kernel, const char *line)
{
    char *rest = NULL;
    uint64_t address = strtoull(line, &rest, 16);
    if (address == 0 || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ' || rest[3] == '$')
        return;
    const char *name = rest + 3;
    wisp_catalog_add_symbol(catalog, kernel, address, 0,
                            (struct wisp_bytes){(const uint8_t *)name, strcspn(name, "\t ")});
}

bool wisp_simpleperf_read_kallsyms(struct wisp_catalog *catalog, struct wisp_cursor *cursor)
{
    struct wisp_bytes text = wisp_take_bytes(cursor, wisp_take_u32(cursor));
    struct wisp_listed_file *kernel = wisp_catalog_get(catalog, WISP_PERF_KERNEL_PATH);
    if (!kernel)
        return true;
    kernel->type = WISP_LISTED_KERNEL;
    for (size_t at = 0; at < text.size;) {
        const uint8_t *end = memchr(text.data + at, '\n', text.size - at);
        size_t length = end ? (size_t)(end - text.data) - at : text.size - at;
        char line[KALLSYMS_LINE_SIZE];
        wisp_copy_trimmed(line, sizeof(line), (const char *)text.data + at, length);
        add_kallsyms_line(catalog, kernel, line);
        at += length + 1;
    }
    wisp_listed_sort(kernel);
    return !cursor->overrun;
}
