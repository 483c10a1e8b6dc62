#include "recording/writer.h"

#include "base/interner.h"
#include "base/system.h"
#include "base/trie.h"
#include "recording/encode.h"

/* Chunks are small, since damage costs a whole one; they are written several at a time. */
#define SAMPLE_CHUNK_SIZE (2 * WISP_KIB)
#define DEFINITION_CHUNK_SIZE (4 * WISP_KIB)
#define WRITE_SIZE (64 * WISP_KIB)
/* Nearly every sample needs a segment's first definitions, so this much of them is written twice. */
#define REPEATED_DEFINITIONS_SIZE (4 * WISP_KIB)

/* A segment ends when its tables take this much memory... */
#define MAX_TABLE_MEMORY (sizeof(void *) == 4 ? 1536 * WISP_KIB : 8 * WISP_MIB)
/* (or in a conversion so much for each sample so far, so that a large program's names are not written over and over) */
#define TABLE_MEMORY_PER_SAMPLE 64
#define MAX_GROWN_TABLE_MEMORY (128 * WISP_MIB)
/* ...or when starting again costs little next to its samples, which keeps the reach of any damage short. */
#define MIN_SAMPLE_BYTES (64 * WISP_KIB)
#define SAMPLE_BYTES_PER_DEFINITION_BYTE 8

/* The entries of one kind that are in no chunk yet. */
struct block {
    struct wisp_buffer pending;
    uint32_t first_pending_id, next_id;
    struct wisp_interner known; /* their encodings, for the kinds that are interned that way */
};

/* New stacks that each extend the one before. They are stored as one entry. */
struct stack_run {
    uint32_t parent, length;
    uint32_t highest_frame; /* in the block so far */
    struct wisp_buffer frames;
};

struct segment {
    uint32_t number, next_sequence;
    struct wisp_map frames;
    struct wisp_trie stacks;
    uint32_t join_count;
    size_t definition_bytes, sample_bytes;
};

struct wisp_writer {
    int fd;
    bool tables_may_grow;
    uint64_t sample_count;
    int failure;
    uint64_t bytes_written, bytes_synced;
    struct wisp_buffer output; /* whole chunks */
    struct wisp_buffer entry, payload;
    struct block blocks[WISP_BLOCK_KIND_LIMIT];
    size_t pending_definition_bytes;
    struct stack_run run;
    struct wisp_sample_context sample_context;
    struct segment segment;
    struct wisp_findings findings;
};

static void check(struct wisp_writer *writer, bool had_memory)
{
    if (!had_memory && !writer->failure)
        writer->failure = ENOMEM;
}

static bool describes_run(unsigned kind)
{
    return kind == WISP_BLOCK_EVENTS || kind == WISP_BLOCK_SOURCES || kind == WISP_BLOCK_PROPERTIES;
}

static void restart_ids(struct wisp_writer *writer)
{
    for (unsigned kind = 1; kind < WISP_BLOCK_KIND_LIMIT; kind++) {
        struct block *block = &writer->blocks[kind];
        block->first_pending_id = block->next_id = kind == WISP_BLOCK_STACKS ? WISP_ENDING_LIMIT : 1;
    }
}

static void put_checksum_since(struct wisp_buffer *out, size_t start)
{
    if (!out->failed)
        wisp_put_fixed(out, wisp_crc32(0, out->data + start, out->size - start), WISP_CHECKSUM_SIZE);
}

static void put_file_header(struct wisp_buffer *out)
{
    wisp_put_bytes(out, WISP_FILE_MAGIC, WISP_FILE_MAGIC_SIZE);
    wisp_put_fixed(out, WISP_FORMAT_VERSION, sizeof(uint16_t));
    wisp_put_fixed(out, WISP_FORMAT_VERSION, sizeof(uint16_t));
    put_checksum_since(out, 0);
}

struct wisp_writer *wisp_writer_new(int fd)
{
    struct wisp_writer *writer = calloc(1, sizeof(*writer));
    if (!writer)
        return NULL;
    writer->fd = fd;
    writer->sample_context = WISP_FRESH_SAMPLE_CONTEXT(WISP_NS_PER_US);
    restart_ids(writer);
    put_file_header(&writer->output);
    return writer;
}

void wisp_writer_let_tables_grow(struct wisp_writer *writer)
{
    writer->tables_may_grow = true;
}

