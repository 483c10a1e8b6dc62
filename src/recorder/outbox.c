#include "recorder/outbox.h"

#define FULL_BATCH_SIZE (32 * WISP_KIB)
#define LONGEST_WAIT (50 * WISP_NS_PER_MS)

/* Adds a message, and returns the room for its body; NULL when out of memory. */
static uint8_t *add_message(struct wisp_outbox *outbox, enum wisp_message_kind kind, size_t size)
{
    if (outbox->batch.size >= FULL_BATCH_SIZE)
        wisp_outbox_send(outbox, true);
    struct wisp_message_header header = {kind, (uint32_t)wisp_message_padded(size)};
    uint8_t *bytes = wisp_buffer_extend(&outbox->batch, sizeof(header) + header.size);
    if (!bytes)
        return NULL;
    memcpy(bytes, &header, sizeof(header));
    return bytes + sizeof(header);
}

static uint8_t *put_part(uint8_t *room, const void *part, size_t size)
{
    if (size)
        memcpy(room, part, size);
    return room + wisp_message_padded(size);
}

void wisp_outbox_put(struct wisp_outbox *outbox, enum wisp_message_kind kind, const void *body, size_t size)
{
    uint8_t *room = add_message(outbox, kind, size);
    if (room)
        put_part(room, body, size);
}

void wisp_outbox_property(struct wisp_outbox *outbox, const char *key, const char *value)
{
    size_t key_size = strlen(key) + 1;
    size_t value_size = strlen(value) + 1;
    uint8_t *room = add_message(outbox, WISP_MESSAGE_PROPERTY, key_size + value_size);
    if (room) {
        memcpy(room, key, key_size);
        memcpy(room + key_size, value, value_size);
    }
}

struct wisp_thread_message wisp_thread_message_of(const struct wisp_thread *thread)
{
    struct wisp_thread_message message = {.pid = thread->process->pid, .tid = thread->tid};
    memcpy(message.name, thread->name, sizeof(message.name));
    memcpy(message.process_name, thread->process->name, sizeof(message.process_name));
    return message;
}

static void put_thread(struct wisp_outbox *outbox, uint32_t lane, const struct wisp_thread *thread)
{
    struct wisp_thread_message message = wisp_thread_message_of(thread);
    message.lane = lane;
    const char *executable = thread->process->executable ? thread->process->executable : "";
    wisp_outbox_put_two(outbox, WISP_MESSAGE_THREAD, &message, sizeof(message), executable, strlen(executable) + 1);
    outbox->lanes[lane].thread_serial = thread->serial;
}

/* Makes these the lane's frames, and returns how many of the outermost it had already. */
static size_t replace_stack(struct wisp_lane *lane, const struct wisp_frames *frames, enum wisp_ending ending)
{
    size_t comparable = lane->ending == ending ? WISP_MIN(lane->frames.count, frames->count) : 0;
    size_t outermost = frames->count - 1;
    bool follows = lane->walk_number && frames->number == lane->walk_number + 1;
    size_t shared = follows ? WISP_MIN(frames->repeated, comparable) : 0;
    for (; shared < comparable; shared++) {
        const struct wisp_frame *known = &lane->frames.items[shared];
        const struct wisp_frame *frame = &frames->items[outermost - shared];
        if (known->offset != frame->offset || known->image != frame->image || known->flags != frame->flags)
            break;
    }
    /* Generated code may have been replaced, and a tight loop be sampled at one address all the time. */
    const struct wisp_live_image *sampled = shared > 0 && shared == frames->count ? frames->items[0].image : NULL;
    if (sampled && sampled->is_generated)
        shared--;
    lane->ending = ending;
    lane->walk_number = frames->number;
    lane->frames.count = WISP_RESERVE(&lane->frames, frames->count) ? frames->count : 0;
    for (size_t i = shared; i < lane->frames.count; i++)
        lane->frames.items[i] = frames->items[outermost - i];
    return shared;
}

