/* Turns .wisp recordings into sheets. The separation that OProfile applied while collecting is applied here. */
#include <inttypes.h>

#include "base/text.h"
#include "oprofile/daemon_link.h"
#include "oprofile/report_data.h"
#include "oprofile/settings.h"
#include "pipeline/revision.h"

/* The key of code whose place is not known. No function covers it. */
#define NOWHERE UINT32_MAX

enum {
    BUILD_DIGITS_SHOWN = 8
};

/* What a sample's sheet depends on, besides its images. Interned as bytes. */
struct context {
    struct wisp_stored_leaf leaf;
    const char *application, *measured;
    uint64_t unit_weight; /* if samples differ in weight: the weight that counts as one */
    bool separates_libraries, separates_kernel;
};

/* Where the last use of a frame or a stack was counted, which spares the search while the context stays. */
struct slot {
    uint32_t context, sheet, index;
};

/* Samples of one stack that are in no sheet yet. They wait until their context changes, or the segment ends. */
struct tally {
    uint64_t count;
    uint32_t context;
};

struct place {
    struct wisp_op_image *image; /* NULL until it is needed */
    uint64_t key;
    struct slot slot;
};

struct reader {
    struct wisp_op_data *data;
    struct wisp_op_settings settings;
    struct wisp_overview overview;
    struct wisp_reviser reviser;
    struct wisp_interner contexts;
    struct wisp_map sheets, counts, functions;
    uint64_t images_seen, weight_left;

    /* Of the current segment, by its ids. */
    const struct wisp_segment *segment;
    struct wisp_map context_of;
    WISP_VECTOR(struct wisp_op_image *) images;
    WISP_VECTOR(struct place) places;
    WISP_VECTOR(struct tally) tallies;
    WISP_VECTOR(struct slot) arcs;
};

#define GROW_ZEROED(vector, wanted)                                                                     \
    do {                                                                                                \
        wisp_op_check(WISP_RESERVE(vector, wanted));                                                    \
        for (; (vector)->count < (wanted); (vector)->count++)                                           \
            memset((void *)&(vector)->items[(vector)->count], 0, sizeof(__typeof__(*(vector)->items))); \
    } while (0)

/* The clock may have taken over from the cycle counter during the run, as an event that the settings do not list. */
static const struct wisp_op_event *event_of(const struct wisp_op_settings *settings, uint32_t id, const char *name)
{
    if (id <= settings->event_count && strcmp(settings->events[id - 1].recorded_as, name) == 0)
        return &settings->events[id - 1];
    const struct wisp_op_event *stood_in_for = settings->event_count ? settings->events : NULL;
    for (const struct wisp_op_event *event = settings->events; event < settings->events + settings->event_count;
         event++) {
        if (strcmp(event->recorded_as, name) == 0)
            return event;
        if (strcmp(event->recorded_as, "cycles") == 0)
            stood_in_for = event;
    }
    return stood_in_for;
}

static const char *describe_source(struct reader *reader, const struct wisp_source_entry *source)
{
    struct wisp_op_query *query = reader->data->query;
    const struct wisp_event_entry *event = &reader->segment->events.items[source->event];
    if (event->unit == WISP_UNIT_NANOSECONDS)
        return wisp_op_format(query, "CPU time, sampled by %s",
                              strcmp(source->name, "clock") == 0 ? "the clock" : source->name);
    if (strcmp(source->measured, event->name) != 0 && strcmp(source->name, "pmu-polled") != 0)
        return wisp_op_format(query, "%s, sampled by %s", source->measured, source->name);
    return NULL;
}

static void describe_event(struct reader *reader, const struct wisp_source_entry *source, struct context *context)
{
    const char *name = reader->segment->events.items[source->event].name;
    const struct wisp_op_event *event = event_of(&reader->settings, source->event, name);
    uint64_t count = event ? event->count : source->period;
    context->leaf.event = wisp_op_keep(reader->data->query, event ? event->name : name);
    context->leaf.fields[WISP_STORED_COUNT] = (int64_t)count;
    context->leaf.fields[WISP_STORED_MASK] = event ? event->unit_mask : 0;
    context->measured = describe_source(reader, source);
    context->unit_weight = strcmp(source->name, "pmu-polled") == 0 ? count : 0;
}