void wisp_writer_free(struct wisp_writer *writer)
{
    if (!writer)
        return;
    for (unsigned kind = 1; kind < WISP_BLOCK_KIND_LIMIT; kind++) {
        wisp_buffer_free(&writer->blocks[kind].pending);
        wisp_interner_free(&writer->blocks[kind].known);
    }
    wisp_buffer_free(&writer->output);
    wisp_buffer_free(&writer->entry);
    wisp_buffer_free(&writer->payload);
    wisp_buffer_free(&writer->run.frames);
    wisp_map_free(&writer->segment.frames);
    wisp_trie_free(&writer->segment.stacks);
    free(writer);
}

static void write_output(struct wisp_writer *writer)
{
    check(writer, !writer->output.failed);
    if (writer->fd == WISP_IN_MEMORY && !writer->failure)
        return;
    if (!writer->failure) {
        if (wisp_write_fully(writer->fd, writer->output.data, writer->output.size))
            writer->bytes_written += writer->output.size;
        else
            writer->failure = errno;
    }
    writer->output.size = 0;
}

static void put_chunk(struct wisp_writer *writer)
{
    struct wisp_buffer *out = &writer->output;
    const struct wisp_buffer *payload = &writer->payload;
    if (payload->size > WISP_MAX_CHUNK_SIZE && !writer->failure)
        writer->failure = EOVERFLOW;

    size_t start = out->size;
    wisp_put_bytes(out, WISP_CHUNK_SYNC, WISP_CHUNK_SYNC_SIZE);
    wisp_put_fixed(out, payload->size, sizeof(uint32_t));
    wisp_put_fixed(out, writer->segment.number, sizeof(uint32_t));
    wisp_put_fixed(out, writer->segment.next_sequence, sizeof(uint32_t));
    wisp_put_fixed(out, wisp_crc32(0, payload->data, payload->size), WISP_CHECKSUM_SIZE);
    put_checksum_since(out, start);
    wisp_put_bytes(out, payload->data, payload->size);
}

static void end_stack_run(struct wisp_writer *writer)
{
    struct stack_run *run = &writer->run;
    struct block *stacks = &writer->blocks[WISP_BLOCK_STACKS];
    if (run->length == 0)
        return;
    bool is_short = run->length <= WISP_RUN_LENGTH_MASK;
    wisp_put_varint(&stacks->pending, (uint64_t)run->parent << WISP_RUN_LENGTH_BITS | (is_short ? run->length : 0));
    if (!is_short)
        wisp_put_varint(&stacks->pending, run->length);
    wisp_put_bytes(&stacks->pending, run->frames.data, run->frames.size);
    check(writer, !run->frames.failed);
    run->length = 0;
    run->frames.size = 0;
}

/* Makes the payload out of the pending blocks of these kinds. False if there are none. */
static bool gather_payload(struct wisp_writer *writer, unsigned first_kind, unsigned last_kind)
{
    writer->payload.size = 0;
    for (unsigned kind = first_kind; kind <= last_kind; kind++) {
        struct block *block = &writer->blocks[kind];
        check(writer, !block->pending.failed);
        if (block->pending.size == 0)
            continue;
        wisp_put_varint(&writer->payload, kind);
        if (kind == WISP_BLOCK_SAMPLES)
            wisp_put_varint(&writer->payload, writer->sample_context.time_step);
        else
            wisp_put_varint(&writer->payload, kind <= WISP_LAST_TABLE ? block->first_pending_id : 0);
        wisp_put_blob(&writer->payload, block->pending.data, block->pending.size);
        block->pending.size = 0;
        block->first_pending_id = block->next_id;
    }
    check(writer, !writer->payload.failed);
    return writer->payload.size > 0;
}

static void seal_definitions(struct wisp_writer *writer, unsigned first_kind, unsigned last_kind)
{
    struct segment *segment = &writer->segment;
    if (!gather_payload(writer, first_kind, last_kind))
        return;
    put_chunk(writer);
    if (segment->definition_bytes < REPEATED_DEFINITIONS_SIZE)
        put_chunk(writer);
    segment->next_sequence++;
    segment->definition_bytes += writer->payload.size;
}

