#include "recording/reader.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/system.h"
#include "base/text.h"
#include "recording/decode.h"

#define READ_SIZE (64 * WISP_KIB)
/* Ids that chunks may have defined which are missing without a trace. */
#define FIRST_GAP_ALLOWANCE 65536

struct chunk_header {
    uint32_t size, segment, sequence, checksum;
};

struct reader {
    int fd;
    const char *name;
    struct wisp_buffer window; /* read, and from `consumed` on not yet used */
    size_t consumed;
    uint64_t position; /* in the file, of the first unused byte */
    struct wisp_decoder decoder;

    bool in_segment, segment_is_damaged;
    struct chunk_header last;
    bool damaged;
    uint64_t first_damage;
    /* What was passed over since the last sound chunk. */
    uint64_t skipped_from;
    bool skipping, skipped_only_zeros;
};

static const uint8_t *unused_bytes(const struct reader *reader)
{
    return reader->window.data + reader->consumed;
}

static size_t unused_size(const struct reader *reader)
{
    return reader->window.size - reader->consumed;
}

static void consume(struct reader *reader, size_t size)
{
    reader->consumed += size;
    reader->position += size;
}

/* False at the end of the file, and after an error. */
static bool have(struct reader *reader, size_t size)
{
    struct wisp_buffer *window = &reader->window;
    if (unused_size(reader) < size && reader->consumed > 0) {
        memmove(window->data, unused_bytes(reader), unused_size(reader));
        window->size -= reader->consumed;
        reader->consumed = 0;
    }
    while (unused_size(reader) < size && !reader->decoder.stopped) {
        uint8_t *room = wisp_buffer_extend(window, READ_SIZE);
        ssize_t count = room ? read(reader->fd, room, READ_SIZE) : -1;
        if (room)
            window->size -= READ_SIZE - (size_t)WISP_MAX(count, 0);
        if (count == 0)
            return false;
        if (count < 0 && (!room || errno != EINTR))
            reader->decoder.stopped = !wisp_fail_errno(reader->decoder.error, "cannot read %s", reader->name);
    }
    return !reader->decoder.stopped;
}

/* Whether `size` bytes end in the checksum of those before. */
static bool ends_in_checksum(const uint8_t *bytes, size_t size)
{
    size_t covered = size - WISP_CHECKSUM_SIZE;
    return wisp_crc32(0, bytes, covered) == wisp_load(bytes + covered, WISP_CHECKSUM_SIZE, false);
}

static bool parse_chunk_header(const uint8_t *bytes, struct chunk_header *header)
{
    if (memcmp(bytes, WISP_CHUNK_SYNC, WISP_CHUNK_SYNC_SIZE) != 0 || !ends_in_checksum(bytes, WISP_CHUNK_HEADER_SIZE))
        return false;
    struct wisp_cursor cursor = wisp_cursor_over((struct wisp_bytes){bytes, WISP_CHUNK_HEADER_SIZE}, false);
    wisp_skip(&cursor, WISP_CHUNK_SYNC_SIZE);
    header->size = wisp_take_u32(&cursor);
    header->segment = wisp_take_u32(&cursor);
    header->sequence = wisp_take_u32(&cursor);
    header->checksum = wisp_take_u32(&cursor);
    return header->size <= WISP_MAX_CHUNK_SIZE;
}

static void note_damage(struct reader *reader, uint64_t position)
{
    if (!reader->damaged)
        reader->first_damage = position;
    reader->damaged = true;
    reader->segment_is_damaged = true;
}

static void skip(struct reader *reader, size_t size)
{
    if (!reader->skipping) {
        reader->skipping = reader->skipped_only_zeros = true;
        reader->skipped_from = reader->position;
    }
    const uint8_t *bytes = unused_bytes(reader);
    if (bytes[0] != 0 || memcmp(bytes, bytes + 1, size - 1) != 0)
        reader->skipped_only_zeros = false;
    reader->decoder.gap_allowance += size;
    consume(reader, size);
}

/* To the next byte that may start a chunk or a file. It leaves what is too short for either. */
static size_t distance_to_next_start(const struct reader *reader)
{
    const char *bytes = (const char *)unused_bytes(reader);
    size_t distance = 1;
    while (distance + WISP_CHUNK_HEADER_SIZE <= unused_size(reader) && bytes[distance] != WISP_CHUNK_SYNC[0] &&
           bytes[distance] != WISP_FILE_MAGIC[0])
        distance++;
    return distance;
}

static uint64_t oldest_reader_of(const uint8_t *file_header)
{
    return wisp_load(file_header + WISP_FILE_MAGIC_SIZE + sizeof(uint16_t), sizeof(uint16_t), false);
}

/* A file whose own header is damaged is still known by the first chunk's. */
static bool read_file_header(struct reader *reader)
{
    struct wisp_error *error = reader->decoder.error;
    struct chunk_header first;
    bool has_chunk = have(reader, WISP_FILE_HEADER_SIZE + WISP_CHUNK_HEADER_SIZE) &&
                     parse_chunk_header(unused_bytes(reader) + WISP_FILE_HEADER_SIZE, &first);
    if (reader->decoder.stopped)
        return false;
    const uint8_t *bytes = unused_bytes(reader);
    size_t size = unused_size(reader);
    if (!has_chunk && memcmp(bytes, WISP_FILE_MAGIC, WISP_MIN(size, WISP_FILE_MAGIC_SIZE)) != 0)
        return wisp_fail(error, "%s is not a wisprof recording; make one with: wisprof record -- COMMAND",
                         reader->name);
    if (size < WISP_FILE_HEADER_SIZE)
        return true;

    uint64_t oldest_reader = oldest_reader_of(bytes);
    if (!ends_in_checksum(bytes, WISP_FILE_HEADER_SIZE))
        note_damage(reader, 0);
    else if (oldest_reader > WISP_FORMAT_VERSION)
        return wisp_fail(error, "%s has format %" PRIu64 ", and this wisprof reads up to %d; use a newer wisprof",
                         reader->name, oldest_reader, WISP_FORMAT_VERSION);
    consume(reader, WISP_FILE_HEADER_SIZE);
    return true;
}

