#include "recording/decode.h"

#include <inttypes.h>

#include "base/text.h"

/* Whether a table has an entry, judged by a field that is never zero in one. */
#define HAS(table, id, field) ((id) < (table).count && (table).items[id].field)

/* Puts an entry at its id, leaving zeroed entries in any gap before it. */
#define STORE(decoder, table, id, entry)                                                                             \
    do {                                                                                                             \
        __typeof__((decoder)->segment.table) *vector = &(decoder)->segment.table;                                    \
        if (may_define(decoder, id, vector->count) && had_memory(decoder, WISP_RESERVE(vector, (size_t)(id) + 1))) { \
            for (; vector->count <= (id); vector->count++)                                                           \
                memset(&vector->items[vector->count], 0, sizeof(entry));                                             \
            vector->items[id] = (entry);                                                                             \
        }                                                                                                            \
    } while (0)

bool wisp_segment_has_source(const struct wisp_segment *segment, uint32_t id)
{
    return HAS(segment->sources, id, name);
}

bool wisp_segment_has_thread(const struct wisp_segment *segment, uint32_t id)
{
    return HAS(segment->threads, id, name);
}

bool wisp_segment_has_labels(const struct wisp_segment *segment, uint32_t id)
{
    return HAS(segment->labels, id, count);
}

bool wisp_segment_has_stack(const struct wisp_segment *segment, uint32_t id)
{
    /* It is asked for each sample, and a look into a large table would miss the CPU's caches. */
    return id < WISP_ENDING_LIMIT ||
           (segment->has_lost_stacks ? HAS(segment->stacks, id, depth) : id < segment->stacks.count);
}

static bool had_memory(struct wisp_decoder *decoder, bool had)
{
    if (!had && !decoder->stopped)
        decoder->stopped = !wisp_fail_memory(decoder->error);
    return had;
}

/* Whether an entry that was just decoded can be kept. */
static bool is_sound(struct wisp_decoder *decoder, const struct wisp_cursor *entry, bool references_are_there)
{
    if (entry->overrun || !references_are_there)
        decoder->saw_unsound = true;
    return !entry->overrun && references_are_there && !decoder->stopped;
}

/* Ids only rise, so an entry never changes once something has been checked against it. */
static bool may_define(struct wisp_decoder *decoder, uint32_t id, size_t table_size)
{
    size_t first_free = WISP_MAX(table_size, 1);
    if (id < first_free || id - first_free > decoder->gap_allowance) {
        decoder->saw_unsound = true;
        return false;
    }
    decoder->gap_allowance -= id - first_free;
    return true;
}

static struct wisp_bytes keep_bytes(struct wisp_decoder *decoder, struct wisp_bytes bytes)
{
    uint32_t number = wisp_intern(&decoder->segment.storage, bytes.data, bytes.size);
    return had_memory(decoder, number != 0) ? wisp_interned(&decoder->segment.storage, number) : (struct wisp_bytes){0};
}

static const char *take_text(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    const char *text = wisp_intern_text(&decoder->segment.storage, wisp_take_string(entry));
    had_memory(decoder, text != NULL);
    return text;
}

static uint64_t take_time(const struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    return wisp_since_origin(decoder, wisp_take_varint(entry));
}

static void decode_event(struct wisp_decoder *decoder, struct wisp_cursor *entry, uint32_t id)
{
    struct wisp_event_entry event = {.name = take_text(decoder, entry)};
    event.unit = wisp_take_varint(entry) == WISP_UNIT_NANOSECONDS ? WISP_UNIT_NANOSECONDS : WISP_UNIT_EVENTS;
    if (is_sound(decoder, entry, true))
        STORE(decoder, events, id, event);
}

static void decode_source(struct wisp_decoder *decoder, struct wisp_cursor *entry, uint32_t id)
{
    struct wisp_source_entry source = {.event = wisp_take_varint32(entry)};
    source.name = take_text(decoder, entry);
    source.measured = take_text(decoder, entry);
    source.from = take_time(decoder, entry);
    source.period = wisp_take_varint(entry);
    source.frequency = wisp_take_varint(entry);
    if (is_sound(decoder, entry, HAS(decoder->segment.events, source.event, name)))
        STORE(decoder, sources, id, source);
}

static void decode_thread(struct wisp_decoder *decoder, struct wisp_cursor *entry, uint32_t id)
{
    struct wisp_thread_entry thread = {.pid = wisp_take_varint32(entry)};
    thread.tid = wisp_take_varint32(entry);
    thread.name = take_text(decoder, entry);
    thread.process_name = take_text(decoder, entry);
    if (is_sound(decoder, entry, true))
        STORE(decoder, threads, id, thread);
}