static void seal_chunks(struct wisp_writer *writer)
{
    struct segment *segment = &writer->segment;
    end_stack_run(writer);
    seal_definitions(writer, WISP_BLOCK_ORIGIN, WISP_BLOCK_ORIGIN);
    seal_definitions(writer, WISP_BLOCK_EVENTS, WISP_BLOCK_PROGRESS);
    if (gather_payload(writer, WISP_BLOCK_SAMPLES, WISP_BLOCK_END)) {
        put_chunk(writer);
        segment->next_sequence++;
        segment->sample_bytes += writer->payload.size;
    }
    writer->pending_definition_bytes = 0;
    writer->run.highest_frame = 0;
    writer->sample_context = WISP_FRESH_SAMPLE_CONTEXT(writer->sample_context.time_step);
    if (writer->output.size >= WRITE_SIZE)
        write_output(writer);
}

static void count_definition_bytes(struct wisp_writer *writer, size_t size)
{
    writer->pending_definition_bytes += size;
    if (writer->pending_definition_bytes >= DEFINITION_CHUNK_SIZE)
        seal_chunks(writer);
}

static struct wisp_buffer *new_entry(struct wisp_writer *writer)
{
    writer->entry.size = 0;
    return &writer->entry;
}

static void append_bytes(struct wisp_writer *writer, enum wisp_block_kind kind, struct wisp_bytes entry)
{
    wisp_put_blob(&writer->blocks[kind].pending, entry.data, entry.size);
    writer->blocks[kind].next_id++;
    count_definition_bytes(writer, entry.size + 1);
}

static void append_entry(struct wisp_writer *writer, enum wisp_block_kind kind)
{
    check(writer, !writer->entry.failed);
    append_bytes(writer, kind, (struct wisp_bytes){writer->entry.data, writer->entry.size});
}

static uint32_t intern_entry(struct wisp_writer *writer, enum wisp_block_kind kind)
{
    struct block *block = &writer->blocks[kind];
    uint32_t id = wisp_intern(&block->known, writer->entry.data, writer->entry.size);
    check(writer, id != 0);
    if (id == block->next_id)
        append_entry(writer, kind);
    return id;
}

/* Only the latest value of a key is kept for later segments. An entry starts with its key. */
void wisp_writer_property(struct wisp_writer *writer, const char *key, const char *value)
{
    struct wisp_interner *known = &writer->blocks[WISP_BLOCK_PROPERTIES].known;
    struct wisp_interner latest = {0};
    WISP_FOR_EACH (entry, &known->entries)
        if (strcmp((const char *)entry->data, key) != 0)
            check(writer, wisp_intern(&latest, entry->data, entry->size) != 0);
    wisp_encode_property(new_entry(writer), key, value);
    check(writer, wisp_intern(&latest, writer->entry.data, writer->entry.size) != 0);
    wisp_interner_free(known);
    *known = latest;
    append_entry(writer, WISP_BLOCK_PROPERTIES);
}

static void append_finding(struct wisp_writer *writer, const struct wisp_finding *finding)
{
    wisp_encode_finding(new_entry(writer), finding);
    append_entry(writer, WISP_BLOCK_FINDINGS);
}

void wisp_writer_finding(struct wisp_writer *writer, const struct wisp_finding *finding)
{
    wisp_findings_add(&writer->findings, finding);
    append_finding(writer, finding);
}

uint32_t wisp_writer_event(struct wisp_writer *writer, const struct wisp_event_entry *event)
{
    wisp_encode_event(new_entry(writer), event);
    return intern_entry(writer, WISP_BLOCK_EVENTS);
}

uint32_t wisp_writer_source(struct wisp_writer *writer, const struct wisp_source_entry *source)
{
    wisp_encode_source(new_entry(writer), source);
    return intern_entry(writer, WISP_BLOCK_SOURCES);
}

uint32_t wisp_writer_thread(struct wisp_writer *writer, const struct wisp_thread_entry *thread)
{
    wisp_encode_thread(new_entry(writer), thread);
    return intern_entry(writer, WISP_BLOCK_THREADS);
}

uint32_t wisp_writer_labels(struct wisp_writer *writer, const struct wisp_labels_entry *labels)
{
    if (labels->count == 0)
        return 0;
    wisp_encode_labels(new_entry(writer), labels);
    return intern_entry(writer, WISP_BLOCK_LABELS);
}

uint32_t wisp_writer_image(struct wisp_writer *writer, const struct wisp_image_entry *image)
{
    wisp_encode_image(new_entry(writer), image);
    return intern_entry(writer, WISP_BLOCK_IMAGES);
}

uint32_t wisp_writer_find_frame(const struct wisp_writer *writer, uint32_t image, uint64_t offset, uint8_t flags)
{
    return wisp_map_get(&writer->segment.frames, offset, image << WISP_FRAME_FLAG_BITS | flags);
}

