#include "recordings.h"

#include <elf.h>
#include <inttypes.h>

#include "base/text.h"

struct draft draft_start(void)
{
    struct draft draft = {.fd = file_holding(BYTES(""))};
    draft.writer = MUST(wisp_writer_new(draft.fd));
    wisp_writer_event(draft.writer, &(struct wisp_event_entry){"cycles", WISP_UNIT_EVENTS});
    wisp_writer_source(draft.writer, &(struct wisp_source_entry){1, "pmu", "cycles", .frequency = 999});
    wisp_writer_thread(draft.writer, &(struct wisp_thread_entry){10, 10, "main", "app"});
    return draft;
}

uint32_t draft_stack(struct wisp_writer *writer, uint32_t parent, const char *functions)
{
    uint32_t image = wisp_writer_image(writer, &(struct wisp_image_entry){.path = "/bin/app"});
    for (; *functions; functions++) {
        const char name[] = {*functions, '\0'};
        struct wisp_function_entry function = {image, (uint64_t)(uint8_t)*functions << 8, 0x80, name};
        uint8_t flags = functions[1] ? WISP_FRAME_RETURN : 0;
        parent =
            wisp_writer_stack(writer, parent, wisp_writer_frame(writer, image, function.start + 4, flags, &function));
    }
    return parent;
}

struct wisp_buffer draft_finish(struct draft *draft)
{
    wisp_writer_finish(draft->writer);
    assert_int_equal(wisp_writer_failure(draft->writer), 0);
    struct wisp_buffer file = take_contents(draft->fd);
    assert_int_equal(wisp_writer_file_size(draft->writer), file.size);
    wisp_writer_free(draft->writer);
    return file;
}

static void write_images_and_notes(struct wisp_writer *writer)
{
    const struct wisp_image_entry images[] = {
        {WISP_IMAGE_FILE, "/lib/libz.so", BYTES("\x01\x00\xfe"), 70000, 0xfedcba98, EM_ARM, 4,
         .ranges = {{0x1000, 0x11000, 0x500}, {0x2000, 0x22000, 0x600}}, .range_count = 2},
        {WISP_IMAGE_KERNEL, .path = "[kernel]"},
        {WISP_IMAGE_MODULE, .path = "[ext4]"},
        {WISP_IMAGE_BUILTIN, "[vdso]", .contents = BYTES("\x7f\x45\x00\x46")},
        {WISP_IMAGE_ANONYMOUS, "[anon]", .pid = 10},
        {WISP_IMAGE_UNKNOWN, .path = "[unknown]"},
    };
    uint32_t stack = WISP_ENDING_NO_RULE;
    uint32_t frames[WISP_COUNT_OF(images)];
    for (size_t i = 0; i < WISP_COUNT_OF(images); i++) {
        frames[i] =
            wisp_writer_frame(writer, wisp_writer_image(writer, &images[i]), (uint64_t)1 << 10 * i, i % 4, NULL);
        stack = wisp_writer_stack(writer, stack, frames[i]);
    }
    wisp_writer_sample(writer, &(struct wisp_sample){5000, 1, 1, .source = 1, .thread = 1, .stack = stack});
    wisp_writer_mapping(writer, &(struct wisp_mapping_note){10, 1, UINT64_C(0x7f0000001000), 0x2000, 0x1000, 3, 9});
    wisp_writer_loss(writer, &(struct wisp_loss){7, 1, 2, 30, 4});
    wisp_writer_loss(writer, &(struct wisp_loss){8, 0, WISP_UNKNOWN_CPU_NUMBER, 1, 0});
    wisp_writer_marker(writer, &(struct wisp_marker){6, 1, "frame 1"});
    wisp_writer_arc(writer, &(struct wisp_arc){1, 1, 3, frames[0], frames[1], 12});
}