static void decode_labels(struct wisp_decoder *decoder, struct wisp_cursor *entry, uint32_t id)
{
    uint64_t count = wisp_take_varint(entry);
    struct wisp_labels_entry labels = {0};
    for (; labels.count < WISP_MIN(count, WISP_MAX_LABELS); labels.count++) {
        labels.labels[labels.count].key = take_text(decoder, entry);
        labels.labels[labels.count].value = take_text(decoder, entry);
    }
    if (is_sound(decoder, entry, true))
        STORE(decoder, labels, id, labels);
}

static void decode_image(struct wisp_decoder *decoder, struct wisp_cursor *entry, uint32_t id)
{
    uint64_t kind = wisp_take_varint(entry);
    struct wisp_image_entry image = {.kind = kind < WISP_IMAGE_KIND_LIMIT ? (enum wisp_image_kind)kind
                                                                          : WISP_IMAGE_UNKNOWN};
    image.path = take_text(decoder, entry);
    image.build_id = keep_bytes(decoder, wisp_take_blob(entry));
    image.file_size = wisp_take_varint(entry);
    image.code_checksum = wisp_take_varint32(entry);
    image.elf_machine = (uint16_t)wisp_take_varint(entry);
    image.word_size = (uint8_t)wisp_take_varint(entry);
    image.pid = wisp_take_varint32(entry);
    for (uint64_t left = wisp_take_varint(entry); left > 0 && !entry->overrun; left--) {
        struct wisp_code_range range = {.offset = wisp_take_varint(entry)};
        range.address = wisp_take_varint(entry);
        range.size = wisp_take_varint(entry);
        if (image.range_count < WISP_MAX_CODE_RANGES)
            image.ranges[image.range_count++] = range;
    }
    image.contents = keep_bytes(decoder, wisp_take_blob(entry));
    if (is_sound(decoder, entry, true))
        STORE(decoder, images, id, image);
}

static void decode_function(struct wisp_decoder *decoder, struct wisp_cursor *entry, uint32_t id)
{
    struct wisp_function_entry function = {.image = wisp_take_varint32(entry)};
    function.start = wisp_take_varint(entry);
    function.size = wisp_take_varint(entry);
    function.name = take_text(decoder, entry);
    if (is_sound(decoder, entry, HAS(decoder->segment.images, function.image, path)))
        STORE(decoder, functions, id, function);
}

static void decode_frames(struct wisp_decoder *decoder, struct wisp_cursor *block, uint32_t id)
{
    const struct wisp_segment *segment = &decoder->segment;
    for (; wisp_cursor_left(block) > 0 && !decoder->stopped; id++) {
        uint32_t head = wisp_take_varint32(block);
        struct wisp_frame_entry frame = {.function = head >> WISP_FRAME_FLAG_BITS,
                                         .flags = head & ((1U << WISP_FRAME_FLAG_BITS) - 1)};
        if (!frame.function)
            frame.image = wisp_take_varint32(block);
        frame.offset = wisp_take_varint(block);
        if (HAS(segment->functions, frame.function, image)) {
            frame.image = segment->functions.items[frame.function].image;
            frame.offset += segment->functions.items[frame.function].start;
        }
        decoder->gap_allowance++;
        if (is_sound(decoder, block, HAS(segment->images, frame.image, path)))
            STORE(decoder, frames, id, frame);
    }
}

static void decode_stack(struct wisp_decoder *decoder, struct wisp_cursor *block, uint32_t id, uint32_t parent,
                         uint32_t frame)
{
    struct wisp_segment *segment = &decoder->segment;
    struct wisp_stack_entry stack = {.parent = parent, .frame = frame, .depth = 1};
    decoder->gap_allowance++;
    segment->has_lost_stacks |= id > WISP_MAX(segment->stacks.count, WISP_ENDING_LIMIT);
    bool linked = parent < id && id >= WISP_ENDING_LIMIT && wisp_segment_has_stack(segment, parent);
    if (linked && parent < WISP_ENDING_LIMIT) {
        stack.ending = (uint8_t)parent;
    } else if (linked) {
        stack.ending = segment->stacks.items[parent].ending;
        stack.depth = (uint16_t)(segment->stacks.items[parent].depth + 1);
    }
    if (is_sound(decoder, block,
                 linked && stack.depth <= WISP_MAX_STACK_DEPTH && HAS(segment->frames, stack.frame, image)))
        STORE(decoder, stacks, id, stack);
}

static void decode_stacks(struct wisp_decoder *decoder, struct wisp_cursor *block, uint32_t id)
{
    uint32_t highest_frame = 0;
    decoder->gap_allowance += WISP_ENDING_LIMIT;
    while (wisp_cursor_left(block) > 0 && !decoder->stopped) {
        uint32_t head = wisp_take_varint32(block);
        uint32_t parent = head >> WISP_RUN_LENGTH_BITS;
        uint64_t left = head & WISP_RUN_LENGTH_MASK ? head & WISP_RUN_LENGTH_MASK : wisp_take_varint(block);
        for (; left > 0 && !block->overrun; left--) {
            uint32_t frame = wisp_take_varint32(block);
            frame = frame ? frame : highest_frame + 1;
            highest_frame = WISP_MAX(highest_frame, frame);
            decode_stack(decoder, block, id, parent, frame);
            parent = id++;
        }
    }
}