void wisp_writer_forget_frame(struct wisp_writer *writer, uint32_t image, uint64_t offset, uint8_t flags)
{
    wisp_map_remove(&writer->segment.frames, offset, image << WISP_FRAME_FLAG_BITS | flags);
}

uint32_t wisp_writer_function(struct wisp_writer *writer, const struct wisp_function_entry *function)
{
    wisp_encode_function(new_entry(writer), function);
    return intern_entry(writer, WISP_BLOCK_FUNCTIONS);
}

uint32_t wisp_writer_frame(struct wisp_writer *writer, uint32_t image, uint64_t offset, uint8_t flags,
                           const struct wisp_function_entry *function)
{
    uint32_t id = wisp_writer_find_frame(writer, image, offset, flags);
    if (id)
        return id;

    struct wisp_frame_entry frame = {.image = image, .offset = offset, .flags = flags};
    if (function)
        frame.function = wisp_writer_function(writer, function);
    struct block *frames = &writer->blocks[WISP_BLOCK_FRAMES];
    id = frames->next_id++;
    check(writer, wisp_map_put(&writer->segment.frames, offset, image << WISP_FRAME_FLAG_BITS | flags, id));
    size_t size_before = frames->pending.size;
    wisp_encode_frame(&frames->pending, &frame, function ? function->start : 0);
    count_definition_bytes(writer, frames->pending.size - size_before);
    return id;
}

uint32_t wisp_writer_stack(struct wisp_writer *writer, uint32_t parent, uint32_t frame)
{
    uint32_t id = wisp_trie_get(&writer->segment.stacks, parent, frame);
    if (id)
        return id;

    struct stack_run *run = &writer->run;
    struct block *stacks = &writer->blocks[WISP_BLOCK_STACKS];
    if (parent != stacks->next_id - 1)
        end_stack_run(writer);
    if (run->length++ == 0)
        run->parent = parent;
    wisp_put_varint(&run->frames, frame == run->highest_frame + 1 ? 0 : frame);
    run->highest_frame = WISP_MAX(run->highest_frame, frame);

    id = stacks->next_id++;
    check(writer, wisp_trie_add(&writer->segment.stacks, parent, frame, id));
    count_definition_bytes(writer, sizeof(uint16_t));
    return id;
}

uint32_t wisp_writer_new_join(struct wisp_writer *writer)
{
    return ++writer->segment.join_count;
}

void wisp_writer_set_join(struct wisp_writer *writer, uint32_t join, uint32_t outer_stack)
{
    wisp_put_varint(new_entry(writer), join);
    wisp_put_varint(&writer->entry, outer_stack);
    append_entry(writer, WISP_BLOCK_JOINS);
}

void wisp_writer_sample(struct wisp_writer *writer, const struct wisp_sample *sample)
{
    struct wisp_buffer *pending = &writer->blocks[WISP_BLOCK_SAMPLES].pending;
    /* Whole microseconds take a byte less. */
    if (!sample->timeless && sample->time % writer->sample_context.time_step != 0) {
        seal_chunks(writer);
        writer->sample_context.time_step = 1;
    }
    writer->sample_count++;
    wisp_encode_sample(pending, &writer->sample_context, sample, &writer->entry);
    check(writer, !writer->entry.failed);
    if (pending->size >= SAMPLE_CHUNK_SIZE)
        seal_chunks(writer);
}

void wisp_writer_mapping(struct wisp_writer *writer, const struct wisp_mapping_note *mapping)
{
    wisp_encode_mapping(new_entry(writer), mapping);
    append_entry(writer, WISP_BLOCK_MAPPINGS);
}

void wisp_writer_loss(struct wisp_writer *writer, const struct wisp_loss *loss)
{
    wisp_encode_loss(new_entry(writer), loss);
    append_entry(writer, WISP_BLOCK_LOSSES);
}

void wisp_writer_marker(struct wisp_writer *writer, const struct wisp_marker *marker)
{
    wisp_encode_marker(new_entry(writer), marker);
    append_entry(writer, WISP_BLOCK_MARKERS);
}

void wisp_writer_arc(struct wisp_writer *writer, const struct wisp_arc *arc)
{
    wisp_encode_arc(new_entry(writer), arc);
    append_entry(writer, WISP_BLOCK_ARCS);
}

