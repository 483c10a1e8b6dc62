#include "image/zip.h"

#define MAX_DIRECTORY_SIZE (64 * WISP_MIB)
#define MAX_MEMBER_SIZE (1024 * WISP_MIB)

enum {
    END_SIGNATURE = 0x06054b50,
    END_SIZE = 22,
    END_DIRECTORY_SIZE_AT = 12,
    MAX_COMMENT_SIZE = 65535,

    ENTRY_SIGNATURE = 0x02014b50,
    ENTRY_VERSIONS_AND_FLAGS = 6,
    ENTRY_TIME_CRC_AND_PACKED_SIZE = 12,
    ENTRY_DISK_AND_ATTRIBUTES = 8,
    METHOD_STORED = 0,

    LOCAL_SIGNATURE = 0x04034b50,
    LOCAL_SIZE = 30,
    LOCAL_LENGTHS_AT = 26,
};

struct entry {
    struct wisp_bytes name;
    uint32_t header_offset, size;
    bool is_stored;
};

/* The end record comes last, but for a comment. NULL if there is none. */
static uint8_t *load_directory(struct wisp_file *archive, size_t *size)
{
    size_t tail_size = (size_t)WISP_MIN(archive->size, END_SIZE + MAX_COMMENT_SIZE);
    WISP_SCOPED_MEMORY uint8_t *tail = wisp_file_load(archive, archive->size - tail_size, tail_size, tail_size);
    for (size_t end = tail_size; tail && end >= END_SIZE; end--) {
        struct wisp_cursor cursor = wisp_cursor_over((struct wisp_bytes){tail + end - END_SIZE, END_SIZE}, false);
        if (wisp_take_u32(&cursor) != END_SIGNATURE)
            continue;
        wisp_seek(&cursor, END_DIRECTORY_SIZE_AT);
        *size = wisp_take_u32(&cursor);
        uint32_t offset = wisp_take_u32(&cursor);
        if (wisp_take_u16(&cursor) == tail_size - end)
            return wisp_file_load(archive, offset, *size, MAX_DIRECTORY_SIZE);
    }
    return NULL;
}

static bool take_entry(struct wisp_cursor *cursor, struct entry *entry)
{
    if (wisp_take_u32(cursor) != ENTRY_SIGNATURE)
        return false;
    wisp_skip(cursor, ENTRY_VERSIONS_AND_FLAGS);
    entry->is_stored = wisp_take_u16(cursor) == METHOD_STORED;
    wisp_skip(cursor, ENTRY_TIME_CRC_AND_PACKED_SIZE);
    entry->size = wisp_take_u32(cursor);
    size_t name_size = wisp_take_u16(cursor);
    size_t extra_size = wisp_take_u16(cursor);
    size_t comment_size = wisp_take_u16(cursor);
    wisp_skip(cursor, ENTRY_DISK_AND_ATTRIBUTES);
    entry->header_offset = wisp_take_u32(cursor);
    entry->name = wisp_take_bytes(cursor, name_size);
    wisp_skip(cursor, extra_size + comment_size);
    return !cursor->overrun;
}

/* Only the member's own header tells of the padding that aligns it to a page. */
static bool describe(struct wisp_file *archive, const struct entry *entry, struct wisp_zip_member *member)
{
    uint8_t header[LOCAL_SIZE];
    if (!entry->is_stored || entry->name.size == 0 || entry->name.size >= sizeof(member->name) ||
        !wisp_file_read(archive, entry->header_offset, header, sizeof(header)))
        return false;
    struct wisp_cursor cursor = wisp_cursor_over((struct wisp_bytes){header, sizeof(header)}, false);
    uint32_t signature = wisp_take_u32(&cursor);
    wisp_seek(&cursor, LOCAL_LENGTHS_AT);
    member->offset = (uint64_t)entry->header_offset + LOCAL_SIZE + wisp_take_u16(&cursor);
    member->offset += wisp_take_u16(&cursor);
    member->size = entry->size;
    memcpy(member->name, entry->name.data, entry->name.size);
    member->name[entry->name.size] = '\0';
    return signature == LOCAL_SIGNATURE && wisp_file_holds(archive, member->offset, member->size);
}

bool wisp_zip_member_named(struct wisp_file *archive, const char *name, struct wisp_zip_member *member)
{
    size_t size = 0;
    WISP_SCOPED_MEMORY uint8_t *directory = load_directory(archive, &size);
    struct wisp_cursor cursor = wisp_cursor_over((struct wisp_bytes){directory, size}, false);
    for (struct entry entry; take_entry(&cursor, &entry);)
        if (entry.name.data && entry.name.size == strlen(name) && memcmp(entry.name.data, name, entry.name.size) == 0)
            return describe(archive, &entry, member);
    return false;
}

bool wisp_zip_member_at(struct wisp_file *archive, uint64_t offset, struct wisp_zip_member *member)
{
    size_t size = 0;
    WISP_SCOPED_MEMORY uint8_t *directory = load_directory(archive, &size);
    struct wisp_cursor cursor = wisp_cursor_over((struct wisp_bytes){directory, size}, false);
    struct entry nearest = {0};
    for (struct entry entry; take_entry(&cursor, &entry);)
        if (entry.header_offset <= offset && entry.header_offset >= nearest.header_offset)
            nearest = entry;
    return describe(archive, &nearest, member) && offset - member->offset < member->size;
}

bool wisp_zip_open_elf(struct wisp_file *archive, const struct wisp_zip_member *member, struct wisp_elf *elf)
{
    *elf = WISP_NO_ELF;
    uint8_t *bytes = wisp_file_load(archive, member->offset, member->size, MAX_MEMBER_SIZE);
    if (!bytes)
        return false;
    wisp_file_from_memory(&elf->file, bytes, (size_t)member->size);
    if (wisp_elf_parse(elf))
        return true;
    wisp_elf_close(elf);
    return false;
}

void wisp_zip_narrow(struct wisp_file *archive, const struct wisp_zip_member *member)
{
    archive->start = member->offset;
    archive->size = member->size;
}

bool wisp_zip_open_file(struct wisp_file *file, const char *path)
{
    const char *separator = strstr(path, WISP_APK_ENDING WISP_ZIP_SEPARATOR);
    if (!separator)
        return wisp_file_open(file, path);
    separator += strlen(WISP_APK_ENDING);
    WISP_SCOPED_MEMORY char *archive = strndup(path, (size_t)(separator - path));
    struct wisp_zip_member member;
    if (!archive || !wisp_file_open(file, archive))
        return false;
    if (!wisp_zip_member_named(file, separator + strlen(WISP_ZIP_SEPARATOR), &member)) {
        wisp_file_close(file);
        return false;
    }
    wisp_zip_narrow(file, &member);
    return true;
}