static void decode_property(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    struct wisp_overview *overview = decoder->overview;
    struct wisp_label property = {.key = wisp_intern_text(&overview->storage, wisp_take_string(entry))};
    const char *value = wisp_take_string(entry);
    char moved[sizeof("18446744073709551615")];
    if (decoder->origin.time && property.key && wisp_starts_with(property.key, "start.")) {
        snprintf(moved, sizeof(moved), "%" PRIu64, (uint64_t)strtoull(value, NULL, 10) + decoder->origin.time);
        value = moved;
    }
    property.value = wisp_intern_text(&overview->storage, value);
    if (!had_memory(decoder, property.key && property.value) || !is_sound(decoder, entry, true))
        return;
    WISP_FOR_EACH (known, &overview->properties) {
        if (known->key == property.key) {
            known->value = property.value;
            return;
        }
    }
    enum {
        MAX_PROPERTIES = 256
    };
    if (overview->properties.count < MAX_PROPERTIES)
        had_memory(decoder, WISP_PUSH(&overview->properties, property));
}

static void decode_finding(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    struct wisp_finding finding = {0};
    wisp_copy_text(finding.id, sizeof(finding.id), wisp_take_string(entry));
    finding.subject = wisp_take_varint32(entry);
    wisp_copy_text(finding.message, sizeof(finding.message), wisp_take_string(entry));
    wisp_copy_text(finding.consequence, sizeof(finding.consequence), wisp_take_string(entry));
    wisp_copy_text(finding.fix, sizeof(finding.fix), wisp_take_string(entry));
    wisp_cpu_set_parse(&finding.cpus, wisp_take_string(entry));
    if (is_sound(decoder, entry, true))
        wisp_findings_add(&decoder->overview->findings, &finding);
}

static void decode_mapping(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    struct wisp_mapping_note mapping = {.pid = wisp_take_varint32(entry)};
    mapping.image = wisp_take_varint32(entry);
    mapping.start = wisp_take_varint(entry);
    mapping.size = wisp_take_varint(entry);
    mapping.offset = wisp_take_varint(entry);
    mapping.from = take_time(decoder, entry);
    mapping.to = take_time(decoder, entry);
    if (is_sound(decoder, entry, HAS(decoder->segment.images, mapping.image, path)))
        had_memory(decoder, WISP_PUSH(&decoder->segment.mappings, mapping));
}

static void decode_join(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    uint32_t join = wisp_take_varint32(entry);
    uint32_t outer = wisp_take_varint32(entry);
    wisp_map_remove(&decoder->segment.joins, join, 0);
    if (outer && is_sound(decoder, entry, HAS(decoder->segment.stacks, outer, depth)))
        had_memory(decoder, wisp_map_put(&decoder->segment.joins, join, 0, outer));
}

static void decode_loss(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    struct wisp_loss loss = {.time = take_time(decoder, entry)};
    loss.source = wisp_take_varint32(entry);
    loss.cpu = wisp_take_cpu(entry);
    loss.lost = wisp_take_varint(entry);
    loss.throttled = wisp_take_varint(entry);
    if (is_sound(decoder, entry, !loss.source || wisp_segment_has_source(&decoder->segment, loss.source)))
        had_memory(decoder, WISP_PUSH(&decoder->segment.losses, loss));
}

static void decode_marker(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    struct wisp_marker marker = {.time = take_time(decoder, entry)};
    marker.thread = wisp_take_varint32(entry);
    marker.text = take_text(decoder, entry);
    if (is_sound(decoder, entry, !marker.thread || wisp_segment_has_thread(&decoder->segment, marker.thread)))
        had_memory(decoder, WISP_PUSH(&decoder->segment.markers, marker));
}

static void decode_arc(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    const struct wisp_segment *segment = &decoder->segment;
    struct wisp_arc arc = {.source = wisp_take_varint32(entry)};
    arc.thread = wisp_take_varint32(entry);
    arc.cpu = wisp_take_cpu(entry);
    arc.caller = wisp_take_varint32(entry);
    arc.callee = wisp_take_varint32(entry);
    arc.count = wisp_take_varint(entry);
    if (is_sound(decoder, entry,
                 wisp_segment_has_source(segment, arc.source) && wisp_segment_has_thread(segment, arc.thread) &&
                     HAS(segment->frames, arc.caller, image) && HAS(segment->frames, arc.callee, image)))
        had_memory(decoder, WISP_PUSH(&decoder->segment.arcs, arc));
}

