/* The features of a perf.data, and the records that stand for them in pipe mode. */
#include "base/text.h"
#include "import/perf_file.h"
#include "import/simpleperf.h"

enum {
    BUILD_ID_SIZE = 20,
    BUILD_ID_FIELD_SIZE = 24,
    MISC_BUILD_ID_SIZE = 1 << 15,
    SMALLEST_ATTRIBUTES = 64,
    UPDATE_OF_NAME = 2,
};

static void copy_bytes(char *text, size_t size, struct wisp_bytes bytes)
{
    const char *start = bytes.data ? (const char *)bytes.data : "";
    wisp_copy_trimmed(text, size, start, strnlen(start, bytes.size));
}

static void take_text(struct wisp_cursor *cursor, char *text, size_t size)
{
    copy_bytes(text, size, wisp_take_bytes(cursor, wisp_take_u32(cursor)));
}

/* Without a stated size, a short id is padded with zeros. */
static size_t size_of_build_id(const uint8_t *field, uint16_t misc)
{
    if (misc & MISC_BUILD_ID_SIZE)
        return WISP_MIN(field[BUILD_ID_SIZE], BUILD_ID_SIZE);
    size_t size = BUILD_ID_SIZE;
    while (size > 0 && wisp_load(field + size - sizeof(uint32_t), sizeof(uint32_t), false) == 0)
        size -= sizeof(uint32_t);
    return size;
}

