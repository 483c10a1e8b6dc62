#include "import/perf_file.h"

#include <inttypes.h>

#include "base/system.h"

#define MAX_SECTION_SIZE (512 * WISP_MIB)

enum {
    MAGIC_SIZE = 8,
    PIPE_HEADER_SIZE = 16,
    OLDEST_HEADER_SIZE = 72,
    HEADER_SIZE = 104,
    ENTRY_SIZE_AT = 16,
    EVENTS_AT = 24,
    DATA_AT = 40,
    SECTION_SIZE = 16,
    SMALLEST_ATTRIBUTES = 64,
    LARGEST_ATTRIBUTES = 4096,
    EVENT_TYPE_NAME_SIZE = 64,
};

struct section {
    uint64_t offset, size;
};

static struct section take_section(struct wisp_cursor *cursor)
{
    struct section section = {.offset = wisp_take_u64(cursor)};
    section.size = wisp_take_u64(cursor);
    return section;
}

static bool holds(const struct wisp_perf_file *file, struct section section)
{
    return section.offset <= file->feed->size && section.size <= file->feed->size - section.offset;
}

/* Valid until the feed is next used. It has overrun if the file does not hold all of it. */
static struct wisp_cursor load(struct wisp_perf_file *file, struct section section)
{
    if (!holds(file, section) || section.size > MAX_SECTION_SIZE)
        return (struct wisp_cursor){.overrun = true};
    wisp_feed_seek(file->feed, section.offset);
    struct wisp_cursor all = wisp_cursor_over(wisp_feed_peek(file->feed, (size_t)section.size), file->big_endian);
    return wisp_take_cursor(&all, section.size);
}

static bool fail_cut(const struct wisp_perf_file *file, uint64_t size, struct wisp_error *error)
{
    wisp_finding_init(&error->finding, WISP_TRUNCATED_FILE, "%s ends at offset %" PRIu64 ", before its first sample",
                      file->feed->name, size);
    wisp_finding_set_consequence(&error->finding, "there are no samples to report");
    return false;
}

static bool read_event(struct wisp_perf_file *file, struct section place, uint64_t *id_bytes, struct wisp_error *error)
{
    struct wisp_cursor entry = load(file, place);
    struct wisp_cursor attributes = wisp_take_cursor(&entry, place.size - SECTION_SIZE);
    struct section ids = take_section(&entry);
    if (!wisp_stored_events_add(&file->events, attributes))
        return wisp_fail_memory(error);
    uint64_t ids_at = place.offset + place.size - SECTION_SIZE;
    if (ids.size > 0 && (!holds(file, ids) || ids.size > file->feed->size - *id_bytes))
        return wisp_feed_fail(file->feed, ids_at, "an event's ids lie outside the file", error);
    *id_bytes += ids.size;
    for (struct wisp_cursor cursor = load(file, ids); wisp_cursor_left(&cursor) >= sizeof(uint64_t);)
        if (!wisp_stored_events_add_id(&file->events, file->events.all.count - 1, wisp_take_u64(&cursor)))
            return wisp_feed_fail(file->feed, ids_at, "the events have more than 4 million ids", error);
    return true;
}

static bool read_events(struct wisp_perf_file *file, struct section events, uint64_t entry_size,
                        struct wisp_error *error)
{
    if (entry_size < SMALLEST_ATTRIBUTES + SECTION_SIZE || entry_size > LARGEST_ATTRIBUTES)
        return wisp_feed_fail(file->feed, ENTRY_SIZE_AT, "no event's attributes have that size", error);
    if (events.size == 0 || events.size % entry_size != 0 || events.size / entry_size > WISP_MAX_STORED_EVENTS)
        return wisp_feed_fail(file->feed, EVENTS_AT, "the table of events has an impossible size", error);
    if (!holds(file, events))
        return file->data_end > file->feed->size
                   ? fail_cut(file, file->feed->size, error)
                   : wisp_feed_fail(file->feed, EVENTS_AT, "the table of events lies outside the file", error);
    uint64_t id_bytes = 0;
    for (uint64_t at = 0; at < events.size; at += entry_size)
        if (!read_event(file, (struct section){events.offset + at, entry_size}, &id_bytes, error))
            return false;
    return true;
}

/* Before events had names of their own, a table gave them by configuration. */
static void read_event_types(struct wisp_perf_file *file, struct section types)
{
    const size_t size = sizeof(uint64_t) + EVENT_TYPE_NAME_SIZE;
    struct wisp_cursor cursor = load(file, types);
    for (size_t i = 0; i < WISP_MAX_STORED_EVENTS && wisp_cursor_left(&cursor) >= size; i++) {
        struct wisp_cursor entry = wisp_take_cursor(&cursor, size);
        uint64_t config = wisp_take_u64(&entry);
        wisp_stored_events_name(&file->events, PERF_TYPE_TRACEPOINT, config, wisp_take_string(&entry));
    }
}

/* The bitmap is of the writer's words. */
static bool has_feature(const uint8_t *bitmap, size_t word_size, bool big_endian, size_t feature)
{
    size_t bits = 8 * word_size;
    return wisp_load(bitmap + feature / bits * word_size, word_size, big_endian) >> feature % bits & 1;
}