static const char *application_of(struct reader *reader, uint32_t labels_id)
{
    const char *path =
        labels_id ? wisp_label_value(&reader->segment->labels.items[labels_id], WISP_LABEL_APPLICATION) : NULL;
    return path ? wisp_op_keep(reader->data->query, path) : NULL;
}

static uint32_t new_context(struct reader *reader, const struct wisp_sample *sample)
{
    const struct wisp_op_settings *settings = &reader->settings;
    const struct wisp_thread_entry *thread = &reader->segment->threads.items[sample->thread];
    struct context context;
    memset(&context, 0, sizeof(context));
    describe_event(reader, &reader->segment->sources.items[sample->source], &context);
    bool has_cpu = settings->separate_cpu && sample->cpu != WISP_UNKNOWN_CPU_NUMBER;
    context.leaf.fields[WISP_STORED_TGID] = settings->separate_thread ? thread->pid : WISP_STORED_ALL;
    context.leaf.fields[WISP_STORED_TID] = settings->separate_thread ? thread->tid : WISP_STORED_ALL;
    context.leaf.fields[WISP_STORED_CPU] = has_cpu ? sample->cpu : WISP_STORED_ALL;
    context.application = application_of(reader, sample->labels);
    context.separates_libraries = settings->separate_lib || settings->separate_kernel;
    context.separates_kernel = settings->separate_kernel;
    uint32_t number = wisp_intern(&reader->contexts, &context, sizeof(context));
    wisp_op_check(number != 0);
    return number;
}

static uint32_t find_context(struct reader *reader, const struct wisp_sample *sample)
{
    uint64_t wide = (uint64_t)sample->thread << 32 | sample->labels;
    uint32_t narrow = sample->source << 16 | (reader->settings.separate_cpu ? (uint16_t)sample->cpu : 0U);
    uint32_t number = wisp_map_get(&reader->context_of, wide, narrow);
    if (!number) {
        number = new_context(reader, sample);
        wisp_op_check(wisp_map_put(&reader->context_of, wide, narrow, number));
    }
    return number;
}

static const struct context *context_numbered(const struct reader *reader, uint32_t number)
{
    return (const void *)wisp_interned(&reader->contexts, number).data;
}

static bool is_kernel(const struct wisp_image_entry *entry)
{
    return entry->kind == WISP_IMAGE_MODULE || strcmp(entry->path, WISP_KERNEL_PATH) == 0;
}

/* What OProfile would have called it. */
static const char *path_of(struct reader *reader, const struct wisp_image_entry *entry)
{
    if (entry->kind == WISP_IMAGE_MODULE && entry->path[0] == '[')
        return wisp_op_format(reader->data->query, "/%.*s", (int)strcspn(entry->path + 1, "]"), entry->path + 1);
    if (strcmp(entry->path, WISP_KERNEL_PATH) != 0)
        return entry->path;
    if (wisp_op_has_vmlinux(&reader->settings))
        return reader->settings.vmlinux;
    bool has_names = entry->kind != WISP_IMAGE_BARE_KERNEL && strcmp(reader->settings.collector, "operf") == 0;
    return has_names ? WISP_STORED_KALLSYMS : WISP_STORED_NO_VMLINUX;
}

static struct wisp_op_image *add_image(struct reader *reader, const struct wisp_image_entry *entry, const char *path)
{
    struct wisp_op_query *query = reader->data->query;
    const char *build = wisp_op_format(query, "%d %" PRIx32 " %s", entry->kind, entry->code_checksum,
                                       wisp_format_hex(entry->build_id).text);
    struct wisp_op_image *image =
        wisp_op_data_image(reader->data, path, (struct wisp_bytes){(const uint8_t *)build, strlen(build)});
    image->last_seen = ++reader->images_seen;
    if (image->is_recorded)
        return image;
    uint8_t *build_id = wisp_op_allocate(query, entry->build_id.size, 1);
    if (entry->build_id.size)
        memcpy(build_id, entry->build_id.data, entry->build_id.size);
    image->is_recorded = true;
    image->is_kernel = is_kernel(entry);
    image->entry = *entry;
    image->entry.path = wisp_op_keep(query, entry->path);
    image->entry.build_id.data = build_id;
    image->entry.contents = (struct wisp_bytes){0};
    return image;
}