static void write_sample_fields(struct wisp_writer *writer)
{
    uint32_t worker = wisp_writer_thread(writer, &(struct wisp_thread_entry){10, 11, "worker", "app"});
    uint32_t labels = wisp_writer_labels(writer, &(struct wisp_labels_entry){{{"job", "a"}, {"user", ""}}, 2});
    uint32_t wait = draft_stack(writer, WISP_ENDING_WHOLE, "mw");
    uint32_t post = draft_stack(writer, WISP_ENDING_WHOLE, "mp");
    const struct wisp_snapshot snapshot = {
        &wisp_arch_arm64, {0x4000, {[0] = 7, [31] = UINT64_MAX}, 0x80000001}, BYTES("\x00\x01\x02"), true};
    const struct wisp_sample samples[] = {
        {100, 900, 1, 2, worker, 1, wait, .labels = labels, .state = WISP_STATE_BLOCKED, .waker_thread = 1,
         .waker_stack = post},
        {90, 40, 1, 2, worker, 1, wait, .state = WISP_STATE_RUNNABLE},
        {0, 5000, 50, 1, 1, WISP_UNKNOWN_CPU_NUMBER, post, .timeless = true},
        {110, 2, 1, 1, 1, 0, WISP_ENDING_NO_STACK, .snapshot = &snapshot},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(samples); i++)
        wisp_writer_sample(writer, &samples[i]);
}

/* Join 1 counts. Join 2 does until a later chunk withdraws it. */
static void write_joins(struct wisp_writer *writer)
{
    for (uint64_t time = 200; time <= 201; time++) {
        uint32_t join = wisp_writer_new_join(writer);
        uint32_t cut = draft_stack(writer, WISP_ENDING_COPY_ENDED, "b");
        wisp_writer_sample(writer, &(struct wisp_sample){time, 1, 1, 1, 1, 0, cut, .join = join});
        wisp_writer_set_join(writer, join, draft_stack(writer, WISP_ENDING_WHOLE, join == 1 ? "mx" : "my"));
    }
    wisp_writer_flush(writer);
    wisp_writer_set_join(writer, 2, 0);
}

struct wisp_buffer recording_of_every_kind(void)
{
    struct draft draft = draft_start();
    struct wisp_writer *writer = draft.writer;
    struct wisp_finding finding = {"pmu-no-interrupt", 7, "cause", "so", "fix", {{0x0b}}};
    wisp_writer_finding(writer, &finding);
    wisp_writer_property(writer, "host", "board");
    wisp_writer_property(writer, "exit", "0");
    wisp_writer_event(writer, &(struct wisp_event_entry){"wall", WISP_UNIT_NANOSECONDS});
    wisp_writer_source(writer, &(struct wisp_source_entry){2, "clock", "cpu-clock", 50, 1000, 0});
    write_images_and_notes(writer);
    wisp_writer_flush(writer);
    write_sample_fields(writer);
    write_joins(writer);

    /* The same ids now mean other things. */
    wisp_writer_next_segment(writer);
    uint32_t thread = wisp_writer_thread(writer, &(struct wisp_thread_entry){20, 21, "child", "other"});
    uint32_t stack = draft_stack(writer, WISP_ENDING_FLAT, "z");
    wisp_writer_sample(writer, &(struct wisp_sample){300, 3, 1, 2, thread, 0, stack, .join = 0});
    wisp_writer_property(writer, "exit", "3");
    wisp_writer_progress(writer, &(struct wisp_progress){400, 350});
    return draft_finish(&draft);
}

enum {
    SAMPLES,
    NOTES,
    JOINS,
    OVERVIEW,
    TEXT_COUNT
};

struct transcript {
    struct capture texts[TEXT_COUNT];
    size_t segments;
};

