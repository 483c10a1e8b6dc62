#include "recording/encode.h"

#include <string.h>

static void put_text(struct wisp_buffer *out, const char *text)
{
    wisp_put_bytes(out, text, strlen(text) + 1);
}

/* One more than the number, so that an unknown CPU is 0. */
static void put_cpu(struct wisp_buffer *out, uint32_t cpu)
{
    wisp_put_varint(out, (uint32_t)(cpu + 1));
}

void wisp_encode_event(struct wisp_buffer *out, const struct wisp_event_entry *event)
{
    put_text(out, event->name);
    wisp_put_varint(out, event->unit);
}

void wisp_encode_source(struct wisp_buffer *out, const struct wisp_source_entry *source)
{
    wisp_put_varint(out, source->event);
    put_text(out, source->name);
    put_text(out, source->measured);
    wisp_put_varint(out, source->from);
    wisp_put_varint(out, source->period);
    wisp_put_varint(out, source->frequency);
}

void wisp_encode_thread(struct wisp_buffer *out, const struct wisp_thread_entry *thread)
{
    wisp_put_varint(out, thread->pid);
    wisp_put_varint(out, thread->tid);
    put_text(out, thread->name);
    put_text(out, thread->process_name);
}

void wisp_encode_labels(struct wisp_buffer *out, const struct wisp_labels_entry *labels)
{
    wisp_put_varint(out, labels->count);
    for (size_t i = 0; i < labels->count; i++) {
        put_text(out, labels->labels[i].key);
        put_text(out, labels->labels[i].value);
    }
}

void wisp_encode_image(struct wisp_buffer *out, const struct wisp_image_entry *image)
{
    wisp_put_varint(out, image->kind);
    put_text(out, image->path);
    wisp_put_blob(out, image->build_id.data, image->build_id.size);
    wisp_put_varint(out, image->file_size);
    wisp_put_varint(out, image->code_checksum);
    wisp_put_varint(out, image->elf_machine);
    wisp_put_varint(out, image->word_size);
    wisp_put_varint(out, image->pid);
    wisp_put_varint(out, image->range_count);
    for (size_t i = 0; i < image->range_count; i++) {
        wisp_put_varint(out, image->ranges[i].offset);
        wisp_put_varint(out, image->ranges[i].address);
        wisp_put_varint(out, image->ranges[i].size);
    }
    wisp_put_blob(out, image->contents.data, image->contents.size);
}

void wisp_encode_function(struct wisp_buffer *out, const struct wisp_function_entry *function)
{
    wisp_put_varint(out, function->image);
    wisp_put_varint(out, function->start);
    wisp_put_varint(out, function->size);
    put_text(out, function->name);
}

void wisp_encode_frame(struct wisp_buffer *out, const struct wisp_frame_entry *frame, uint64_t function_start)
{
    wisp_put_varint(out, (uint64_t)frame->function << WISP_FRAME_FLAG_BITS | frame->flags);
    if (!frame->function)
        wisp_put_varint(out, frame->image);
    wisp_put_varint(out, frame->offset - function_start);
}

void wisp_encode_property(struct wisp_buffer *out, const char *key, const char *value)
{
    put_text(out, key);
    put_text(out, value);
}

void wisp_encode_finding(struct wisp_buffer *out, const struct wisp_finding *finding)
{
    char cpus[WISP_FINDING_TEXT_SIZE];
    wisp_cpu_set_format(&finding->cpus, cpus, sizeof(cpus));
    put_text(out, finding->id);
    wisp_put_varint(out, finding->subject);
    put_text(out, finding->message);
    put_text(out, finding->consequence);
    put_text(out, finding->fix);
    put_text(out, cpus);
}

void wisp_encode_mapping(struct wisp_buffer *out, const struct wisp_mapping_note *mapping)
{
    const uint64_t fields[] = {mapping->pid,    mapping->image, mapping->start, mapping->size,
                               mapping->offset, mapping->from,  mapping->to};
    for (size_t i = 0; i < WISP_COUNT_OF(fields); i++)
        wisp_put_varint(out, fields[i]);
}

void wisp_encode_loss(struct wisp_buffer *out, const struct wisp_loss *loss)
{
    wisp_put_varint(out, loss->time);
    wisp_put_varint(out, loss->source);
    put_cpu(out, loss->cpu);
    wisp_put_varint(out, loss->lost);
    wisp_put_varint(out, loss->throttled);
}

void wisp_encode_marker(struct wisp_buffer *out, const struct wisp_marker *marker)
{
    wisp_put_varint(out, marker->time);
    wisp_put_varint(out, marker->thread);
    put_text(out, marker->text);
}

void wisp_encode_arc(struct wisp_buffer *out, const struct wisp_arc *arc)
{
    wisp_put_varint(out, arc->source);
    wisp_put_varint(out, arc->thread);
    put_cpu(out, arc->cpu);
    wisp_put_varint(out, arc->caller);
    wisp_put_varint(out, arc->callee);
    wisp_put_varint(out, arc->count);
}