static struct wisp_op_image *anonymous_image(struct reader *reader, uint32_t id, uint64_t address, uint64_t *start)
{
    const struct wisp_image_entry *entry = &reader->segment->images.items[id];
    uint64_t end = (address | UINT32_MAX) + 1;
    *start = address & ~(uint64_t)UINT32_MAX;
    WISP_FOR_EACH (mapping, &reader->segment->mappings) {
        if (mapping->image == id && address - mapping->start < mapping->size) {
            *start = mapping->start;
            end = mapping->start + mapping->size;
        }
    }
    const char *path = wisp_op_format(reader->data->query, "anon (tgid:%" PRIu32 " range:0x%" PRIx64 "-0x%" PRIx64 ")",
                                      entry->pid, *start, end);
    return add_image(reader, entry, path);
}

static struct wisp_op_image *image_of(struct reader *reader, uint32_t id)
{
    const struct wisp_image_entry *entry = &reader->segment->images.items[id];
    if (!reader->images.items[id])
        reader->images.items[id] = add_image(reader, entry, path_of(reader, entry));
    return reader->images.items[id];
}

/* `base` is the offset that the image's keys count from. A function grows to cover every key that was found in it. */
static void add_function(struct reader *reader, const struct wisp_frame_entry *frame, const struct place *place,
                         uint64_t base)
{
    struct wisp_function_entry function;
    if (!reader->reviser.find_function(reader->reviser.context, reader->segment,
                                       &(struct wisp_loose_frame){.entry = *frame, .function_start = WISP_NO_START},
                                       &function) ||
        !*function.name || function.start - base > place->key)
        return;
    struct wisp_op_image *image = place->image;
    uint32_t number = wisp_map_get(&reader->functions, function.start, image->index);
    if (!number) {
        struct wisp_op_symbol symbol = {.start = function.start - base, .size = function.size};
        symbol.address = wisp_image_entry_address(&image->entry, function.start);
        symbol.name = wisp_op_keep(reader->data->query, function.name);
        number = (uint32_t)image->symbols.count + 1;
        wisp_op_check(WISP_PUSH(&image->symbols, symbol) &&
                      wisp_map_put(&reader->functions, function.start, image->index, number));
    }
    struct wisp_op_symbol *symbol = &image->symbols.items[number - 1];
    symbol->size = WISP_MAX(symbol->size, place->key - symbol->start + 1);
}

static struct place *place_of(struct reader *reader, uint32_t frame_id)
{
    struct place *place = &reader->places.items[frame_id];
    if (place->image)
        return place;
    const struct wisp_frame_entry *frame = &reader->segment->frames.items[frame_id];
    enum wisp_image_kind kind = reader->segment->images.items[frame->image].kind;
    uint64_t offset = wisp_lookup_offset(frame->offset, frame->flags);
    uint64_t base = 0;
    place->image = kind == WISP_IMAGE_ANONYMOUS ? anonymous_image(reader, frame->image, offset, &base)
                                                : image_of(reader, frame->image);
    place->key = kind == WISP_IMAGE_UNKNOWN ? NOWHERE : offset - base;
    add_function(reader, frame, place, base);
    return place;
}

/* NULL if the image is its own application. */
static const char *owner_of(const struct context *context, const struct wisp_op_image *image)
{
    bool is_separated = image->is_kernel ? context->separates_kernel
                                         : context->separates_libraries || image->entry.kind != WISP_IMAGE_FILE;
    return is_separated && context->application != image->path ? context->application : NULL;
}

static uint32_t find_sheet(struct reader *reader, uint32_t context_number, struct wisp_op_image *image,
                           struct wisp_op_image *callee)
{
    uint64_t images = (uint64_t)image->index << 32 | (callee ? callee->index + 1 : 0);
    uint32_t number = wisp_map_get(&reader->sheets, images, context_number);
    if (number)
        return number - 1;
    const struct context *context = context_numbered(reader, context_number);
    struct wisp_op_sheet sheet = {.application = owner_of(context, image),
                                  .image = image,
                                  .callee = callee,
                                  .leaf = context->leaf,
                                  .measured = context->measured};
    sheet.cpu_name = wisp_op_keep(reader->data->query, reader->settings.cpu_name);
    sheet.header.megahertz = reader->settings.cpu_mhz;
    wisp_op_check(WISP_PUSH(&reader->data->sheets, sheet) &&
                  wisp_map_put(&reader->sheets, images, context_number, (uint32_t)reader->data->sheets.count));
    return (uint32_t)reader->data->sheets.count - 1;
}

