#include "recorder/scribe.h"

#include "base/queue.h"
#include "recorder/generated.h"
#include "recorder/message.h"
#include "recorder/naming.h"
#include "source/source.h"

#define MAX_QUEUED_BYTES (sizeof(void *) == 4 ? 2 * WISP_MIB : 128 * WISP_MIB)
/* A file loses nothing by waiting. */
#define MAX_QUEUED_IMPORT_BYTES (2 * WISP_MIB)
/* Twice this, and the delays of the threads before, stay under a second. */
#define FLUSH_INTERVAL (400 * WISP_NS_PER_MS)

struct lane {
    uint32_t thread, labels;
    WISP_VECTOR(uint32_t) stacks; /* of the last sample: the id at each depth */
};

struct wisp_scribe {
    struct wisp_queue queue;
    pthread_t thread;
    atomic_uint full_segment, last_flush;
    atomic_bool write_failed, out_of_memory;

    struct wisp_writer *writer;
    struct wisp_shelf *shelf;       /* NULL if the recording is one piece */
    struct wisp_sample next_sample; /* what a message about a wait has said of it */
    struct wisp_namer namer;
    struct lane lanes[WISP_LANE_COUNT];
    struct wisp_map joins;                   /* (serial, 0) to the id in this segment */
    uint32_t stand_ins[WISP_MAX_EVENTS + 1]; /* by the id of the source that each replaces */
    uint64_t sync_interval, synced_at;
};

static int failure_of(const struct wisp_scribe *scribe)
{
    return scribe->shelf && scribe->shelf->failure ? scribe->shelf->failure : wisp_writer_failure(scribe->writer);
}

static const void *take_part(const uint8_t **body, size_t size)
{
    const void *part = *body;
    *body += wisp_message_padded(size);
    return part;
}

static uint32_t join_id(struct wisp_scribe *scribe, uint32_t serial)
{
    uint32_t id = wisp_map_get(&scribe->joins, serial, 0);
    if (!id) {
        id = wisp_writer_new_join(scribe->writer);
        if (!wisp_map_put(&scribe->joins, serial, 0, id))
            scribe->out_of_memory = true;
    }
    return id;
}

static uint32_t extend_stack(struct wisp_scribe *scribe, uint32_t stack, const struct wisp_frame *frame)
{
    return wisp_writer_stack(scribe->writer, stack, wisp_namer_frame(&scribe->namer, frame));
}

static void write_sample(struct wisp_scribe *scribe, const uint8_t *body)
{
    const struct wisp_sample_message *message = take_part(&body, sizeof(*message));
    const struct wisp_frame *frames = take_part(&body, message->new_frames * sizeof(*frames));
    struct lane *lane = &scribe->lanes[message->lane];
    if (scribe->out_of_memory || !WISP_RESERVE(&lane->stacks, (size_t)message->shared_frames + message->new_frames)) {
        scribe->out_of_memory = true;
        return;
    }
    lane->stacks.count = message->shared_frames;
    uint32_t stack = lane->stacks.count ? lane->stacks.items[lane->stacks.count - 1] : message->ending;
    for (size_t i = message->new_frames; i > 0; i--)
        stack = lane->stacks.items[lane->stacks.count++] = extend_stack(scribe, stack, &frames[i - 1]);

    struct wisp_sample sample = scribe->next_sample;
    scribe->next_sample = (struct wisp_sample){.count = 1};
    sample.time = message->time;
    sample.weight = message->weight;
    sample.source = message->stands_in ? scribe->stand_ins[message->source] : message->source;
    sample.thread = lane->thread;
    sample.labels = lane->labels;
    sample.cpu = message->cpu;
    sample.stack = stack;
    sample.join = message->join ? join_id(scribe, message->join) : 0;
    struct wisp_snapshot snapshot;
    if (message->has_snapshot) {
        snapshot = *(const struct wisp_snapshot *)take_part(&body, sizeof(snapshot));
        snapshot.stack.data = body;
        sample.snapshot = &snapshot;
    }
    wisp_writer_sample(scribe->writer, &sample);
}

static uint32_t thread_id(struct wisp_scribe *scribe, const struct wisp_thread_message *message)
{
    struct wisp_thread_entry thread = {message->pid, message->tid, message->name, message->process_name};
    return wisp_writer_thread(scribe->writer, &thread);
}

static uint32_t stack_id(struct wisp_scribe *scribe, enum wisp_ending ending, const struct wisp_frame *frames,
                         size_t count)
{
    uint32_t stack = ending;
    for (size_t i = count; i > 0; i--)
        stack = extend_stack(scribe, stack, &frames[i - 1]);
    return stack;
}

