/* Segments stay as they are. Each entry is copied before the first sample that could refer to it. */
#include "pipeline/rewrite.h"

/* The output's id for each of the input's; 0 while there is none. */
struct ids {
    WISP_VECTOR(uint32_t) of;
};

/* What has been copied of the current segment. */
struct copied {
    struct ids events, sources, threads, labels, images, frames, stacks;
    struct wisp_map joins;
    size_t functions, mappings, losses, markers;
};

struct rewriter {
    struct wisp_revision *revision;
    struct wisp_reviser reviser;
    struct wisp_import_target target;
    const struct wisp_adapter *adapter;
    struct wisp_import_tally *tally;
    struct wisp_error *error;
    struct wisp_writer *writer;
    struct wisp_overview overview;
    struct wisp_progress progress; /* the last that was written */
    struct copied copied;
    WISP_VECTOR(uint32_t) path;
    bool in_segment, out_of_memory;
};

static bool check(struct rewriter *rewriter, bool had_memory)
{
    rewriter->out_of_memory = rewriter->out_of_memory || !had_memory;
    return !rewriter->out_of_memory;
}

static uint32_t id_of(const struct ids *ids, uint32_t id)
{
    return id < ids->of.count ? ids->of.items[id] : 0;
}

static uint32_t copy_event(struct rewriter *rewriter, const struct wisp_event_entry *event)
{
    return wisp_writer_event(rewriter->writer, event);
}

static uint32_t copy_source(struct rewriter *rewriter, const struct wisp_source_entry *source)
{
    struct wisp_source_entry copy = *source;
    copy.event = id_of(&rewriter->copied.events, source->event);
    if (rewriter->adapter)
        rewriter->adapter->source(&copy);
    return wisp_writer_source(rewriter->writer, &copy);
}

static uint32_t copy_thread(struct rewriter *rewriter, const struct wisp_thread_entry *thread)
{
    return wisp_writer_thread(rewriter->writer, thread);
}

static uint32_t copy_labels(struct rewriter *rewriter, const struct wisp_labels_entry *labels)
{
    return wisp_writer_labels(rewriter->writer, labels);
}

static uint32_t copy_image(struct rewriter *rewriter, const struct wisp_image_entry *image)
{
    struct wisp_image_entry copy = *image;
    if (rewriter->adapter)
        rewriter->adapter->image(&copy);
    return wisp_writer_image(rewriter->writer, &copy);
}

/* Copies a table's new entries. `field` is zero only in one that was lost. */
#define COPY_TABLE(rewriter, segment, table, field, copy)                                  \
    for (size_t id = (rewriter)->copied.table.of.count; id < (segment)->table.count; id++) \
    check(rewriter, WISP_PUSH(&(rewriter)->copied.table.of,                                \
                              (segment)->table.items[id].field ? copy(rewriter, &(segment)->table.items[id]) : 0))

static void copy_tables(struct rewriter *rewriter, const struct wisp_segment *segment)
{
    COPY_TABLE(rewriter, segment, events, name, copy_event);
    COPY_TABLE(rewriter, segment, sources, name, copy_source);
    COPY_TABLE(rewriter, segment, threads, name, copy_thread);
    COPY_TABLE(rewriter, segment, labels, count, copy_labels);
    COPY_TABLE(rewriter, segment, images, path, copy_image);
}

static void copy_notes(struct rewriter *rewriter, const struct wisp_segment *segment)
{
    struct copied *copied = &rewriter->copied;
    while (copied->mappings < segment->mappings.count) {
        struct wisp_mapping_note mapping = segment->mappings.items[copied->mappings++];
        mapping.image = id_of(&copied->images, mapping.image);
        wisp_writer_mapping(rewriter->writer, &mapping);
    }
    while (copied->losses < segment->losses.count) {
        struct wisp_loss loss = segment->losses.items[copied->losses++];
        loss.source = id_of(&copied->sources, loss.source);
        wisp_writer_loss(rewriter->writer, &loss);
    }
    while (copied->markers < segment->markers.count) {
        struct wisp_marker marker = segment->markers.items[copied->markers++];
        marker.thread = id_of(&copied->threads, marker.thread);
        wisp_writer_marker(rewriter->writer, &marker);
    }
    const struct wisp_progress *progress = &rewriter->overview.progress;
    bool has_moved = progress->time != rewriter->progress.time || progress->cpu_time != rewriter->progress.cpu_time;
    if (has_moved && !rewriter->adapter) {
        rewriter->progress = *progress;
        wisp_writer_progress(rewriter->writer, progress);
    }
}

/* Those of generated code may come after their frames. */
static void copy_generated_functions(struct rewriter *rewriter, const struct wisp_segment *segment)
{
    while (rewriter->copied.functions < segment->functions.count) {
        struct wisp_function_entry function = segment->functions.items[rewriter->copied.functions++];
        if (!function.name || segment->images.items[function.image].kind != WISP_IMAGE_ANONYMOUS)
            continue;
        function.image = id_of(&rewriter->copied.images, function.image);
        wisp_writer_function(rewriter->writer, &function);
    }
}