static struct slot find_slot(struct reader *reader, uint32_t context, const struct place *place,
                             const struct place *callee)
{
    uint32_t sheet = find_sheet(reader, context, place->image, callee ? callee->image : NULL);
    uint64_t key = callee ? wisp_arc_key(place->key, callee->key) : place->key;
    wisp_stored_counts *counts = &reader->data->sheets.items[sheet].counts;
    uint32_t number = wisp_map_get(&reader->counts, key, sheet);
    if (!number) {
        number = (uint32_t)counts->count + 1;
        wisp_op_check(WISP_PUSH(counts, (struct wisp_stored_count){key, 0}) &&
                      wisp_map_put(&reader->counts, key, sheet, number));
    }
    return (struct slot){context, sheet, number - 1};
}

static void add_to_slot(struct reader *reader, const struct slot *slot, uint64_t count)
{
    reader->data->sheets.items[slot->sheet].counts.items[slot->index].count += count;
}

static void count_arcs(struct reader *reader, uint32_t context, uint32_t stack, uint64_t count)
{
    const struct wisp_stack_entry *stacks = reader->segment->stacks.items;
    GROW_ZEROED(&reader->arcs, reader->segment->stacks.count);
    for (uint32_t depth = 0; depth < reader->settings.callgraph && stacks[stack].parent >= WISP_ENDING_LIMIT; depth++) {
        struct slot *slot = &reader->arcs.items[stack];
        uint32_t parent = stacks[stack].parent;
        if (slot->context != context)
            *slot = find_slot(reader, context, place_of(reader, stacks[parent].frame),
                              place_of(reader, stacks[stack].frame));
        add_to_slot(reader, slot, count);
        stack = parent;
    }
}

static void begin_segment(struct reader *reader, const struct wisp_segment *segment)
{
    reader->segment = segment;
    reader->settings = (struct wisp_op_settings){0};
    const char *text = wisp_overview_property(&reader->overview, WISP_PROPERTY_OPROFILE);
    struct wisp_error error;
    if (!*text)
        reader->settings.callgraph = WISP_MAX_STACK_DEPTH;
    else if (!wisp_op_settings_parse(&reader->settings, text, "a recording's settings", &error))
        wisp_op_say("warning: %s", error.finding.message);
}

static uint64_t count_of(struct reader *reader, const struct context *context, const struct wisp_sample *sample)
{
    if (!context->unit_weight)
        return sample->count;
    uint64_t weight = reader->weight_left + sample->weight;
    reader->weight_left = weight % context->unit_weight;
    return weight / context->unit_weight;
}

static void settle_tally(struct reader *reader, uint32_t stack)
{
    struct tally *tally = &reader->tallies.items[stack];
    if (tally->count == 0)
        return;
    struct place *place = place_of(reader, reader->segment->stacks.items[stack].frame);
    if (place->slot.context != tally->context)
        place->slot = find_slot(reader, tally->context, place, NULL);
    add_to_slot(reader, &place->slot, tally->count);
    if (reader->data->wants_arcs)
        count_arcs(reader, tally->context, stack, tally->count);
    tally->count = 0;
}

static void cover_segment(struct reader *reader)
{
    GROW_ZEROED(&reader->images, reader->segment->images.count);
    GROW_ZEROED(&reader->places, reader->segment->frames.count);
    GROW_ZEROED(&reader->tallies, reader->segment->stacks.count);
}

static bool take_sample(void *argument, const struct wisp_segment *segment, const struct wisp_sample *sample)
{
    struct reader *reader = argument;
    if (sample->state != WISP_STATE_RUNNING || sample->stack < WISP_ENDING_LIMIT)
        return true;
    if (!reader->segment)
        begin_segment(reader, segment);
    cover_segment(reader);
    uint32_t context = find_context(reader, sample);
    struct tally *tally = &reader->tallies.items[sample->stack];
    if (tally->context != context)
        settle_tally(reader, sample->stack);
    tally->context = context;
    tally->count += count_of(reader, context_numbered(reader, context), sample);
    return true;
}