static unsigned sample_flags(const struct wisp_sample *sample, const struct wisp_sample *previous)
{
    return (sample->stack != previous->stack ? WISP_SAMPLE_STACK : 0U) |
           (sample->thread != previous->thread ? WISP_SAMPLE_THREAD : 0U) |
           (sample->cpu != previous->cpu ? WISP_SAMPLE_CPU : 0U) |
           (sample->weight != previous->weight ? WISP_SAMPLE_WEIGHT : 0U) |
           (sample->source != previous->source ? WISP_SAMPLE_SOURCE : 0U) |
           (sample->join != previous->join ? WISP_SAMPLE_JOIN : 0U) |
           (sample->state != previous->state ? WISP_SAMPLE_STATE : 0U) |
           (sample->labels != previous->labels ? WISP_SAMPLE_LABELS : 0U) |
           (sample->count != previous->count ? WISP_SAMPLE_COUNT : 0U) |
           (sample->timeless ? WISP_SAMPLE_TIMELESS : 0U) | (sample->waker_thread ? WISP_SAMPLE_WAKER : 0U) |
           (sample->snapshot ? WISP_SAMPLE_SNAPSHOT : 0U) | (sample->waited ? WISP_SAMPLE_WAIT : 0U);
}

static void encode_snapshot(struct wisp_buffer *out, const struct wisp_snapshot *snapshot)
{
    wisp_put_varint(out, snapshot->arch->elf_machine);
    wisp_put_varint(out, snapshot->arch->word_size);
    wisp_put_varint(out, snapshot->big_endian);
    wisp_put_varint(out, snapshot->registers.pc);
    wisp_put_varint(out, snapshot->registers.known);
    for (unsigned n = 0; n < WISP_MAX_REGISTERS; n++)
        if (snapshot->registers.known & 1U << n)
            wisp_put_varint(out, snapshot->registers.values[n]);
    wisp_put_blob(out, snapshot->stack.data, snapshot->stack.size);
}

static void put_pair(struct wisp_buffer *out, uint64_t first, uint64_t second, struct wisp_buffer *scratch)
{
    scratch->size = 0;
    wisp_put_varint(scratch, first);
    wisp_put_varint(scratch, second);
    wisp_put_blob(out, scratch->data, scratch->size);
}

static void encode_optional_parts(struct wisp_buffer *out, const struct wisp_sample *sample,
                                  struct wisp_buffer *scratch)
{
    if (sample->waker_thread)
        put_pair(out, sample->waker_thread, sample->waker_stack, scratch);
    if (sample->snapshot) {
        scratch->size = 0;
        encode_snapshot(scratch, sample->snapshot);
        wisp_put_blob(out, scratch->data, scratch->size);
    }
    if (sample->waited)
        put_pair(out, sample->waited - sample->weight, sample->goes_on, scratch);
}

void wisp_encode_sample(struct wisp_buffer *out, struct wisp_sample_context *context, const struct wisp_sample *sample,
                        struct wisp_buffer *scratch)
{
    const struct wisp_sample *previous = &context->previous;
    unsigned flags = sample_flags(sample, previous);
    if (sample->stack == context->highest_stack + 1) {
        flags ^= WISP_SAMPLE_STACK | WISP_SAMPLE_NEXT_STACK;
        context->highest_stack++;
    }
    wisp_put_varint(out, flags);

    uint64_t time = sample->timeless ? previous->time : sample->time;
    if (!sample->timeless) {
        /* Samples come at a steady beat, so the change of the interval is smaller than the interval. */
        uint64_t interval = time / context->time_step - previous->time / context->time_step;
        wisp_put_zigzag(out, interval - context->interval);
        context->interval = interval;
    }
    if (flags & WISP_SAMPLE_STACK) {
        /* A new stack's id lies just above the highest so far. */
        wisp_put_zigzag(out, (uint64_t)sample->stack - context->highest_stack);
        context->highest_stack = WISP_MAX(context->highest_stack, sample->stack);
    }
    if (flags & WISP_SAMPLE_THREAD)
        wisp_put_varint(out, sample->thread);
    if (flags & WISP_SAMPLE_CPU)
        put_cpu(out, sample->cpu);
    if (flags & WISP_SAMPLE_WEIGHT)
        wisp_put_zigzag(out, sample->weight - previous->weight);
    if (flags & WISP_SAMPLE_SOURCE)
        wisp_put_varint(out, sample->source);
    if (flags & WISP_SAMPLE_JOIN)
        wisp_put_varint(out, sample->join);
    if (flags & WISP_SAMPLE_STATE)
        wisp_put_varint(out, sample->state);
    if (flags & WISP_SAMPLE_LABELS)
        wisp_put_varint(out, sample->labels);
    if (flags & WISP_SAMPLE_COUNT)
        wisp_put_varint(out, sample->count);
    encode_optional_parts(out, sample, scratch);

    context->previous = *sample;
    context->previous.time = time;
}