static void decode_progress(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    struct wisp_progress progress = {.time = take_time(decoder, entry)};
    progress.cpu_time = wisp_take_varint(entry);
    progress.cpu_time -= WISP_MIN(progress.cpu_time, decoder->origin.cpu_time);
    if (is_sound(decoder, entry, true))
        decoder->overview->progress = progress;
}

/* Later pieces of the same run go on from the first. */
static void decode_origin(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    struct wisp_progress origin = {.time = wisp_take_varint(entry)};
    origin.cpu_time = wisp_take_varint(entry);
    if (!decoder->has_origin && is_sound(decoder, entry, true))
        decoder->origin = origin;
}

static void decode_end(struct wisp_decoder *decoder, struct wisp_cursor *entry)
{
    decoder->saw_end = !entry->overrun;
}

/* The kinds whose entries each start with their size, so that later versions can add fields. */
static const struct {
    void (*table)(struct wisp_decoder *decoder, struct wisp_cursor *entry, uint32_t id);
    void (*note)(struct wisp_decoder *decoder, struct wisp_cursor *entry);
} sized_kinds[WISP_BLOCK_KIND_LIMIT] = {
    [WISP_BLOCK_EVENTS].table = decode_event,
    [WISP_BLOCK_SOURCES].table = decode_source,
    [WISP_BLOCK_THREADS].table = decode_thread,
    [WISP_BLOCK_LABELS].table = decode_labels,
    [WISP_BLOCK_IMAGES].table = decode_image,
    [WISP_BLOCK_FUNCTIONS].table = decode_function,
    [WISP_BLOCK_PROPERTIES].note = decode_property,
    [WISP_BLOCK_FINDINGS].note = decode_finding,
    [WISP_BLOCK_MAPPINGS].note = decode_mapping,
    [WISP_BLOCK_JOINS].note = decode_join,
    [WISP_BLOCK_LOSSES].note = decode_loss,
    [WISP_BLOCK_MARKERS].note = decode_marker,
    [WISP_BLOCK_ARCS].note = decode_arc,
    [WISP_BLOCK_PROGRESS].note = decode_progress,
    [WISP_BLOCK_END].note = decode_end,
    [WISP_BLOCK_ORIGIN].note = decode_origin,
};

static void decode_sized_entries(struct wisp_decoder *decoder, uint64_t kind, struct wisp_cursor *block, uint32_t id)
{
    for (; wisp_cursor_left(block) > 0 && !decoder->stopped; id++) {
        struct wisp_cursor entry = wisp_take_cursor(block, wisp_take_varint(block));
        decoder->gap_allowance++;
        if (sized_kinds[kind].table)
            sized_kinds[kind].table(decoder, &entry, id);
        else
            sized_kinds[kind].note(decoder, &entry);
    }
}

void wisp_decode_chunk(struct wisp_decoder *decoder, struct wisp_bytes payload)
{
    struct wisp_cursor chunk = wisp_cursor_over(payload, false);
    while (wisp_cursor_left(&chunk) > 0 && !decoder->stopped) {
        uint64_t kind = wisp_take_varint(&chunk);
        uint32_t first_id = wisp_take_varint32(&chunk);
        struct wisp_cursor block = wisp_take_cursor(&chunk, wisp_take_varint(&chunk));
        if (kind == WISP_BLOCK_FRAMES)
            decode_frames(decoder, &block, first_id);
        else if (kind == WISP_BLOCK_STACKS)
            decode_stacks(decoder, &block, first_id);
        else if (kind == WISP_BLOCK_SAMPLES)
            wisp_decode_samples(decoder, &block, first_id);
        else if (kind > 0 && kind < WISP_BLOCK_KIND_LIMIT)
            decode_sized_entries(decoder, kind, &block, first_id);
        if (block.overrun)
            decoder->saw_unsound = true;
        decoder->has_origin = true;
    }
}

void wisp_segment_free(struct wisp_segment *segment)
{
    WISP_FREE_VECTOR(&segment->events);
    WISP_FREE_VECTOR(&segment->sources);
    WISP_FREE_VECTOR(&segment->threads);
    WISP_FREE_VECTOR(&segment->labels);
    WISP_FREE_VECTOR(&segment->images);
    WISP_FREE_VECTOR(&segment->functions);
    WISP_FREE_VECTOR(&segment->frames);
    WISP_FREE_VECTOR(&segment->stacks);
    WISP_FREE_VECTOR(&segment->mappings);
    WISP_FREE_VECTOR(&segment->losses);
    WISP_FREE_VECTOR(&segment->markers);
    WISP_FREE_VECTOR(&segment->arcs);
    wisp_map_free(&segment->joins);
    wisp_interner_free(&segment->storage);
}