static void make_room(struct rewriter *rewriter, struct ids *ids, size_t count)
{
    while (ids->of.count < count && check(rewriter, WISP_PUSH(&ids->of, 0)))
        continue;
}

static bool open_writer(struct rewriter *rewriter)
{
    if (!rewriter->writer)
        rewriter->writer = rewriter->target.open(rewriter->target.context, rewriter->error);
    return rewriter->writer != NULL;
}

static bool may_go_on(struct rewriter *rewriter)
{
    return rewriter->out_of_memory ? wisp_fail_memory(rewriter->error) : !wisp_writer_failure(rewriter->writer);
}

static bool catch_up(struct rewriter *rewriter, const struct wisp_segment *segment)
{
    if (rewriter->writer && !rewriter->in_segment)
        wisp_writer_next_segment(rewriter->writer);
    if (!open_writer(rewriter))
        return false;
    rewriter->in_segment = true;
    copy_tables(rewriter, segment);
    copy_generated_functions(rewriter, segment);
    copy_notes(rewriter, segment);
    make_room(rewriter, &rewriter->copied.frames, segment->frames.count);
    make_room(rewriter, &rewriter->copied.stacks, segment->stacks.count);
    return may_go_on(rewriter);
}

static uint32_t write_frame(struct rewriter *rewriter, const struct wisp_segment *segment,
                            const struct wisp_loose_frame *frame)
{
    const struct wisp_frame_entry *entry = &frame->entry;
    uint32_t image = id_of(&rewriter->copied.images, entry->image);
    if (entry->function && segment->images.items[entry->image].kind == WISP_IMAGE_ANONYMOUS)
        wisp_writer_forget_frame(rewriter->writer, image, entry->offset, entry->flags);
    uint32_t id = wisp_writer_find_frame(rewriter->writer, image, entry->offset, entry->flags);
    if (id)
        return id;
    struct wisp_function_entry function;
    bool found = rewriter->reviser.find_function(rewriter->reviser.context, segment, frame, &function);
    bool had_name = entry->function && *segment->functions.items[entry->function].name;
    rewriter->tally->frames_named += found && *function.name && !had_name;
    function.image = image;
    return wisp_writer_frame(rewriter->writer, image, entry->offset, entry->flags, found ? &function : NULL);
}

static uint32_t copy_frame(struct rewriter *rewriter, const struct wisp_segment *segment, uint32_t id)
{
    uint32_t *known = &rewriter->copied.frames.of.items[id];
    if (!*known)
        *known = write_frame(rewriter, segment, &(struct wisp_loose_frame){segment->frames.items[id], WISP_NO_START});
    return *known;
}

static uint32_t copy_stack(struct rewriter *rewriter, const struct wisp_segment *segment, uint32_t id)
{
    uint32_t *known = rewriter->copied.stacks.of.items;
    rewriter->path.count = 0;
    for (; id >= WISP_ENDING_LIMIT && !known[id]; id = segment->stacks.items[id].parent)
        if (!check(rewriter, WISP_PUSH(&rewriter->path, id)))
            return 0;
    uint32_t stack = id < WISP_ENDING_LIMIT ? id : known[id];
    for (size_t i = rewriter->path.count; i > 0; i--) {
        id = rewriter->path.items[i - 1];
        uint32_t frame = copy_frame(rewriter, segment, segment->stacks.items[id].frame);
        stack = known[id] = wisp_writer_stack(rewriter->writer, stack, frame);
    }
    return stack;
}

static uint32_t write_stack(struct rewriter *rewriter, const struct wisp_segment *segment,
                            const struct wisp_loose_stack *loose)
{
    uint32_t stack = loose->ending;
    for (size_t i = 0; i < loose->count; i++)
        stack = wisp_writer_stack(rewriter->writer, stack, write_frame(rewriter, segment, &loose->frames[i]));
    return stack;
}

static uint32_t copy_join(struct rewriter *rewriter, uint32_t join)
{
    uint32_t id = wisp_map_get(&rewriter->copied.joins, join, 0);
    if (join && !id) {
        id = wisp_writer_new_join(rewriter->writer);
        check(rewriter, wisp_map_put(&rewriter->copied.joins, join, 0, id));
    }
    return id;
}