static void note_wait(struct wisp_scribe *scribe, const uint8_t *body)
{
    const struct wisp_wait_message *message = take_part(&body, sizeof(*message));
    struct wisp_sample *sample = &scribe->next_sample;
    *sample = (struct wisp_sample){
        .count = message->count, .state = message->state, .waited = message->waited, .goes_on = message->goes_on};
    if (*message->waker.name)
        sample->waker_thread = thread_id(scribe, &message->waker);
    if (*message->waker.name && message->waker_frames)
        sample->waker_stack = stack_id(scribe, message->waker_ending, take_part(&body, 0), message->waker_frames);
}

static void write_marker(struct wisp_scribe *scribe, const uint8_t *body)
{
    const uint64_t *time = take_part(&body, sizeof(*time));
    wisp_writer_marker(scribe->writer, &(struct wisp_marker){.time = *time, .text = take_part(&body, 0)});
}

static void write_thread(struct wisp_scribe *scribe, const uint8_t *body)
{
    const struct wisp_thread_message *message = take_part(&body, sizeof(*message));
    const char *executable = take_part(&body, 0);
    struct wisp_labels_entry labels = {{{WISP_LABEL_APPLICATION, executable}}, *executable ? 1 : 0};
    scribe->lanes[message->lane].thread = thread_id(scribe, message);
    scribe->lanes[message->lane].labels = wisp_writer_labels(scribe->writer, &labels);
}

static void write_join(struct wisp_scribe *scribe, const uint8_t *body)
{
    const struct wisp_join_message *message = take_part(&body, sizeof(*message));
    uint32_t stack = stack_id(scribe, WISP_ENDING_WHOLE, take_part(&body, 0), message->frame_count);
    wisp_writer_set_join(scribe->writer, join_id(scribe, message->serial), stack);
}

static void write_mapping(struct wisp_scribe *scribe, const struct wisp_mapping_message *message)
{
    struct wisp_mapping_note note = message->note;
    note.image = wisp_namer_image(&scribe->namer, message->image);
    wisp_writer_mapping(scribe->writer, &note);
}

static void write_stand_in(struct wisp_scribe *scribe, const struct wisp_source_entry *source)
{
    scribe->stand_ins[source->event] = wisp_writer_source(scribe->writer, source);
}

/* `cut` is NULL within a piece. */
static void next_segment(struct wisp_scribe *scribe, const struct wisp_cut *cut)
{
    if (cut)
        wisp_shelf_cut(scribe->shelf, scribe->writer, cut);
    else
        wisp_writer_next_segment(scribe->writer);
    wisp_namer_next_segment(&scribe->namer);
    wisp_map_free(&scribe->joins);
}

static void take_message(struct wisp_scribe *scribe, enum wisp_message_kind kind, const void *body)
{
    switch (kind) {
    case WISP_MESSAGE_SAMPLE:
        write_sample(scribe, body);
        break;
    case WISP_MESSAGE_THREAD:
        write_thread(scribe, body);
        break;
    case WISP_MESSAGE_JOIN:
        write_join(scribe, body);
        break;
    case WISP_MESSAGE_WAIT:
        note_wait(scribe, body);
        break;
    case WISP_MESSAGE_MARKER:
        write_marker(scribe, body);
        break;
    case WISP_MESSAGE_MAPPING:
        write_mapping(scribe, body);
        break;
    case WISP_MESSAGE_LOSS:
        wisp_writer_loss(scribe->writer, body);
        break;
    case WISP_MESSAGE_PROGRESS:
        wisp_writer_progress(scribe->writer, body);
        break;
    case WISP_MESSAGE_FINDING:
        wisp_writer_finding(scribe->writer, body);
        break;
    case WISP_MESSAGE_STAND_IN:
        write_stand_in(scribe, body);
        break;
    case WISP_MESSAGE_PROPERTY:
        wisp_writer_property(scribe->writer, body, (const char *)body + strlen(body) + 1);
        break;
    case WISP_MESSAGE_RETIRE:
        wisp_generated_finish(&scribe->namer, *(struct wisp_live_image *const *)body);
        wisp_image_free(*(struct wisp_live_image *const *)body);
        break;
    case WISP_MESSAGE_FLUSH:
        wisp_writer_flush(scribe->writer);
        scribe->write_failed = failure_of(scribe) != 0;
        scribe->last_flush = *(const unsigned *)body;
        break;
    case WISP_MESSAGE_NEXT_SEGMENT:
        next_segment(scribe, NULL);
        break;
    case WISP_MESSAGE_CUT:
        next_segment(scribe, body);
        break;
    }
}

