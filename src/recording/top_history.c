#include "recording/top_history.h"

#include "base/cursor.h"
#include "base/hash.h"
#include "base/system.h"
#include "recording/format.h"

/* Of each of the two buffers. The newer one becomes the older at the first new segment after it is half full. */
#define MOST_BYTES (sizeof(void *) == 4 ? WISP_MIB : 4 * WISP_MIB)

enum header_field {
    SIZE = 1,
    SEGMENT,
    SEQUENCE
};

static uint32_t header_field(const struct wisp_buffer *chunk, enum header_field field)
{
    return (uint32_t)wisp_load(chunk->data + field * sizeof(uint32_t), sizeof(uint32_t), false);
}

static bool read_more(int fd, struct wisp_buffer *piece, size_t size)
{
    void *room = wisp_buffer_extend(piece, size);
    return room && wisp_read_fully(fd, room, size) == (ssize_t)size;
}

bool wisp_read_piece(int fd, bool is_first, struct wisp_buffer *piece)
{
    piece->size = 0;
    if (is_first)
        return read_more(fd, piece, WISP_FILE_HEADER_SIZE);
    return read_more(fd, piece, WISP_CHUNK_HEADER_SIZE) && read_more(fd, piece, header_field(piece, SIZE));
}

void wisp_history_add(struct wisp_history *history, const struct wisp_buffer *piece)
{
    if (history->file_header.size == 0) {
        wisp_put_bytes(&history->file_header, piece->data, piece->size);
        return;
    }
    uint32_t segment = header_field(piece, SEGMENT);
    if (segment != history->segment && (history->lacks_end || history->newer.size > MOST_BYTES / 2)) {
        struct wisp_buffer emptied = history->older;
        history->lacks_start = emptied.size > 0;
        history->lacks_end = false;
        history->older = history->newer;
        history->newer = emptied;
        history->newer.size = 0;
    }
    history->lacks_end = history->lacks_end || history->newer.size + piece->size > MOST_BYTES;
    history->segment = segment;
    if (history->lacks_end)
        return;
    wisp_put_bytes(&history->newer, piece->data, piece->size);
    history->sequence = header_field(piece, SEQUENCE);
}

static void put_end(struct wisp_buffer *chunk, const struct wisp_history *history)
{
    static const uint8_t payload[] = {WISP_BLOCK_END, 0, 1, 0}; /* its kind, first id and size, and one empty entry */
    const uint32_t fields[] = {sizeof(payload), history->segment, history->sequence + 1,
                               wisp_crc32(0, payload, sizeof(payload))};
    wisp_put_bytes(chunk, WISP_CHUNK_SYNC, WISP_CHUNK_SYNC_SIZE);
    for (size_t i = 0; i < WISP_COUNT_OF(fields); i++)
        wisp_put_fixed(chunk, fields[i], sizeof(*fields));
    wisp_put_fixed(chunk, wisp_crc32(0, chunk->data, chunk->size), WISP_CHECKSUM_SIZE);
    wisp_put_bytes(chunk, payload, sizeof(payload));
}

bool wisp_history_save(const struct wisp_history *history, int fd)
{
    struct wisp_buffer end = {0};
    put_end(&end, history);
    const struct wisp_buffer *parts[] = {&history->file_header, &history->older, &history->newer, &end};
    bool is_written = true;
    for (size_t i = 0; is_written && i < WISP_COUNT_OF(parts); i++) {
        errno = ENOMEM;
        is_written = !parts[i]->failed && wisp_write_fully(fd, parts[i]->data, parts[i]->size);
    }
    wisp_buffer_free(&end);
    return is_written;
}

void wisp_history_free(struct wisp_history *history)
{
    wisp_buffer_free(&history->file_header);
    wisp_buffer_free(&history->older);
    wisp_buffer_free(&history->newer);
}
