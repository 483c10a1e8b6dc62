#include "import/perf_stream.h"

#include <inttypes.h>

#define UNPACK_SIZE (128 * WISP_KIB)
#define MAX_RECORD_SIZE (64 * WISP_MIB)

enum {
    /* simpleperf's record of this type is longer, since it holds its data itself. */
    LONGEST_TRACING_HEADER = 16
};

static enum wisp_perf_step fail(const struct wisp_perf_stream *stream, const char *cause, struct wisp_error *error)
{
    wisp_fail(error,
              "%s is damaged at offset %" PRIu64 ": %s; head -c %" PRIu64 " makes a file with the samples before",
              stream->feed->name, stream->offset, cause, stream->offset);
    return WISP_PERF_FAILED;
}

static enum wisp_perf_step run_out_of_memory(struct wisp_error *error)
{
    wisp_fail_memory(error);
    return WISP_PERF_FAILED;
}

static enum wisp_perf_step end(struct wisp_perf_stream *stream, bool is_cut)
{
    stream->is_cut = is_cut || stream->is_unfinished || wisp_window_bytes(&stream->unpacked).size > 0;
    return WISP_PERF_END;
}

static size_t stated_size(const struct wisp_perf_stream *stream, struct wisp_bytes bytes, struct wisp_perf_entry *entry)
{
    struct wisp_cursor cursor = wisp_cursor_over(bytes, stream->big_endian);
    return wisp_perf_take_header(&cursor, entry);
}

static const char *trouble_with(size_t size)
{
    if (size < WISP_PERF_HEADER_SIZE)
        return "a record is smaller than its header";
    return size > MAX_RECORD_SIZE ? "a record is larger than 64 MiB" : NULL;
}

static uint64_t size_of_appendix(const struct wisp_perf_stream *stream, const struct wisp_perf_entry *entry)
{
    struct wisp_cursor body = wisp_perf_body(entry, stream->big_endian);
    if (entry->type == WISP_PERF_HARDWARE_TRACE)
        return wisp_take_u64(&body);
    return entry->type == WISP_PERF_TRACING_DATA && entry->bytes.size <= LONGEST_TRACING_HEADER ? wisp_take_u32(&body)
                                                                                                : 0;
}

static enum wisp_perf_step next_in_file(struct wisp_perf_stream *stream, struct wisp_perf_entry *entry,
                                        struct wisp_error *error)
{
    struct wisp_feed *feed = stream->feed;
    if (stream->end != UINT64_MAX && stream->to_skip > stream->end - feed->offset)
        return fail(stream, "a record reaches beyond the data", error);
    if (!wisp_feed_skip(feed, stream->to_skip))
        return end(stream, true);
    stream->to_skip = 0;
    stream->offset = feed->offset;
    if (feed->offset == stream->end)
        return end(stream, false);
    struct wisp_bytes ahead = wisp_feed_peek(feed, WISP_PERF_HEADER_SIZE);
    if (ahead.size < WISP_PERF_HEADER_SIZE)
        return end(stream, ahead.size > 0 || stream->end != UINT64_MAX);

    size_t size = stated_size(stream, ahead, entry);
    const char *trouble = size > stream->end - feed->offset ? "a record reaches beyond the data" : trouble_with(size);
    if (trouble)
        return stream->is_unfinished ? end(stream, true) : fail(stream, trouble, error);
    ahead = wisp_feed_peek(feed, size);
    if (ahead.size < size)
        return end(stream, true);
    entry->bytes = (struct wisp_bytes){ahead.data, size};
    entry->fd = feed->is_file ? feed->fd : -1;
    wisp_feed_skip(feed, size);
    stream->to_skip = size_of_appendix(stream, entry);
    return WISP_PERF_NEXT;
}