static void forget_segment(struct reader *reader)
{
    reader->segment = NULL;
    wisp_map_free(&reader->context_of);
    WISP_FREE_VECTOR(&reader->images);
    WISP_FREE_VECTOR(&reader->places);
    WISP_FREE_VECTOR(&reader->tallies);
    WISP_FREE_VECTOR(&reader->arcs);
}

static bool end_segment(void *argument, const struct wisp_segment *segment)
{
    struct reader *reader = argument;
    for (uint32_t stack = 0; stack < reader->tallies.count; stack++)
        settle_tally(reader, stack);
    WISP_FOR_EACH (loss, &segment->losses)
        reader->data->lost += loss->lost;
    wisp_op_check(reader->reviser.end_segment(reader->reviser.context, segment));
    forget_segment(reader);
    return true;
}

static bool daemon_is_running(void)
{
    struct wisp_daemon_reply reply;
    return wisp_daemon_order(WISP_ORDER_ASK, &reply) != WISP_DAEMON_ABSENT;
}

static void keep_findings(struct reader *reader, const struct wisp_revision *revision, bool is_newest)
{
    struct wisp_findings *findings = &reader->overview.findings;
    wisp_revision_amend(revision, findings);
    wisp_revision_explain(revision, findings);
    for (const struct wisp_finding *finding = findings->items; finding < findings->items + findings->count; finding++) {
        bool is_growing = is_newest && wisp_finding_is(finding, WISP_TRUNCATED_FILE) && daemon_is_running();
        bool is_unused = !reader->data->wants_arcs && wisp_finding_is(finding, WISP_BROKEN_STACKS);
        if (!is_growing && !is_unused)
            wisp_findings_add(&reader->data->findings, finding);
    }
}

static void read_recording(struct reader *reader, const char *path, bool is_newest)
{
    if (reader->data->query->verbose)
        wisp_op_say("reading %s", path);
    struct wisp_error error;
    struct wisp_file file = WISP_NO_FILE;
    bool is_open = wisp_file_open(&file, path) || wisp_fail_errno(&error, "cannot read %s", path);
    struct wisp_revision *revision = is_open ? wisp_revision_new(&reader->data->symbol_paths, path, &error) : NULL;
    if (revision)
        reader->reviser = wisp_revision_reviser(revision);
    const struct wisp_reader_callbacks callbacks = {take_sample, end_segment, reader};
    if (revision && wisp_read_recording(file.fd, path, &callbacks, &reader->overview, &error))
        keep_findings(reader, revision, is_newest);
    else
        wisp_op_say("warning: %s; its samples are left out", error.finding.message);
    wisp_file_close(&file);
    wisp_revision_free(revision);
    wisp_overview_free(&reader->overview);
    reader->overview = (struct wisp_overview){0};
    forget_segment(reader);
}

static void mark_earlier_build(struct wisp_op_data *data, struct wisp_op_image *image)
{
    WISP_FOR_EACH (other, &data->images) {
        if ((*other)->path != image->path || (*other)->last_seen <= image->last_seen)
            continue;
        struct wisp_short_text build = wisp_format_build(wisp_build_of_image(&image->entry));
        image->name = wisp_op_format(data->query, "%s (earlier build %.*s)", image->path, BUILD_DIGITS_SHOWN,
                                     strrchr(build.text, ' ') + 1);
        return;
    }
}

void wisp_op_read_recordings(struct wisp_op_data *data)
{
    WISP_SCOPED_MEMORY struct reader *reader = calloc(1, sizeof(*reader));
    wisp_op_check(reader != NULL);
    reader->data = data;
    for (size_t i = 0; i < data->recordings.count; i++)
        read_recording(reader, data->recordings.items[i], i + 1 == data->recordings.count);
    wisp_interner_free(&reader->contexts);
    wisp_map_free(&reader->sheets);
    wisp_map_free(&reader->counts);
    wisp_map_free(&reader->functions);

    WISP_FOR_EACH (image, &data->images)
        if ((*image)->is_recorded && (*image)->entry.kind == WISP_IMAGE_FILE)
            mark_earlier_build(data, *image);
    WISP_FOR_EACH (sheet, &data->sheets)
        if (!sheet->application)
            sheet->application = sheet->image->name;
}
