#include "import/perf.h"

#include <fcntl.h>
#include <inttypes.h>

#include "import/perf_findings.h"
#include "import/perf_order.h"
#include "import/perf_stream.h"

enum {
    MAGIC_SIZE = 8,
    CHAIN_TIME_AT = 24,
    MAX_PARTS = 4096,
    RECORDS_PER_TURN = 32
};

/* The main file, or one CPU's beside it. */
struct part {
    struct wisp_feed own_feed;
    char name[PATH_MAX];
    struct wisp_perf_stream stream;
    uint64_t time; /* of its latest record that had one */
    bool has_ended;
};

struct importer {
    struct wisp_perf_file file;
    struct wisp_perf_replay replay;
    struct wisp_perf_order order;
    struct wisp_perf_oddities oddities;
    WISP_VECTOR(struct part *) parts;
};

bool wisp_is_perf_data(struct wisp_bytes start)
{
    static const char *const magics[] = {"PERFILE2", "2ELIFREP", "PERFFILE", "ELIFFREP"};
    for (size_t i = 0; i < WISP_COUNT_OF(magics) && start.size >= MAGIC_SIZE; i++)
        if (memcmp(start.data, magics[i], MAGIC_SIZE) == 0)
            return true;
    return false;
}

/* What the tool made up has the time 0, and goes first. Old kernels time only samples; others follow the last. */
static uint64_t time_of(struct importer *importer, struct part *part, const struct wisp_perf_entry *entry)
{
    const struct wisp_perf_stored_event *event = wisp_stored_event_of(&importer->file.events, entry);
    uint64_t time = 0;
    if (entry->type == WISP_SIMPLEPERF_CHAIN) {
        struct wisp_cursor cursor = wisp_cursor_over(entry->bytes, importer->file.big_endian);
        wisp_seek(&cursor, CHAIN_TIME_AT);
        time = wisp_take_u64(&cursor);
    } else if (!event || (entry->type != PERF_RECORD_SAMPLE && !event->layout.sample_id_all)) {
        time = part->time;
    } else {
        time = wisp_perf_record_time(&event->layout, entry->bytes);
    }
    time = time == UINT64_MAX ? 0 : time;
    part->time = time ? time : part->time;
    return time;
}

/* Whether the file is from this machine must be known before its first sample is replayed. */
static void look_at_mapping(struct importer *importer, const struct wisp_perf_entry *entry)
{
    const struct wisp_perf_stored_event *event = wisp_stored_event_of(&importer->file.events, entry);
    if (event && wisp_replay_decode(&importer->replay, event, entry))
        wisp_machine_compare_file(&importer->file.machine, &importer->replay.record.event.map);
}

static bool is_replayed(const struct wisp_perf_entry *entry)
{
    switch (entry->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return !(entry->misc & PERF_RECORD_MISC_MMAP_DATA);
    case PERF_RECORD_SAMPLE:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_THROTTLE:
    case WISP_PERF_KSYMBOL:
    case WISP_SIMPLEPERF_CHAIN:
        return true;
    default:
        return false;
    }
}

static void count_oddity(struct importer *importer, uint32_t type)
{
    struct wisp_perf_oddities *oddities = &importer->oddities;
    bool is_known = (type > 0 && type <= WISP_PERF_LAST_KERNEL_TYPE) ||
                    (type >= WISP_PERF_ATTRIBUTES && type <= WISP_PERF_LAST_TOOL_TYPE) ||
                    (type > WISP_SIMPLEPERF_TYPES && type <= WISP_SIMPLEPERF_LAST_TYPE);
    if (!is_known && oddities->unknown_records++ == 0)
        oddities->unknown_type = type;
    oddities->traces += type == WISP_PERF_HARDWARE_TRACE;
    oddities->stat_counts += type == WISP_PERF_STAT;
    oddities->late_symbols += type == WISP_SIMPLEPERF_OLD_SYMBOL && importer->file.machine.catalog.is_settled;
}