static void print_frame(FILE *out, const struct wisp_segment *segment, uint32_t id)
{
    const struct wisp_frame_entry *frame = &segment->frames.items[id];
    if (frame->function) {
        const struct wisp_function_entry *function = &segment->functions.items[frame->function];
        fprintf(out, " %s+%" PRIx64 "/%" PRIx64, function->name, frame->offset - function->start, function->size);
    } else {
        fprintf(out, " %s@%" PRIx64, segment->images.items[frame->image].path, frame->offset);
    }
    fprintf(out, "%s%s", frame->flags & WISP_FRAME_RETURN ? "r" : "", frame->flags & WISP_FRAME_THUMB ? "t" : "");
}

/* Innermost first, then the ending. */
static void print_stack(FILE *out, const struct wisp_segment *segment, uint32_t id)
{
    for (; id >= WISP_ENDING_LIMIT; id = segment->stacks.items[id].parent)
        print_frame(out, segment, segment->stacks.items[id].frame);
    fprintf(out, " end%" PRIu32, id);
}

static void print_snapshot(FILE *out, const struct wisp_snapshot *snapshot)
{
    fprintf(out, " %s%s pc=%" PRIx64, snapshot->arch->name, snapshot->big_endian ? "be" : "", snapshot->registers.pc);
    for (unsigned n = 0; n < WISP_MAX_REGISTERS; n++)
        if (snapshot->registers.known & 1U << n)
            fprintf(out, " r%u=%" PRIx64, n, snapshot->registers.values[n]);
    fprintf(out, " %s", wisp_format_hex(snapshot->stack).text);
}

static bool print_sample(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample)
{
    static const char *const states[] = {"", " runnable", " blocked"};
    FILE *out = ((struct transcript *)context)->texts[SAMPLES].out;
    const struct wisp_thread_entry *thread = &segment->threads.items[sample->thread];
    if (sample->timeless)
        fputs("timeless", out);
    else
        fprintf(out, "t%" PRIu64, sample->time);
    fprintf(out, " w%" PRIu64 " n%" PRIu64 " %s %s/%s %" PRIu32 "/%" PRIu32 " cpu%d%s", sample->weight, sample->count,
            segment->sources.items[sample->source].name, thread->process_name, thread->name, thread->pid, thread->tid,
            (int)sample->cpu, states[sample->state]);
    print_stack(out, segment, sample->stack);
    if (sample->join)
        fprintf(out, " join%" PRIu32, sample->join);
    for (size_t i = 0; sample->labels && i < segment->labels.items[sample->labels].count; i++) {
        const struct wisp_label *label = &segment->labels.items[sample->labels].labels[i];
        fprintf(out, " %s=%s", label->key, label->value);
    }
    if (sample->waker_thread) {
        fprintf(out, " by %s", segment->threads.items[sample->waker_thread].name);
        print_stack(out, segment, sample->waker_stack);
    }
    if (sample->snapshot)
        print_snapshot(out, sample->snapshot);
    fputc('\n', out);
    return true;
}

static void print_tables(FILE *out, const struct wisp_segment *segment)
{
    WISP_FOR_EACH (source, &segment->sources) {
        if (!source->name)
            continue;
        const struct wisp_event_entry *event = &segment->events.items[source->event];
        fprintf(out, "source %s unit%d %s %s %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", event->name, (int)event->unit,
                source->name, source->measured, source->from, source->period, source->frequency);
    }
    WISP_FOR_EACH (image, &segment->images) {
        if (!image->path)
            continue;
        fprintf(out, "image %d %s <%s> %" PRIu64 " %" PRIx32 " %d %d %" PRIu32 " <%s>", (int)image->kind, image->path,
                wisp_format_hex(image->build_id).text, image->file_size, image->code_checksum, image->elf_machine,
                image->word_size, image->pid, wisp_format_hex(image->contents).text);
        for (const struct wisp_code_range *range = image->ranges; range < image->ranges + image->range_count; range++)
            fprintf(out, " %" PRIx64 ":%" PRIx64 ":%" PRIx64, range->offset, range->address, range->size);
        fputc('\n', out);
    }
}