static void end_segment(struct reader *reader)
{
    struct wisp_decoder *decoder = &reader->decoder;
    /* What was lost may have withdrawn a join. */
    if (reader->segment_is_damaged)
        wisp_map_free(&decoder->segment.joins);
    if (reader->in_segment && !decoder->stopped)
        decoder->stopped = !decoder->callbacks->segment_end(decoder->callbacks->context, &decoder->segment);
    wisp_segment_free(&decoder->segment);
    reader->in_segment = reader->segment_is_damaged = false;
}

static void take_chunk(struct reader *reader, const struct chunk_header *header, struct wisp_bytes payload)
{
    if (reader->skipping)
        note_damage(reader, reader->skipped_from);
    reader->skipping = false;

    const struct chunk_header *last = &reader->last;
    bool same_segment = reader->in_segment && header->segment == last->segment && header->sequence >= last->sequence &&
                        !reader->decoder.saw_end;
    if (same_segment && header->sequence == last->sequence)
        return; /* the second copy */
    bool follows = same_segment ? header->sequence == last->sequence + 1 : header->sequence == 0;
    if (!same_segment)
        end_segment(reader);
    if (!follows)
        note_damage(reader, reader->position);

    reader->in_segment = true;
    reader->last = *header;
    reader->decoder.saw_unsound = reader->decoder.saw_end = false;
    wisp_decode_chunk(&reader->decoder, payload);
    if (reader->decoder.saw_unsound)
        note_damage(reader, reader->position);
}

/* The files of a rotation, put end to end, are one recording. */
static bool is_at_next_file(const struct reader *reader)
{
    const uint8_t *bytes = unused_bytes(reader);
    return reader->decoder.saw_end && memcmp(bytes, WISP_FILE_MAGIC, WISP_FILE_MAGIC_SIZE) == 0 &&
           ends_in_checksum(bytes, WISP_FILE_HEADER_SIZE) && oldest_reader_of(bytes) <= WISP_FORMAT_VERSION;
}

static void read_chunks(struct reader *reader)
{
    while (have(reader, WISP_CHUNK_HEADER_SIZE)) {
        struct chunk_header header;
        if (!parse_chunk_header(unused_bytes(reader), &header)) {
            if (is_at_next_file(reader))
                consume(reader, WISP_FILE_HEADER_SIZE);
            else
                skip(reader, distance_to_next_start(reader));
            continue;
        }
        size_t size = WISP_CHUNK_HEADER_SIZE + (size_t)header.size;
        if (!have(reader, size))
            return;
        struct wisp_bytes payload = {unused_bytes(reader) + WISP_CHUNK_HEADER_SIZE, header.size};
        if (wisp_crc32(0, payload.data, payload.size) != header.checksum) {
            skip(reader, size);
            continue;
        }
        take_chunk(reader, &header, payload);
        consume(reader, size);
    }
}

static void add_own_findings(struct reader *reader)
{
    struct wisp_overview *overview = reader->decoder.overview;
    struct wisp_finding finding;
    if (!reader->decoder.saw_end) {
        wisp_finding_init(&finding, WISP_TRUNCATED_FILE,
                          "%s breaks off after %s bytes: it was cut, its recorder was killed or could not write, "
                          "or it is still being written",
                          reader->name, wisp_format_count(reader->position + unused_size(reader)).text);
        wisp_findings_add(&overview->findings, &finding);
    }
    if (reader->damaged) {
        wisp_finding_init(&finding, WISP_DAMAGED_FILE, "%s is damaged, first at byte %s", reader->name,
                          wisp_format_count(reader->first_damage).text);
        if (reader->decoder.unsound_samples)
            wisp_finding_set_consequence(&finding, "the samples there are left out, and %s more that relied on it",
                                         wisp_format_count(reader->decoder.unsound_samples).text);
        wisp_findings_add(&overview->findings, &finding);
    }
}

bool wisp_read_recording(int fd, const char *name, const struct wisp_reader_callbacks *callbacks,
                         struct wisp_overview *overview, struct wisp_error *error)
{
    struct reader reader = {
        .fd = fd,
        .name = name,
        .decoder = {.overview = overview, .callbacks = callbacks, .error = error, .gap_allowance = FIRST_GAP_ALLOWANCE},
    };
    bool is_recording = read_file_header(&reader);
    if (is_recording) {
        read_chunks(&reader);
        /* A power cut can leave zeros where the last writes were to go: that is a cut, not damage. */
        if (reader.skipping && !reader.skipped_only_zeros)
            note_damage(&reader, reader.skipped_from);
        end_segment(&reader);
        add_own_findings(&reader);
    }
    wisp_buffer_free(&reader.window);
    return is_recording && !reader.decoder.stopped;
}

const char *wisp_overview_property(const struct wisp_overview *overview, const char *key)
{
    WISP_FOR_EACH (property, &overview->properties)
        if (strcmp(property->key, key) == 0)
            return property->value;
    return "";
}

void wisp_overview_free(struct wisp_overview *overview)
{
    WISP_FREE_VECTOR(&overview->properties);
    wisp_interner_free(&overview->storage);
}
