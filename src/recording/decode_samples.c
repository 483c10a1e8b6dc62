#include "recording/decode.h"

/* False if it is malformed, or of an architecture that this release does not know. */
static bool decode_snapshot(struct wisp_cursor *part, struct wisp_snapshot *snapshot)
{
    uint16_t machine = (uint16_t)wisp_take_varint(part);
    *snapshot = (struct wisp_snapshot){.arch = wisp_arch_of_elf(machine, (uint8_t)wisp_take_varint(part))};
    snapshot->big_endian = wisp_take_varint(part) != 0;
    snapshot->registers.pc = wisp_take_varint(part);
    snapshot->registers.known = wisp_take_varint32(part);
    for (unsigned n = 0; n < WISP_MAX_REGISTERS; n++)
        if (snapshot->registers.known & 1U << n)
            snapshot->registers.values[n] = wisp_take_varint(part);
    snapshot->stack = wisp_take_blob(part);
    return snapshot->arch && !part->overrun;
}

static void decode_optional_parts(struct wisp_cursor *block, uint64_t flags, struct wisp_sample *sample,
                                  struct wisp_snapshot *snapshot)
{
    sample->waker_thread = sample->waker_stack = 0;
    sample->snapshot = NULL;
    sample->waited = 0;
    sample->goes_on = false;
    for (uint64_t flag = WISP_SAMPLE_WAKER; flag != 0 && flag <= flags; flag <<= 1) {
        if (!(flags & flag))
            continue;
        struct wisp_cursor part = wisp_take_cursor(block, wisp_take_varint(block));
        if (flag == WISP_SAMPLE_WAKER) {
            sample->waker_thread = wisp_take_varint32(&part);
            sample->waker_stack = wisp_take_varint32(&part);
        } else if (flag == WISP_SAMPLE_SNAPSHOT && decode_snapshot(&part, snapshot)) {
            sample->snapshot = snapshot;
        } else if (flag == WISP_SAMPLE_WAIT) {
            sample->waited = sample->weight + wisp_take_varint(&part);
            sample->goes_on = wisp_take_varint(&part) != 0;
        }
    }
}

/* Turns the context's previous sample into the next. */
static void decode_sample(struct wisp_cursor *block, struct wisp_sample_context *context,
                          struct wisp_snapshot *snapshot)
{
    struct wisp_sample *sample = &context->previous;
    uint64_t flags = wisp_take_varint(block);
    sample->timeless = flags & WISP_SAMPLE_TIMELESS;
    if (!sample->timeless) {
        context->interval += wisp_take_zigzag(block);
        sample->time += context->interval * context->time_step;
    }
    if (flags & WISP_SAMPLE_STACK) {
        sample->stack = (uint32_t)(context->highest_stack + wisp_take_zigzag(block));
        context->highest_stack = WISP_MAX(context->highest_stack, sample->stack);
    }
    if (flags & WISP_SAMPLE_NEXT_STACK)
        sample->stack = ++context->highest_stack;
    if (flags & WISP_SAMPLE_THREAD)
        sample->thread = wisp_take_varint32(block);
    if (flags & WISP_SAMPLE_CPU)
        sample->cpu = wisp_take_cpu(block);
    if (flags & WISP_SAMPLE_WEIGHT)
        sample->weight += wisp_take_zigzag(block);
    if (flags & WISP_SAMPLE_SOURCE)
        sample->source = wisp_take_varint32(block);
    if (flags & WISP_SAMPLE_JOIN)
        sample->join = wisp_take_varint32(block);
    if (flags & WISP_SAMPLE_STATE) {
        uint64_t state = wisp_take_varint(block);
        sample->state = (enum wisp_state)WISP_MIN(state, WISP_STATE_BLOCKED);
    }
    if (flags & WISP_SAMPLE_LABELS)
        sample->labels = wisp_take_varint32(block);
    if (flags & WISP_SAMPLE_COUNT)
        sample->count = wisp_take_varint(block);
    decode_optional_parts(block, flags, sample, snapshot);
}

static bool is_sound(const struct wisp_segment *segment, const struct wisp_sample *sample)
{
    return sample->count > 0 && wisp_segment_has_source(segment, sample->source) &&
           wisp_segment_has_thread(segment, sample->thread) && wisp_segment_has_stack(segment, sample->stack) &&
           (!sample->labels || wisp_segment_has_labels(segment, sample->labels)) &&
           (!sample->waker_thread || wisp_segment_has_thread(segment, sample->waker_thread)) &&
           wisp_segment_has_stack(segment, sample->waker_stack);
}

void wisp_decode_samples(struct wisp_decoder *decoder, struct wisp_cursor *block, uint32_t time_step)
{
    const struct wisp_reader_callbacks *callbacks = decoder->callbacks;
    struct wisp_sample_context context = WISP_FRESH_SAMPLE_CONTEXT(WISP_MAX(time_step, 1));
    struct wisp_snapshot snapshot;
    while (wisp_cursor_left(block) > 0 && !decoder->stopped) {
        decode_sample(block, &context, &snapshot);
        if (block->overrun || !is_sound(&decoder->segment, &context.previous)) {
            decoder->saw_unsound = true;
            decoder->unsound_samples++;
            continue;
        }
        uint64_t stored_time = context.previous.time;
        context.previous.time = wisp_since_origin(decoder, stored_time);
        decoder->stopped = !callbacks->sample(callbacks->context, &decoder->segment, &context.previous);
        context.previous.time = stored_time;
    }
}