static void append_progress(struct wisp_writer *writer, enum wisp_block_kind kind, const struct wisp_progress *progress)
{
    wisp_put_varint(new_entry(writer), progress->time);
    wisp_put_varint(&writer->entry, progress->cpu_time);
    append_entry(writer, kind);
}

void wisp_writer_progress(struct wisp_writer *writer, const struct wisp_progress *progress)
{
    append_progress(writer, WISP_BLOCK_PROGRESS, progress);
}

bool wisp_writer_segment_is_full(const struct wisp_writer *writer)
{
    const struct segment *segment = &writer->segment;
    size_t memory = wisp_map_bytes(&segment->frames) + wisp_trie_bytes(&segment->stacks);
    for (unsigned kind = WISP_BLOCK_THREADS; kind <= WISP_BLOCK_FUNCTIONS; kind++)
        memory += wisp_interner_bytes(&writer->blocks[kind].known);
    /* A withdrawal reaches back only to the segment's start, so one with joins lasts as long as it can. */
    bool cheap_to_restart = segment->join_count == 0 && segment->sample_bytes >= MIN_SAMPLE_BYTES &&
                            segment->sample_bytes / SAMPLE_BYTES_PER_DEFINITION_BYTE >= segment->definition_bytes;
    uint64_t grown = writer->tables_may_grow ? writer->sample_count * TABLE_MEMORY_PER_SAMPLE : 0;
    return (memory >= MAX_TABLE_MEMORY && memory >= WISP_MIN(grown, MAX_GROWN_TABLE_MEMORY)) || cheap_to_restart;
}

/* Nothing may be pending but an origin. */
static void begin_segment(struct wisp_writer *writer)
{
    wisp_map_free(&writer->segment.frames);
    wisp_trie_free(&writer->segment.stacks);
    writer->segment = (struct segment){.number = writer->segment.number + 1};
    restart_ids(writer);

    for (unsigned kind = 1; kind < WISP_BLOCK_KIND_LIMIT; kind++) {
        struct wisp_interner *known = &writer->blocks[kind].known;
        if (!describes_run(kind))
            wisp_interner_free(known);
        WISP_FOR_EACH (entry, &known->entries)
            append_bytes(writer, kind, *entry);
    }
    for (size_t i = 0; i < writer->findings.count; i++)
        append_finding(writer, &writer->findings.items[i]);
}

void wisp_writer_next_segment(struct wisp_writer *writer)
{
    seal_chunks(writer);
    begin_segment(writer);
}

void wisp_writer_next_file(struct wisp_writer *writer, int fd, const struct wisp_progress *origin)
{
    /* What these say is of the file before. */
    static const enum wisp_finding_id passing[] = {WISP_SAMPLES_LOST, WISP_TOO_SHORT};
    struct wisp_findings *findings = &writer->findings;
    for (size_t i = 0; i < WISP_COUNT_OF(passing); i++)
        for (size_t place = findings->count; place-- > 0;)
            if (wisp_finding_is(&findings->items[place], passing[i]))
                wisp_findings_remove(findings, &findings->items[place]);
    writer->fd = fd;
    writer->bytes_written = writer->bytes_synced = 0;
    put_file_header(&writer->output);
    append_progress(writer, WISP_BLOCK_ORIGIN, origin);
    begin_segment(writer);
}

struct wisp_buffer wisp_writer_take_file(struct wisp_writer *writer)
{
    struct wisp_buffer file = writer->output;
    writer->output = (struct wisp_buffer){0};
    return file;
}

void wisp_writer_flush(struct wisp_writer *writer)
{
    seal_chunks(writer);
    write_output(writer);
}

void wisp_writer_sync(struct wisp_writer *writer)
{
    if (writer->failure || writer->bytes_synced == writer->bytes_written)
        return;
    writer->bytes_synced = writer->bytes_written;
    if (!wisp_sync_file(writer->fd))
        writer->failure = errno;
}

void wisp_writer_finish(struct wisp_writer *writer)
{
    /* The mark has a chunk of its own, so that damage to the last samples does not look like a cut. */
    seal_chunks(writer);
    wisp_put_blob(&writer->blocks[WISP_BLOCK_END].pending, NULL, 0);
    wisp_writer_flush(writer);
}

int wisp_writer_failure(const struct wisp_writer *writer)
{
    return writer->failure;
}

uint64_t wisp_writer_file_size(const struct wisp_writer *writer)
{
    return writer->bytes_written + writer->output.size;
}

const struct wisp_findings *wisp_writer_findings(const struct wisp_writer *writer)
{
    return &writer->findings;
}