static void take_entry(struct importer *importer, struct part *part, const struct wisp_perf_entry *entry)
{
    importer->replay.has_lost_records = importer->replay.has_lost_records || entry->type == PERF_RECORD_LOST;
    if (is_replayed(entry)) {
        if (entry->type == PERF_RECORD_MMAP2)
            look_at_mapping(importer, entry);
        wisp_perf_order_add(&importer->order, entry, time_of(importer, part, entry));
    } else if (entry->type == WISP_PERF_ROUND) {
        if (importer->parts.count == 1)
            wisp_perf_order_end_round(&importer->order);
    } else if (entry->type == WISP_PERF_DEFERRED_CHAIN ? wisp_replay_keep_chain(&importer->replay, entry)
                                                       : wisp_perf_file_read_record(&importer->file, entry)) {
        count_oddity(importer, entry->type);
    } else {
        wisp_perf_file_note_damage(&importer->file, entry->offset, "a record ends before its last field");
    }
}

static void take_first_maps(struct importer *importer)
{
    const struct wisp_perf_file *file = &importer->file;
    struct wisp_cursor all =
        wisp_cursor_over((struct wisp_bytes){file->first_maps.data, file->first_maps.size}, file->big_endian);
    while (wisp_cursor_left(&all) > 0) {
        struct wisp_perf_entry entry = {.offset = file->first_maps_offset + all.offset, .fd = -1};
        struct wisp_cursor header = all;
        size_t size = wisp_perf_take_header(&header, &entry);
        entry.bytes = wisp_take_bytes(&all, size);
        if (entry.bytes.size < WISP_PERF_HEADER_SIZE) {
            wisp_perf_file_note_damage(&importer->file, entry.offset, "a record has an impossible size");
            return;
        }
        if (is_replayed(&entry))
            wisp_perf_order_add(&importer->order, &entry, 0);
    }
}

static struct part *add_part(struct importer *importer)
{
    struct part *part = calloc(1, sizeof(*part));
    if (!part || !WISP_PUSH(&importer->parts, part)) {
        free(part);
        return NULL;
    }
    part->own_feed.fd = -1;
    part->stream =
        (struct wisp_perf_stream){.feed = &part->own_feed, .end = UINT64_MAX, .big_endian = importer->file.big_endian};
    return part;
}

static bool open_parts(struct importer *importer, int folder, struct wisp_error *error)
{
    const struct wisp_perf_file *file = &importer->file;
    struct part *part = add_part(importer);
    if (!part)
        return wisp_fail_memory(error);
    part->stream.feed = file->feed;
    part->stream.end = file->data_end;
    part->stream.is_unfinished = file->is_unfinished;
    if (file->has_more_files && folder < 0)
        return wisp_fail(error, "%s has its samples in the files beside it; name their folder", file->feed->name);
    for (unsigned number = 0; folder >= 0 && number < MAX_PARTS; number++) {
        char name[sizeof("data.4294967295")];
        snprintf(name, sizeof(name), "data.%u", number);
        WISP_SCOPED_FD fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return errno == ENOENT || wisp_fail_errno(error, "cannot open %s/%s", file->feed->name, name);
        part = add_part(importer);
        if (!part)
            return wisp_fail_memory(error);
        snprintf(part->name, sizeof(part->name), "%s/%s", file->feed->name, name);
        part->own_feed = wisp_feed_over(wisp_take_fd(&fd), part->name);
    }
    return true;
}

static bool has_failed(const struct importer *importer)
{
    const struct wisp_perf_replay *replay = &importer->replay;
    return importer->order.failure || replay->out_of_memory ||
           (replay->recorder && wisp_recorder_has_failed(replay->recorder));
}