static bool copy_sample(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample)
{
    struct rewriter *rewriter = context;
    const struct copied *copied = &rewriter->copied;
    if (!catch_up(rewriter, segment))
        return false;
    struct wisp_loose_stack loose;
    bool is_new = rewriter->reviser.find_stack(rewriter->reviser.context, segment, sample, &loose);

    struct wisp_sample copy = *sample;
    copy.source = id_of(&copied->sources, sample->source);
    copy.thread = id_of(&copied->threads, sample->thread);
    copy.labels = rewriter->adapter
                      ? rewriter->adapter->labels(rewriter->target.context, &rewriter->overview, segment, sample)
                      : id_of(&copied->labels, sample->labels);
    copy.stack = is_new ? write_stack(rewriter, segment, &loose) : copy_stack(rewriter, segment, sample->stack);
    copy.join = is_new ? 0 : copy_join(rewriter, sample->join);
    copy.waker_thread = id_of(&copied->threads, sample->waker_thread);
    copy.waker_stack = copy_stack(rewriter, segment, sample->waker_stack);
    wisp_writer_sample(rewriter->writer, &copy);
    rewriter->tally->samples += sample->count;
    rewriter->tally->stacks_improved += is_new ? sample->count : 0;
    return may_go_on(rewriter);
}

static void copy_arcs_and_joins(struct rewriter *rewriter, const struct wisp_segment *segment)
{
    const struct copied *copied = &rewriter->copied;
    WISP_FOR_EACH (arc, &segment->arcs) {
        struct wisp_arc copy = *arc;
        copy.source = id_of(&copied->sources, arc->source);
        copy.thread = id_of(&copied->threads, arc->thread);
        copy.caller = copy_frame(rewriter, segment, arc->caller);
        copy.callee = copy_frame(rewriter, segment, arc->callee);
        wisp_writer_arc(rewriter->writer, &copy);
    }
    for (uint32_t i = 0; i < copied->joins.capacity; i++) {
        const struct wisp_map_slot *slot = &copied->joins.slots[i];
        uint32_t outer = slot->value ? wisp_segment_outer_stack(segment, (uint32_t)slot->wide) : 0;
        if (outer)
            wisp_writer_set_join(rewriter->writer, slot->value, copy_stack(rewriter, segment, outer));
    }
}

static bool is_written(const struct wisp_findings *written, const struct wisp_finding *finding)
{
    for (size_t i = 0; i < written->count; i++)
        if (memcmp(&written->items[i], finding, sizeof(*finding)) == 0)
            return true;
    return false;
}

static void copy_overview(struct rewriter *rewriter)
{
    struct wisp_findings *findings = &rewriter->overview.findings;
    WISP_FOR_EACH (property, &rewriter->overview.properties)
        wisp_writer_property(rewriter->writer, property->key, property->value);
    wisp_revision_amend(rewriter->revision, findings);
    for (size_t i = 0; i < findings->count; i++)
        if (!is_written(wisp_writer_findings(rewriter->writer), &findings->items[i]))
            wisp_writer_finding(rewriter->writer, &findings->items[i]);
}

static void forget_segment(struct copied *copied)
{
    struct ids *all[] = {&copied->events, &copied->sources, &copied->threads, &copied->labels,
                         &copied->images, &copied->frames,  &copied->stacks};
    for (size_t i = 0; i < WISP_COUNT_OF(all); i++)
        WISP_FREE_VECTOR(&all[i]->of);
    wisp_map_free(&copied->joins);
    *copied = (struct copied){0};
}

static bool end_segment(void *context, const struct wisp_segment *segment)
{
    struct rewriter *rewriter = context;
    if (!catch_up(rewriter, segment))
        return false;
    copy_arcs_and_joins(rewriter, segment);
    check(rewriter, rewriter->reviser.end_segment(rewriter->reviser.context, segment));
    if (rewriter->adapter)
        rewriter->adapter->end_segment(rewriter->target.context);
    else
        copy_overview(rewriter);
    forget_segment(&rewriter->copied);
    rewriter->in_segment = false;
    return may_go_on(rewriter);
}

bool wisp_rewrite_adapted(const struct wisp_opened_input *input, struct wisp_revision *revision,
                          struct wisp_import_target target, const struct wisp_adapter *adapter,
                          struct wisp_import_tally *tally, struct wisp_error *error)
{
    struct rewriter rewriter = {.revision = revision,
                                .reviser = wisp_revision_reviser(revision),
                                .target = target,
                                .adapter = adapter,
                                .tally = tally,
                                .error = error};
    const struct wisp_reader_callbacks callbacks = {copy_sample, end_segment, &rewriter};
    bool copied =
        wisp_read_recording(input->fd, input->name, &callbacks, &rewriter.overview, error) && open_writer(&rewriter);
    /* The copy has an end mark and good checksums, so only these findings still tell of a cut or of damage. */
    if (copied && adapter)
        adapter->overview(target.context, &rewriter.overview);
    else if (copied)
        copy_overview(&rewriter);
    forget_segment(&rewriter.copied);
    WISP_FREE_VECTOR(&rewriter.path);
    wisp_overview_free(&rewriter.overview);
    return copied || (rewriter.writer && wisp_writer_failure(rewriter.writer));
}