/* Ends when the latest compressed record has no more. A record may go on in the next. */
static enum wisp_perf_step next_unpacked(struct wisp_perf_stream *stream, struct wisp_perf_entry *entry,
                                         struct wisp_error *error)
{
    for (struct wisp_window *window = &stream->unpacked;;) {
        size_t skipped = (size_t)WISP_MIN(stream->unpacked_to_skip, wisp_window_bytes(window).size);
        window->start += skipped;
        stream->unpacked_to_skip -= skipped;
        struct wisp_bytes ahead = wisp_window_bytes(window);
        size_t size = ahead.size >= WISP_PERF_HEADER_SIZE ? stated_size(stream, ahead, entry) : WISP_PERF_HEADER_SIZE;
        if (trouble_with(size))
            return fail(stream, trouble_with(size), error);
        if (size <= ahead.size) {
            entry->bytes = (struct wisp_bytes){ahead.data, size};
            entry->fd = -1;
            window->start += size;
            stream->unpacked_to_skip = size_of_appendix(stream, entry);
            return WISP_PERF_NEXT;
        }
        if (!stream->may_unpack_more)
            return WISP_PERF_END;
        size_t filled = UNPACK_SIZE;
        uint8_t *room = wisp_window_room(window, filled);
        if (!room)
            return run_out_of_memory(error);
        if (!wisp_unzstd_continue(stream->unzstd, &stream->packed, room, &filled))
            return fail(stream, "a compressed record does not unpack", error);
        window->buffer.size += filled;
        stream->may_unpack_more = stream->packed.size > 0 || filled == UNPACK_SIZE;
    }
}

static enum wisp_perf_step start_unpacking(struct wisp_perf_stream *stream, const struct wisp_perf_entry *entry,
                                           struct wisp_error *error)
{
    struct wisp_cursor body = wisp_perf_body(entry, stream->big_endian);
    uint64_t size = entry->type == WISP_PERF_COMPRESSED_2 ? wisp_take_u64(&body) : wisp_cursor_left(&body);
    stream->packed = wisp_take_bytes(&body, size);
    if (body.overrun)
        return fail(stream, "compressed data reaches beyond its record", error);
    stream->may_unpack_more = size > 0;
    if (!stream->unzstd)
        stream->unzstd = wisp_unzstd_open();
    if (stream->unzstd)
        return WISP_PERF_NEXT;
    wisp_fail(error, "%s is compressed, and libzstd.so.1 cannot be loaded; install libzstd", stream->feed->name);
    return WISP_PERF_FAILED;
}

static enum wisp_perf_step next_plain(struct wisp_perf_stream *stream, struct wisp_perf_entry *entry,
                                      struct wisp_error *error)
{
    for (;;) {
        enum wisp_perf_step step = stream->unzstd ? next_unpacked(stream, entry, error) : WISP_PERF_END;
        if (step != WISP_PERF_END)
            return step;
        step = next_in_file(stream, entry, error);
        if (step != WISP_PERF_NEXT || (entry->type != WISP_PERF_COMPRESSED && entry->type != WISP_PERF_COMPRESSED_2))
            return step;
        if (start_unpacking(stream, entry, error) == WISP_PERF_FAILED)
            return WISP_PERF_FAILED;
    }
}

enum wisp_perf_step wisp_perf_stream_next(struct wisp_perf_stream *stream, struct wisp_perf_entry *entry,
                                          struct wisp_error *error)
{
    struct wisp_buffer *pieces = &stream->pieces;
    pieces->size = 0;
    enum wisp_perf_step step = next_plain(stream, entry, error);
    for (; step == WISP_PERF_NEXT && entry->type == WISP_SIMPLEPERF_PIECE; step = next_plain(stream, entry, error)) {
        wisp_put_bytes(pieces, entry->bytes.data + WISP_PERF_HEADER_SIZE, entry->bytes.size - WISP_PERF_HEADER_SIZE);
        if (pieces->failed)
            return run_out_of_memory(error);
        if (pieces->size > MAX_RECORD_SIZE)
            return fail(stream, trouble_with(pieces->size), error);
    }
    entry->offset = stream->offset;
    if (step != WISP_PERF_NEXT || entry->type != WISP_SIMPLEPERF_LAST_PIECE)
        return step;
    if (pieces->size < WISP_PERF_HEADER_SIZE)
        return fail(stream, "a split record has no pieces", error);
    entry->bytes = (struct wisp_bytes){pieces->data, pieces->size};
    entry->fd = -1;
    stated_size(stream, entry->bytes, entry);
    return WISP_PERF_NEXT;
}

void wisp_perf_stream_free(struct wisp_perf_stream *stream)
{
    wisp_unzstd_close(stream->unzstd);
    wisp_buffer_free(&stream->unpacked.buffer);
    wisp_buffer_free(&stream->pieces);
}