static bool read_build_id(struct wisp_perf_file *file, uint16_t misc, struct wisp_cursor body)
{
    wisp_skip(&body, sizeof(uint32_t));
    struct wisp_bytes field = wisp_take_bytes(&body, BUILD_ID_FIELD_SIZE);
    const char *path = wisp_take_string(&body);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (body.overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return !body.overrun;
    /* The kernel goes by the path of its vmlinux, if perf found one. */
    if (mode == PERF_RECORD_MISC_KERNEL && !wisp_names_module(path) && (path[0] == '[' || strstr(path, "vmlinu")))
        path = WISP_PERF_KERNEL_PATH;
    struct wisp_listed_file *listed = wisp_catalog_get(&file->machine.catalog, path);
    if (listed) {
        listed->build_id.size = size_of_build_id(field.data, misc);
        memcpy(listed->build_id.bytes, field.data, BUILD_ID_SIZE);
    }
    return true;
}

static bool read_build_ids(struct wisp_perf_file *file, struct wisp_cursor *cursor)
{
    while (wisp_cursor_left(cursor) > 0) {
        struct wisp_perf_entry entry;
        size_t size = wisp_perf_take_header(cursor, &entry);
        if (size < WISP_PERF_HEADER_SIZE ||
            !read_build_id(file, entry.misc, wisp_take_cursor(cursor, size - WISP_PERF_HEADER_SIZE)))
            return false;
    }
    return true;
}

/* Keeps what follows "--", or else all. */
static void read_command(struct wisp_perf_file *file, struct wisp_cursor *cursor)
{
    bool is_target = false;
    uint32_t count = wisp_take_u32(cursor);
    *file->command = '\0';
    for (uint32_t i = 0; i < count && !cursor->overrun; i++) {
        char word[WISP_PERF_COMMAND_SIZE];
        take_text(cursor, word, sizeof(word));
        size_t length = strlen(file->command);
        if (i == 0 && strstr(wisp_base_name(word), "simpleperf"))
            file->is_simpleperf = true;
        if (!is_target && strcmp(word, "--") == 0 && i + 1 < count) {
            is_target = true;
            *file->command = '\0';
        } else if (length + 1 < sizeof(file->command)) {
            if (length > 0)
                file->command[length++] = ' ';
            wisp_copy_text(file->command + length, sizeof(file->command) - length, i ? word : wisp_base_name(word));
        }
    }
}

static void keep_event_name(struct wisp_perf_file *file, size_t index, const char *name)
{
    if (index < file->events.all.count && !file->events.all.items[index].source)
        wisp_copy_text(file->events.all.items[index].name, WISP_STORED_EVENT_NAME_SIZE, name);
}

static void read_event_names(struct wisp_perf_file *file, struct wisp_cursor *cursor)
{
    uint32_t count = wisp_take_u32(cursor);
    uint32_t attributes_size = wisp_take_u32(cursor);
    for (uint32_t i = 0; i < count && !cursor->overrun; i++) {
        char name[WISP_STORED_EVENT_NAME_SIZE];
        wisp_skip(cursor, attributes_size);
        uint64_t id_count = wisp_take_u32(cursor);
        take_text(cursor, name, sizeof(name));
        wisp_skip(cursor, id_count * sizeof(uint64_t));
        keep_event_name(file, i, name);
    }
}

/* Lines of "name,type,config". */
static void name_simpleperf_events(struct wisp_perf_file *file, const char *lines)
{
    for (size_t i = 0; *lines && i < WISP_MAX_STORED_EVENTS; i++) {
        char line[2 * WISP_STORED_EVENT_NAME_SIZE];
        size_t length = strcspn(lines, "\n");
        wisp_copy_trimmed(line, sizeof(line), lines, length);
        lines += length + (lines[length] != '\0');
        char *numbers = strchr(line, ',');
        if (!numbers)
            continue;
        *numbers++ = '\0';
        uint32_t type = (uint32_t)strtoul(numbers, &numbers, 10);
        if (*numbers == ',')
            wisp_stored_events_name(&file->events, type, strtoull(numbers + 1, NULL, 10), line);
    }
}

static void read_simpleperf_facts(struct wisp_perf_file *file, struct wisp_cursor *cursor)
{
    while (wisp_cursor_left(cursor) > 0) {
        const char *key = wisp_take_string(cursor);
        const char *value = *key ? wisp_take_string(cursor) : "";
        if (strcmp(key, "event_type_info") == 0)
            name_simpleperf_events(file, value);
        else if (strcmp(key, "app_package_name") == 0 && *value)
            wisp_copy_text(file->command, sizeof(file->command), value);
    }
}

static bool read_simpleperf_feature(struct wisp_perf_file *file, uint64_t feature, struct wisp_cursor *cursor)
{
    file->is_simpleperf = true;
    if (feature == WISP_FEATURE_SIMPLEPERF_FILES)
        return wisp_simpleperf_read_files(&file->machine.catalog, cursor);
    if (feature == WISP_FEATURE_SIMPLEPERF_FILES_2)
        return wisp_simpleperf_read_files_2(&file->machine.catalog, cursor);
    if (feature == WISP_FEATURE_SIMPLEPERF_FACTS)
        read_simpleperf_facts(file, cursor);
    else if (feature == WISP_FEATURE_SIMPLEPERF_FIRST_MAPS)
        wisp_put_bytes(&file->first_maps, cursor->base, cursor->size);
    return !cursor->overrun;
}

bool wisp_perf_file_wants_feature(uint64_t feature)
{
    return (feature >= WISP_FEATURE_BUILD_IDS && feature <= WISP_FEATURE_EVENT_NAMES) ||
           feature == WISP_FEATURE_SIMPLEPERF_FILES || feature == WISP_FEATURE_SIMPLEPERF_FACTS ||
           feature == WISP_FEATURE_SIMPLEPERF_FILES_2 || feature == WISP_FEATURE_SIMPLEPERF_FIRST_MAPS;
}

bool wisp_perf_file_read_feature(struct wisp_perf_file *file, uint64_t feature, struct wisp_cursor *cursor)
{
    struct wisp_foreign_machine *machine = &file->machine;
    if (feature >= WISP_FEATURE_SIMPLEPERF_FILES)
        return file->is_piped || read_simpleperf_feature(file, feature, cursor);
    switch (feature) {
    case WISP_FEATURE_BUILD_IDS:
        return read_build_ids(file, cursor);
    case WISP_FEATURE_HOST:
        take_text(cursor, machine->host, sizeof(machine->host));
        break;
    case WISP_FEATURE_RELEASE:
        take_text(cursor, machine->release, sizeof(machine->release));
        break;
    case WISP_FEATURE_ARCH:
        take_text(cursor, machine->arch, sizeof(machine->arch));
        break;
    case WISP_FEATURE_CPUS:
        file->cpu_count = wisp_take_u32(cursor);
        break;
    case WISP_FEATURE_COMMAND:
        read_command(file, cursor);
        break;
    case WISP_FEATURE_EVENT_NAMES:
        if (file->is_piped && file->events.all.count == 0) {
            file->early_names.size = 0;
            struct wisp_bytes rest = wisp_take_bytes(cursor, wisp_cursor_left(cursor));
            wisp_put_bytes(&file->early_names, rest.data, rest.size);
        } else {
            read_event_names(file, cursor);
        }
        break;
    default:
        break;
    }
    return !cursor->overrun;
}

static bool read_attributes(struct wisp_perf_file *file, struct wisp_cursor body)
{
    struct wisp_cursor start = body;
    wisp_skip(&start, sizeof(uint32_t));
    uint32_t size = wisp_take_u32(&start);
    struct wisp_cursor attributes = wisp_take_cursor(&body, WISP_MAX(size, SMALLEST_ATTRIBUTES));
    if (body.overrun || !wisp_stored_events_add(&file->events, attributes))
        return false;
    struct wisp_cursor names =
        wisp_cursor_over((struct wisp_bytes){file->early_names.data, file->early_names.size}, file->big_endian);
    read_event_names(file, &names);
    while (wisp_cursor_left(&body) >= sizeof(uint64_t))
        if (!wisp_stored_events_add_id(&file->events, file->events.all.count - 1, wisp_take_u64(&body)))
            return false;
    return true;
}

static bool read_event_update(struct wisp_perf_file *file, struct wisp_cursor body)
{
    uint64_t kind = wisp_take_u64(&body);
    const struct wisp_perf_stored_event *event = wisp_stored_event_with_id(&file->events, wisp_take_u64(&body));
    if (kind == UPDATE_OF_NAME && event)
        keep_event_name(file, (size_t)(event - file->events.all.items), wisp_take_string(&body));
    return !body.overrun;
}

static bool read_event_type(struct wisp_perf_file *file, struct wisp_cursor body)
{
    char name[WISP_STORED_EVENT_NAME_SIZE];
    uint64_t config = wisp_take_u64(&body);
    copy_bytes(name, sizeof(name), wisp_take_bytes(&body, wisp_cursor_left(&body)));
    wisp_stored_events_name(&file->events, PERF_TYPE_TRACEPOINT, config, name);
    return !body.overrun;
}

static bool read_event_ids(struct wisp_perf_file *file, struct wisp_cursor body)
{
    for (uint64_t left = wisp_take_u64(&body); left > 0; left--) {
        uint64_t index = wisp_take_u64(&body);
        uint64_t id = wisp_take_u64(&body);
        if (body.overrun || index > UINT32_MAX || !wisp_stored_events_add_id(&file->events, (size_t)index, id))
            return false;
    }
    return true;
}

bool wisp_perf_file_read_record(struct wisp_perf_file *file, const struct wisp_perf_entry *entry)
{
    struct wisp_cursor body = wisp_perf_body(entry, file->big_endian);
    struct wisp_catalog *catalog = &file->machine.catalog;
    switch (entry->type) {
    case WISP_PERF_ATTRIBUTES:
        return read_attributes(file, body);
    case WISP_PERF_EVENT_TYPE:
        return read_event_type(file, body);
    case WISP_PERF_BUILD_ID:
        return read_build_id(file, entry->misc, body);
    case WISP_PERF_EVENT_UPDATE:
        return read_event_update(file, body);
    case WISP_PERF_FEATURE: {
        uint64_t feature = wisp_take_u64(&body);
        return !file->is_piped || wisp_cursor_left(&body) == 0 || wisp_perf_file_read_feature(file, feature, &body);
    }
    case WISP_SIMPLEPERF_EVENT_IDS:
        return read_event_ids(file, body);
    case WISP_SIMPLEPERF_OLD_FILE:
        return catalog->is_settled || wisp_simpleperf_read_old_file(catalog, &body);
    case WISP_SIMPLEPERF_OLD_SYMBOL:
        return catalog->is_settled || wisp_simpleperf_read_old_symbol(catalog, &body);
    case WISP_SIMPLEPERF_KALLSYMS:
        /* From the first kernel frame on, the writer's thread reads those symbols. */
        return file->machine.kernel || wisp_simpleperf_read_kallsyms(catalog, &body);
    default:
        return true;
    }
}
