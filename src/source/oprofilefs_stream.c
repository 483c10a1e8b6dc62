#include "source/oprofilefs_stream.h"

#include "base/cpu_set.h"

/* What follows a word of all ones. Any other word starts a pair of an offset and a counter's number. */
enum code {
    TASK = 1,
    CPU = 2,
    COOKIE = 3,
    KERNEL_MODE = 4,
    USER_MODE = 5,
    MODULE_LOADED = 6,
    PROCESS = 7,
    TRACE_BEGIN = 8,
    TRACE_END = 9,
};

enum {
    MOST_LOCK_FRAMES = 2
};

struct wisp_oprofile_stream wisp_oprofile_stream_over(struct wisp_bytes bytes, size_t word_size, bool big_endian)
{
    return (struct wisp_oprofile_stream){.cursor = wisp_cursor_over(bytes, big_endian), .word_size = word_size};
}

static uint64_t escape(const struct wisp_oprofile_stream *stream)
{
    return stream->word_size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
}

static uint64_t take_word(struct wisp_oprofile_stream *stream)
{
    return wisp_take(&stream->cursor, stream->word_size);
}

/* The code that comes next; 0 if a pair does, or the end. */
static uint64_t peek_code(const struct wisp_oprofile_stream *stream)
{
    struct wisp_cursor ahead = stream->cursor;
    return wisp_take(&ahead, stream->word_size) == escape(stream) ? wisp_take(&ahead, stream->word_size) : 0;
}

static bool has_more(const struct wisp_oprofile_stream *stream)
{
    return wisp_cursor_left(&stream->cursor) >= 2 * stream->word_size;
}

static bool give_up_batch(struct wisp_oprofile_stream *stream)
{
    stream->damaged_batches += stream->batch.is_open;
    stream->batch.is_open = false;
    return false;
}

static bool take_task(struct wisp_oprofile_stream *stream)
{
    uint64_t tid = take_word(stream);
    stream->batch.program = take_word(stream);
    if (peek_code(stream) != PROCESS)
        return false;
    wisp_skip(&stream->cursor, 2 * stream->word_size);
    uint64_t pid = take_word(stream);
    stream->batch.tid = (uint32_t)tid;
    stream->batch.pid = (uint32_t)pid;
    stream->batch.has_task = true;
    return tid <= INT32_MAX && pid <= INT32_MAX;
}

/* Takes the code that comes next, with its operands. False for damage. */
static bool take_code(struct wisp_oprofile_stream *stream, uint64_t code)
{
    struct wisp_oprofile_batch *batch = &stream->batch;
    bool is_sound = true;
    wisp_skip(&stream->cursor, 2 * stream->word_size);
    if (code == CPU) {
        uint64_t cpu = take_word(stream);
        *batch = (struct wisp_oprofile_batch){.is_open = true, .cpu = (uint32_t)cpu};
        is_sound = cpu < WISP_MAX_CPUS;
    } else if (code == TASK) {
        is_sound = take_task(stream);
    } else if (code == COOKIE) {
        batch->cookie = take_word(stream);
        batch->has_cookie = batch->cookie != escape(stream);
    } else if (code == KERNEL_MODE || code == USER_MODE) {
        batch->has_mode = true;
        batch->in_kernel = code == KERNEL_MODE;
    } else {
        is_sound = code == MODULE_LOADED || code == TRACE_BEGIN || code == TRACE_END;
    }
    return (is_sound && !stream->cursor.overrun) || give_up_batch(stream);
}

static void note_task(const struct wisp_oprofile_batch *batch, struct wisp_oprofile_record *record)
{
    record->cpu = batch->cpu;
    record->pid = batch->pid;
    record->tid = batch->tid;
    record->program = batch->program;
}

/*
 * ARM's walk of the kernel's stack comes by the sampled address itself: at once, or after the lock functions whose time
 * the kernel gives to their caller.
 */
static void add_frame(struct wisp_oprofile_record *record, struct wisp_oprofile_frame frame)
{
    bool is_near_start = record->frame_count > 0 && record->frame_count <= 1 + MOST_LOCK_FRAMES;
    if (is_near_start && frame.in_kernel && frame.offset == record->frames[0].offset)
        record->frame_count = 1;
    else if (record->frame_count < WISP_OPROFILE_MAX_FRAMES)
        record->frames[record->frame_count++] = frame;
}

/* False for damage. */
static bool take_pair(struct wisp_oprofile_stream *stream, struct wisp_oprofile_record *record)
{
    const struct wisp_oprofile_batch *batch = &stream->batch;
    struct wisp_cursor before = stream->cursor;
    struct wisp_oprofile_frame frame = {batch->in_kernel ? 0 : batch->cookie, take_word(stream), batch->in_kernel};
    uint64_t counter = take_word(stream);
    if (frame.offset == escape(stream) || counter == escape(stream)) {
        stream->cursor = before;
        return give_up_batch(stream);
    }
    bool is_placed = batch->has_task && batch->has_mode && (batch->in_kernel || batch->has_cookie);
    if (record->kind == WISP_OPROFILE_UNMAPPED) {
        record->kind = is_placed ? WISP_OPROFILE_SAMPLE : WISP_OPROFILE_ORPHAN;
        record->counter = counter;
        note_task(batch, record);
    }
    if (is_placed && record->kind == WISP_OPROFILE_SAMPLE)
        add_frame(record, frame);
    return true;
}

/* A trace reaches to the next one. The codes that say whose it is come after its start. */
static bool take_trace(struct wisp_oprofile_stream *stream, struct wisp_oprofile_record *record)
{
    bool is_sound = true;
    while (is_sound && has_more(stream)) {
        uint64_t code = peek_code(stream);
        bool has_pair = record->kind != WISP_OPROFILE_UNMAPPED;
        if (code == TRACE_BEGIN || code == TRACE_END || code == CPU || (code == TASK && has_pair))
            break;
        is_sound = code ? take_code(stream, code) : take_pair(stream, record);
    }
    if (record->kind != WISP_OPROFILE_UNMAPPED)
        return true;
    note_task(&stream->batch, record);
    if (!stream->batch.has_task)
        record->kind = WISP_OPROFILE_ORPHAN;
    return is_sound && (has_more(stream) || !stream->may_be_cut);
}

bool wisp_oprofile_stream_next(struct wisp_oprofile_stream *stream, struct wisp_oprofile_record *record)
{
    while (has_more(stream)) {
        uint64_t code = peek_code(stream);
        record->kind = WISP_OPROFILE_UNMAPPED;
        record->frame_count = 0;
        record->counter = 0;
        if (!stream->batch.is_open && code != CPU) {
            take_word(stream);
        } else if (!code) {
            if (take_pair(stream, record))
                return true;
        } else if (take_code(stream, code)) {
            if (code == TRACE_BEGIN && take_trace(stream, record))
                return true;
            if (code == CPU) {
                record->kind = WISP_OPROFILE_BATCH;
                note_task(&stream->batch, record);
                return true;
            }
        }
    }
    return false;
}