static void print_notes(FILE *out, const struct wisp_segment *segment)
{
    WISP_FOR_EACH (mapping, &segment->mappings)
        fprintf(out, "mapping %" PRIu32 " %s %" PRIx64 " %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n",
                mapping->pid, segment->images.items[mapping->image].path, mapping->start, mapping->size,
                mapping->offset, mapping->from, mapping->to);
    WISP_FOR_EACH (loss, &segment->losses)
        fprintf(out, "loss t%" PRIu64 " %s cpu%d %" PRIu64 " %" PRIu64 "\n", loss->time,
                loss->source ? segment->sources.items[loss->source].name : "any", (int)loss->cpu, loss->lost,
                loss->throttled);
    WISP_FOR_EACH (marker, &segment->markers)
        fprintf(out, "marker t%" PRIu64 " %s %s\n", marker->time,
                marker->thread ? segment->threads.items[marker->thread].name : "any", marker->text);
    WISP_FOR_EACH (arc, &segment->arcs) {
        fprintf(out, "arc %s %s cpu%d n%" PRIu64, segment->sources.items[arc->source].name,
                segment->threads.items[arc->thread].name, (int)arc->cpu, arc->count);
        print_frame(out, segment, arc->caller);
        print_frame(out, segment, arc->callee);
        fputc('\n', out);
    }
}

static bool print_segment(void *context, const struct wisp_segment *segment)
{
    struct transcript *transcript = context;
    transcript->segments++;
    print_tables(transcript->texts[NOTES].out, segment);
    print_notes(transcript->texts[NOTES].out, segment);
    for (uint32_t join = 1; join <= 4; join++) {
        if (!wisp_segment_outer_stack(segment, join))
            continue;
        FILE *out = transcript->texts[JOINS].out;
        fprintf(out, "join%" PRIu32, join);
        print_stack(out, segment, wisp_segment_outer_stack(segment, join));
        fputc('\n', out);
    }
    return true;
}

static void print_overview(FILE *out, const struct wisp_overview *overview)
{
    WISP_FOR_EACH (property, &overview->properties)
        fprintf(out, "%s=%s\n", property->key, property->value);
    for (size_t i = 0; i < overview->findings.count; i++) {
        const struct wisp_finding *finding = &overview->findings.items[i];
        char cpus[WISP_FINDING_TEXT_SIZE];
        wisp_cpu_set_format(&finding->cpus, cpus, sizeof(cpus));
        fprintf(out, "%s %" PRIu32 " %s/%s/%s %s\n", finding->id, finding->subject, finding->message,
                finding->consequence, finding->fix, cpus);
    }
    fprintf(out, "progress %" PRIu64 " %" PRIu64 "\n", overview->progress.time, overview->progress.cpu_time);
}

struct reading read_recording(struct wisp_bytes file)
{
    static struct transcript transcript;
    transcript.segments = 0;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        free(transcript.texts[i].text);
        capture_start(&transcript.texts[i]);
    }
    WISP_SCOPED_FD fd = file_holding(file);
    WISP_SCOPED(wisp_overview_free) struct wisp_overview overview = {0};
    const struct wisp_reader_callbacks callbacks = {print_sample, print_segment, &transcript};
    struct reading reading = {0};
    reading.succeeded = wisp_read_recording(fd, "test.wisp", &callbacks, &overview, &reading.error);
    reading.is_truncated = wisp_findings_get(&overview.findings, WISP_TRUNCATED_FILE);
    reading.is_damaged = wisp_findings_get(&overview.findings, WISP_DAMAGED_FILE);
    print_overview(transcript.texts[OVERVIEW].out, &overview);
    for (size_t i = 0; i < TEXT_COUNT; i++)
        fclose(transcript.texts[i].out);
    reading.segments = transcript.segments;
    reading.samples = transcript.texts[SAMPLES].text;
    reading.notes = transcript.texts[NOTES].text;
    reading.joins = transcript.texts[JOINS].text;
    reading.overview = transcript.texts[OVERVIEW].text;
    return reading;
}