static void read_feature(struct wisp_perf_file *file, unsigned feature, struct section place)
{
    if (!holds(file, place)) {
        file->is_cut = true;
    } else if (wisp_perf_file_wants_feature(feature)) {
        struct wisp_cursor cursor = load(file, place);
        if (feature == WISP_FEATURE_SIMPLEPERF_FIRST_MAPS)
            file->first_maps_offset = place.offset;
        if (cursor.overrun || (place.size > 0 && !wisp_perf_file_read_feature(file, feature, &cursor)))
            wisp_perf_file_note_damage(file, place.offset, "a description of the recording ends too early");
    }
}

static void read_features(struct wisp_perf_file *file, const uint8_t *bitmap)
{
    /* Every writer has some of the first features, and none of the next 32. */
    bool is_narrow = file->big_endian && wisp_load(bitmap + sizeof(uint32_t), sizeof(uint32_t), true) == 0;
    size_t word_size = is_narrow ? sizeof(uint32_t) : sizeof(uint64_t);
    struct section row = {file->data_end, SECTION_SIZE};
    for (unsigned feature = 0; feature < WISP_FEATURE_LIMIT; feature++) {
        if (!has_feature(bitmap, word_size, file->big_endian, feature))
            continue;
        file->has_more_files = file->has_more_files || feature == WISP_FEATURE_FOLDER;
        if (file->is_unfinished)
            continue;
        struct wisp_cursor cursor = load(file, row);
        struct section place = take_section(&cursor);
        if (cursor.overrun)
            file->is_cut = true;
        else
            read_feature(file, feature, place);
        row.offset += cursor.overrun ? 0 : SECTION_SIZE;
    }
}

static bool read_file_header(struct wisp_perf_file *file, size_t size, struct wisp_error *error)
{
    uint8_t bytes[HEADER_SIZE] = {0};
    struct wisp_bytes ahead = wisp_feed_peek(file->feed, size);
    if (ahead.size < size)
        return fail_cut(file, ahead.size, error);
    memcpy(bytes, ahead.data, size);
    struct wisp_cursor header = wisp_cursor_over((struct wisp_bytes){bytes, sizeof(bytes)}, file->big_endian);
    wisp_seek(&header, ENTRY_SIZE_AT);
    uint64_t entry_size = wisp_take_u64(&header);
    struct section events = take_section(&header);
    struct section data = take_section(&header);
    struct section types = take_section(&header);
    if (data.offset < size || data.offset > INT64_MAX || data.size > INT64_MAX)
        return wisp_feed_fail(file->feed, DATA_AT, "the header gives the data an impossible place", error);
    file->is_unfinished = data.size == 0;
    file->data_end = file->is_unfinished ? UINT64_MAX : data.offset + data.size;
    if (!read_events(file, events, entry_size, error))
        return false;
    read_features(file, bytes + OLDEST_HEADER_SIZE);
    read_event_types(file, types);
    wisp_feed_seek(file->feed, data.offset);
    return true;
}

bool wisp_perf_file_read_header(struct wisp_perf_file *file, struct wisp_error *error)
{
    struct wisp_bytes start = wisp_feed_peek(file->feed, PIPE_HEADER_SIZE);
    if (start.size < PIPE_HEADER_SIZE)
        return fail_cut(file, start.size, error);
    /* The oldest magic reads the same in both byte orders, but no header is 4 GiB long. */
    uint64_t size = wisp_load(start.data + MAGIC_SIZE, sizeof(size), false);
    file->big_endian = size > UINT32_MAX;
    size = wisp_load(start.data + MAGIC_SIZE, sizeof(size), file->big_endian);
    file->is_piped = size == PIPE_HEADER_SIZE;
    file->data_end = UINT64_MAX;
    if (file->is_piped)
        return wisp_feed_skip(file->feed, size);
    if (size < OLDEST_HEADER_SIZE || size > LARGEST_ATTRIBUTES)
        return wisp_feed_fail(file->feed, MAGIC_SIZE, "no header has that size", error);
    if (!file->feed->is_file) {
        file->spool = wisp_open_scratch_file(".");
        if (file->spool < 0 || !wisp_feed_spool(file->feed, file->spool))
            return wisp_fail_errno(error, "cannot write a temporary file; set TMPDIR to a place with room");
    }
    return read_file_header(file, (size_t)WISP_MIN(size, HEADER_SIZE), error);
}

void wisp_perf_file_note_damage(struct wisp_perf_file *file, uint64_t offset, const char *cause)
{
    if (file->damaged_parts++ == 0) {
        file->first_damage_offset = offset;
        file->first_damage = cause;
    }
}

void wisp_perf_file_free(struct wisp_perf_file *file)
{
    wisp_drop_fd(&file->spool);
    wisp_stored_events_free(&file->events);
    wisp_machine_free(&file->machine);
    wisp_buffer_free(&file->first_maps);
    wisp_buffer_free(&file->early_names);
}