void wisp_outbox_sample(struct wisp_outbox *outbox, struct wisp_sample_message *message,
                        const struct wisp_thread *thread, const struct wisp_frames *frames,
                        const struct wisp_snapshot *snapshot)
{
    message->lane = (uint8_t)(thread->tid % WISP_LANE_COUNT);
    struct wisp_lane *lane = &outbox->lanes[message->lane];
    if (lane->thread_serial != thread->serial)
        put_thread(outbox, message->lane, thread);
    message->shared_frames = (uint16_t)replace_stack(lane, frames, message->ending);
    message->new_frames = (uint16_t)(frames->count - message->shared_frames);
    message->has_snapshot = snapshot != NULL;

    size_t frames_size = message->new_frames * sizeof(struct wisp_frame);
    size_t size = wisp_message_padded(sizeof(*message)) + wisp_message_padded(frames_size);
    if (snapshot)
        size += wisp_message_padded(sizeof(*snapshot)) + snapshot->stack.size;
    uint8_t *room = add_message(outbox, WISP_MESSAGE_SAMPLE, size);
    if (!room)
        return;
    room = put_part(put_part(room, message, sizeof(*message)), frames->items, frames_size);
    if (snapshot)
        put_part(put_part(room, snapshot, sizeof(*snapshot)), snapshot->stack.data, snapshot->stack.size);
}

void wisp_outbox_put_two(struct wisp_outbox *outbox, enum wisp_message_kind kind, const void *first, size_t first_size,
                         const void *second, size_t second_size)
{
    uint8_t *room = add_message(outbox, kind, wisp_message_padded(first_size) + second_size);
    if (room)
        put_part(put_part(room, first, first_size), second, second_size);
}

void wisp_outbox_join(struct wisp_outbox *outbox, uint32_t serial, const struct wisp_frame *outer, size_t count)
{
    struct wisp_join_message message = {serial, (uint32_t)count};
    wisp_outbox_put_two(outbox, WISP_MESSAGE_JOIN, &message, sizeof(message), outer, count * sizeof(*outer));
}

void wisp_outbox_wait(struct wisp_outbox *outbox, struct wisp_wait_message *message, const struct wisp_frames *waker)
{
    message->waker_frames = (uint16_t)waker->count;
    wisp_outbox_put_two(outbox, WISP_MESSAGE_WAIT, message, sizeof(*message), waker->items,
                        waker->count * sizeof(*waker->items));
}

static void forget_lanes(struct wisp_outbox *outbox)
{
    for (size_t i = 0; i < WISP_LANE_COUNT; i++) {
        outbox->lanes[i].thread_serial = 0;
        outbox->lanes[i].frames.count = 0;
    }
}

void wisp_outbox_retire(struct wisp_outbox *outbox, struct wisp_live_image *image)
{
    if (!image->prepared) {
        wisp_image_free(image);
        return;
    }
    forget_lanes(outbox); /* another image may get its address */
    wisp_outbox_put(outbox, WISP_MESSAGE_RETIRE, (const void *)&image, sizeof(struct wisp_live_image *));
}

static void end_segment(struct wisp_outbox *outbox, enum wisp_message_kind kind, const void *body, size_t size)
{
    outbox->segment++;
    forget_lanes(outbox);
    wisp_outbox_put(outbox, kind, body, size);
}

void wisp_outbox_follow_segments(struct wisp_outbox *outbox)
{
    if (wisp_scribe_full_segment(outbox->scribe) == outbox->segment)
        end_segment(outbox, WISP_MESSAGE_NEXT_SEGMENT, NULL, 0);
}

void wisp_outbox_cut(struct wisp_outbox *outbox, const struct wisp_cut *cut)
{
    end_segment(outbox, WISP_MESSAGE_CUT, cut, sizeof(*cut));
}

void wisp_outbox_send(struct wisp_outbox *outbox, bool at_once)
{
    if (outbox->batch.size == 0 && !outbox->batch.failed)
        return;
    if (!at_once) {
        uint64_t now = wisp_now();
        if (!outbox->batch_started)
            outbox->batch_started = now;
        if (now - outbox->batch_started < LONGEST_WAIT)
            return;
    }
    wisp_scribe_send(outbox->scribe, &outbox->batch);
    outbox->batch_started = 0;
}

void wisp_outbox_free(struct wisp_outbox *outbox)
{
    wisp_buffer_free(&outbox->batch);
    for (size_t i = 0; i < WISP_LANE_COUNT; i++)
        WISP_FREE_VECTOR(&outbox->lanes[i].frames);
}