static void take_batch(struct wisp_scribe *scribe, const struct wisp_buffer *batch)
{
    for (const uint8_t *next = batch->data; next < batch->data + batch->size;) {
        const struct wisp_message_header *header = take_part(&next, sizeof(*header));
        take_message(scribe, header->kind, take_part(&next, header->size));
    }
    if (wisp_writer_segment_is_full(scribe->writer))
        scribe->full_segment = scribe->namer.segment;
    if (scribe->shelf)
        wisp_shelf_measure(scribe->shelf, scribe->writer);
}

static void flush(struct wisp_scribe *scribe, uint64_t now)
{
    wisp_writer_flush(scribe->writer);
    if (scribe->sync_interval && now + FLUSH_INTERVAL - scribe->synced_at > scribe->sync_interval) {
        wisp_writer_sync(scribe->writer);
        scribe->synced_at = now;
    }
}

static void *write_batches(void *argument)
{
    struct wisp_scribe *scribe = argument;
    struct wisp_buffer batch = {0};
    scribe->synced_at = wisp_now();
    uint64_t next_flush = scribe->synced_at + FLUSH_INTERVAL;
    wisp_writer_flush(scribe->writer);
    for (enum wisp_queue_result result = WISP_QUEUE_TIMEOUT; result != WISP_QUEUE_CLOSED;) {
        scribe->write_failed = failure_of(scribe) != 0;
        result = wisp_queue_pop(&scribe->queue, &batch, next_flush);
        if (result == WISP_QUEUE_ITEM)
            take_batch(scribe, &batch);
        uint64_t now = wisp_now();
        if (now >= next_flush) {
            flush(scribe, now);
            next_flush = now + FLUSH_INTERVAL;
        }
    }
    wisp_buffer_free(&batch);
    return NULL;
}

struct wisp_scribe *wisp_scribe_start(struct wisp_writer *writer, const struct wisp_recorder_settings *settings)
{
    struct wisp_scribe *scribe = calloc(1, sizeof(*scribe));
    if (!scribe)
        return NULL;
    scribe->writer = writer;
    scribe->shelf = settings->shelf;
    scribe->next_sample.count = 1;
    scribe->namer = (struct wisp_namer){.writer = writer,
                                        .segment = 1,
                                        .keeps_contents = settings->stacks == WISP_STACKS_RAW,
                                        .spare_kernel = settings->spare_kernel};
    scribe->namer.started_at = wisp_clock_ns(CLOCK_REALTIME);
    scribe->sync_interval = settings->sync_interval;
    wisp_queue_init(&scribe->queue, settings->foreign ? MAX_QUEUED_IMPORT_BYTES : MAX_QUEUED_BYTES);
    if (wisp_start_thread(&scribe->thread, write_batches, scribe))
        return scribe;
    wisp_queue_destroy(&scribe->queue);
    free(scribe);
    return NULL;
}

void wisp_scribe_send(struct wisp_scribe *scribe, struct wisp_buffer *batch)
{
    wisp_queue_wait_for_room(&scribe->queue);
    if (!wisp_queue_push(&scribe->queue, batch)) {
        scribe->out_of_memory = true;
        wisp_buffer_free(batch);
    }
}

int wisp_scribe_finish(struct wisp_scribe *scribe)
{
    wisp_queue_close(&scribe->queue);
    pthread_join(scribe->thread, NULL);
    if (scribe->shelf)
        wisp_shelf_close(scribe->shelf, scribe->writer);
    else if (scribe->out_of_memory)
        wisp_writer_flush(scribe->writer);
    else
        wisp_writer_finish(scribe->writer);
    wisp_writer_sync(scribe->writer);
    int failure = scribe->out_of_memory ? ENOMEM : failure_of(scribe);

    for (size_t i = 0; i < WISP_LANE_COUNT; i++)
        WISP_FREE_VECTOR(&scribe->lanes[i].stacks);
    wisp_map_free(&scribe->joins);
    wisp_namer_free(&scribe->namer);
    wisp_queue_destroy(&scribe->queue);
    free(scribe);
    return failure;
}

uint32_t wisp_scribe_full_segment(const struct wisp_scribe *scribe)
{
    return atomic_load_explicit(&scribe->full_segment, memory_order_relaxed);
}

unsigned wisp_scribe_last_flush(const struct wisp_scribe *scribe)
{
    return scribe->last_flush;
}

bool wisp_scribe_has_failed(const struct wisp_scribe *scribe)
{
    return scribe->write_failed || scribe->out_of_memory;
}