static bool read_some(struct importer *importer, struct part *part, struct wisp_error *error)
{
    for (int i = 0; i < RECORDS_PER_TURN && !part->has_ended; i++) {
        struct wisp_perf_entry entry;
        enum wisp_perf_step step = wisp_perf_stream_next(&part->stream, &entry, error);
        if (step == WISP_PERF_FAILED)
            return false;
        part->has_ended = step == WISP_PERF_END;
        if (!part->has_ended)
            take_entry(importer, part, &entry);
    }
    if (part->stream.is_cut) {
        importer->oddities.cut_name = part->stream.feed->name;
        importer->oddities.cut_at = part->stream.offset;
    }
    errno = part->stream.feed->failure;
    return !errno || wisp_fail_errno(error, "cannot read %s", part->stream.feed->name);
}

/* Always reads on in the part that is furthest behind. */
static bool read_parts(struct importer *importer, struct wisp_error *error)
{
    while (!has_failed(importer)) {
        struct part *behind = NULL;
        WISP_FOR_EACH (part, &importer->parts)
            if (!(*part)->has_ended && (!behind || (*part)->time < behind->time))
                behind = *part;
        if (!behind)
            break;
        if (importer->parts.count > 1 && behind->time)
            wisp_perf_order_release(&importer->order, behind->time - 1);
        if (!read_some(importer, behind, error))
            return false;
    }
    return true;
}

static bool replay_all(struct importer *importer, struct wisp_error *error)
{
    struct wisp_perf_replay *replay = &importer->replay;
    take_first_maps(importer);
    if (!read_parts(importer, error))
        return false;
    wisp_perf_order_release(&importer->order, UINT64_MAX);
    errno = importer->order.failure;
    if (errno)
        return wisp_fail_errno(error, "cannot read %s", importer->file.feed->name);
    const struct wisp_foreign_machine *machine = &importer->file.machine;
    if (!wisp_replay_start(replay) || machine->out_of_memory || machine->catalog.out_of_memory ||
        importer->file.first_maps.failed)
        return wisp_fail_memory(error);
    if (importer->file.events.all.count == 0 && !importer->oddities.cut_name) {
        importer->oddities.cut_name = importer->file.feed->name;
        importer->oddities.cut_at = importer->file.feed->offset;
    }

    char start[sizeof("18446744073709551615")];
    snprintf(start, sizeof(start), "%" PRIu64, replay->first_time);
    wisp_recorder_property(replay->recorder, WISP_PROPERTY_CLOCK, "kernel");
    wisp_recorder_property(replay->recorder, WISP_PROPERTY_START_MONOTONIC, start);
    wisp_recorder_progress(replay->recorder, &(struct wisp_progress){.time = wisp_recorder_time(replay->recorder)});
    wisp_perf_explain(replay, &importer->oddities);
    return true;
}

static void free_importer(struct importer *importer)
{
    WISP_FOR_EACH (part, &importer->parts) {
        wisp_perf_stream_free(&(*part)->stream);
        wisp_feed_free(&(*part)->own_feed);
        wisp_drop_fd(&(*part)->own_feed.fd);
        free(*part);
    }
    WISP_FREE_VECTOR(&importer->parts);
    wisp_perf_order_free(&importer->order);
    wisp_replay_free(&importer->replay);
    wisp_perf_file_free(&importer->file);
    free(importer);
}

bool wisp_import_perf(struct wisp_feed *feed, int folder, const struct wisp_places *places, struct wisp_writer *writer,
                      struct wisp_error *error)
{
    struct importer *importer = calloc(1, sizeof(*importer));
    if (!importer)
        return wisp_fail_memory(error);
    importer->file.feed = feed;
    importer->file.spool = -1;
    importer->file.machine.places = places;
    importer->file.machine.recorded_at = feed->modified_at;
    importer->replay.file = &importer->file;
    importer->replay.writer = writer;
    importer->order.deliver = wisp_replay_deliver;
    importer->order.context = &importer->replay;

    bool is_imported = wisp_perf_file_read_header(&importer->file, error) && open_parts(importer, folder, error) &&
                       replay_all(importer, error);
    errno = importer->replay.recorder ? wisp_recorder_finish(importer->replay.recorder) : 0;
    if (errno && is_imported)
        is_imported = wisp_fail_errno(error, "cannot convert %s", feed->name);
    free_importer(importer);
    return is_imported;
}
