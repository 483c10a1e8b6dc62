/*
 * pprof's profile.proto. Each entry is written when it is first needed, so ids are dense and in order, as Parca
 * demands. Addresses are link-time ones, so that one build is one mapping in however many processes it ran.
 */
#include "base/text.h"
#include "view/export_formats.h"
#include "view/gzip.h"
#include "view/page_style.h"
#include "view/protobuf.h"

/* The fields of each message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_SAMPLE_TYPE,

    TYPE_NAME = 1,
    TYPE_UNIT,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES,
    SAMPLE_LABEL,

    LABEL_KEY = 1,
    LABEL_TEXT,
    LABEL_NUMBER,
    LABEL_UNIT,

    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES,

    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE,

    LINE_FUNCTION = 1,
    LINE_NUMBER,

    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_FILE = 4,
};

struct pprof {
    const struct wisp_selection *selection;
    const struct wisp_profile *profile;
    struct wisp_buffer file;
    struct wisp_buffer entry, part;         /* a message of the profile, and one within that */
    struct wisp_buffer sample, sample_part; /* the same for a sample, during which other entries are written */
    struct wisp_interner strings, raw_strings;
    WISP_VECTOR(uint32_t) string_of_raw;
    struct wisp_capture shown;
    struct wisp_map mappings, functions, locations;
    WISP_VECTOR(uint32_t) events; /* those that have columns */
    uint64_t *image_ends;         /* just above each image's highest offset */
};

static bool check(struct pprof *pprof, bool had_memory)
{
    pprof->file.failed = pprof->file.failed || !had_memory;
    return had_memory;
}

/* A string must be UTF-8, and pprof passes it on to terminals. */
static uint32_t string(struct pprof *pprof, const char *text)
{
    uint32_t raw = wisp_intern(&pprof->raw_strings, text, strlen(text));
    if (!check(pprof, raw && !pprof->file.failed))
        return 0;
    if (raw <= pprof->string_of_raw.count)
        return pprof->string_of_raw.items[raw - 1];
    const char *shown = wisp_capture_shown(&pprof->shown, text, SIZE_MAX);
    uint32_t number = wisp_intern(&pprof->strings, shown, strlen(shown));
    return check(pprof, number && WISP_PUSH(&pprof->string_of_raw, number - 1)) ? number - 1 : 0;
}

static void put_string(struct pprof *pprof, struct wisp_buffer *message, unsigned field, const char *text)
{
    wisp_protobuf_number(message, field, string(pprof, text));
}

static uint32_t new_id(struct pprof *pprof, struct wisp_map *ids, uint64_t wide, uint32_t narrow)
{
    uint32_t id = ids->count + 1;
    check(pprof, wisp_map_put(ids, wide, narrow, id));
    return id;
}

/* Offsets that no range of the image covers get one more, where addresses are offsets. */
static struct wisp_code_range range_at(const struct pprof *pprof, uint32_t image, uint64_t offset, uint32_t *index)
{
    const struct wisp_image_entry *entry = &pprof->profile->images.items[image].entry;
    for (*index = 0; *index < entry->range_count; ++*index)
        if (offset - entry->ranges[*index].offset < entry->ranges[*index].size)
            return entry->ranges[*index];
    return (struct wisp_code_range){.size = pprof->image_ends[image]};
}

static uint32_t mapping_at(struct pprof *pprof, uint32_t image, uint64_t offset)
{
    uint32_t index = 0;
    struct wisp_code_range range = range_at(pprof, image, offset, &index);
    uint32_t id = wisp_map_get(&pprof->mappings, image, index);
    if (id)
        return id;
    const struct wisp_profile_image *own = &pprof->profile->images.items[image];
    struct wisp_buffer *entry = &pprof->entry;
    uint64_t start = range.address + own->files.kernel_origin;
    id = new_id(pprof, &pprof->mappings, image, index);
    wisp_protobuf_number(entry, MAPPING_ID, id);
    wisp_protobuf_number(entry, MAPPING_START, start);
    wisp_protobuf_number(entry, MAPPING_LIMIT, start + range.size);
    wisp_protobuf_number(entry, MAPPING_OFFSET, range.offset);
    put_string(pprof, entry, MAPPING_PATH, own->entry.path);
    put_string(pprof, entry, MAPPING_BUILD_ID, wisp_format_hex(own->entry.build_id).text);
    /* Without this, pprof would take names from whatever file has that path on its machine. */
    wisp_protobuf_number(entry, MAPPING_HAS_FUNCTIONS, true);
    for (unsigned field = MAPPING_HAS_FILES; field <= MAPPING_HAS_INLINES; field++)
        wisp_protobuf_number(entry, field, own->files.lines != NULL);
    wisp_protobuf_nest(&pprof->file, PROFILE_MAPPING, entry);
    return id;
}

/* In pprof, the file belongs to the function and not to the line. */
static uint32_t function_of(struct pprof *pprof, const struct wisp_profile_line *line)
{
    uint32_t id = wisp_map_get(&pprof->functions, (uintptr_t)line->file, line->function);
    if (id)
        return id;
    id = new_id(pprof, &pprof->functions, (uintptr_t)line->file, line->function);
    wisp_protobuf_number(&pprof->part, FUNCTION_ID, id);
    put_string(pprof, &pprof->part, FUNCTION_NAME, pprof->profile->functions.items[line->function].name);
    put_string(pprof, &pprof->part, FUNCTION_FILE, line->file ? line->file : "");
    wisp_protobuf_nest(&pprof->file, PROFILE_FUNCTION, &pprof->part);
    return id;
}

/* `frame` is the innermost at its address. */
static uint32_t location_of(struct pprof *pprof, uint32_t frame)
{
    const struct wisp_profile *profile = pprof->profile;
    const struct wisp_profile_frame *own = &profile->frames.items[frame];
    uint32_t id = wisp_map_get(&pprof->locations, frame, 0);
    if (id)
        return id;
    uint32_t image = profile->functions.items[own->function].image;
    if (image != WISP_NONE) {
        uint64_t offset = wisp_lookup_offset(own->offset, own->flags);
        uint32_t mapping = mapping_at(pprof, image, offset);
        wisp_protobuf_number(&pprof->entry, LOCATION_MAPPING, mapping);
        wisp_protobuf_number(&pprof->entry, LOCATION_ADDRESS, wisp_link_address(&profile->images.items[image], offset));
    }
    id = new_id(pprof, &pprof->locations, frame, 0);
    wisp_protobuf_number(&pprof->entry, LOCATION_ID, id);
    for (; frame != WISP_NONE; frame = profile->frames.items[frame].inlined_in) {
        const struct wisp_profile_line *line = &profile->lines.items[profile->frames.items[frame].line];
        uint32_t function = function_of(pprof, line);
        wisp_protobuf_number(&pprof->part, LINE_FUNCTION, function);
        wisp_protobuf_number(&pprof->part, LINE_NUMBER, line->number);
        wisp_protobuf_nest(&pprof->entry, LOCATION_LINE, &pprof->part);
    }
    wisp_protobuf_nest(&pprof->file, PROFILE_LOCATION, &pprof->entry);
    return id;
}

static void put_locations(struct pprof *pprof, uint32_t stack)
{
    const struct wisp_profile *profile = pprof->profile;
    for (bool is_covered = false; stack != WISP_NONE; stack = profile->stacks.items[stack].parent) {
        uint32_t frame = profile->stacks.items[stack].frame;
        if (!is_covered)
            wisp_put_varint(&pprof->sample_part, location_of(pprof, frame));
        is_covered = profile->frames.items[frame].inlined_in != WISP_NONE;
    }
    wisp_protobuf_nest(&pprof->sample, SAMPLE_LOCATIONS, &pprof->sample_part);
}

static void put_text_label(struct pprof *pprof, const char *key, const char *text)
{
    if (!*text)
        return;
    put_string(pprof, &pprof->sample_part, LABEL_KEY, key);
    put_string(pprof, &pprof->sample_part, LABEL_TEXT, text);
    wisp_protobuf_nest(&pprof->sample, SAMPLE_LABEL, &pprof->sample_part);
}

/* pprof drops a 0 that has no unit. */
static void put_number_label(struct pprof *pprof, const char *key, uint32_t number)
{
    put_string(pprof, &pprof->sample_part, LABEL_KEY, key);
    wisp_protobuf_number(&pprof->sample_part, LABEL_NUMBER, number);
    put_string(pprof, &pprof->sample_part, LABEL_UNIT, "count");
    wisp_protobuf_nest(&pprof->sample, SAMPLE_LABEL, &pprof->sample_part);
}

static void put_sample(struct pprof *pprof, const struct wisp_cell *cell)
{
    const struct wisp_profile_thread *thread = &pprof->profile->threads.items[cell->thread];
    put_locations(pprof, cell->stack);
    WISP_FOR_EACH (event, &pprof->events) {
        bool is_own = *event == pprof->profile->sources.items[cell->source].event;
        wisp_put_varint(&pprof->sample_part, is_own ? cell->amount.samples : 0);
        wisp_put_varint(&pprof->sample_part, is_own ? cell->amount.weight : 0);
    }
    wisp_protobuf_nest(&pprof->sample, SAMPLE_VALUES, &pprof->sample_part);
    put_text_label(pprof, "device", wisp_thread_device(pprof->profile, thread));
    put_text_label(pprof, "process", thread->process_name);
    put_text_label(pprof, "thread", thread->name);
    put_number_label(pprof, "pid", thread->pid);
    put_number_label(pprof, "tid", thread->tid);
    if (cell->cpu != WISP_UNKNOWN_CPU_NUMBER)
        put_number_label(pprof, "cpu", cell->cpu);
    wisp_protobuf_nest(&pprof->file, PROFILE_SAMPLE, &pprof->sample);
}

static void put_type(struct pprof *pprof, unsigned field, const char *name, enum wisp_unit unit)
{
    put_string(pprof, &pprof->entry, TYPE_NAME, name);
    put_string(pprof, &pprof->entry, TYPE_UNIT, unit == WISP_UNIT_NANOSECONDS ? "nanoseconds" : "count");
    wisp_protobuf_nest(&pprof->file, field, &pprof->entry);
}

/* Each event has two columns: its samples, and their weight. */
static void put_sample_types(struct pprof *pprof)
{
    const struct wisp_selection *selection = pprof->selection;
    for (uint32_t event = 0; event < pprof->profile->events.count; event++)
        if (selection->filters.event ? event == selection->event : selection->samples_of_event.items[event] > 0)
            check(pprof, WISP_PUSH(&pprof->events, event));
    WISP_FOR_EACH (index, &pprof->events) {
        const struct wisp_profile_event *event = &pprof->profile->events.items[*index];
        char name[WISP_FINDING_TEXT_SIZE];
        snprintf(name, sizeof(name), "%s_samples", event->name);
        bool is_plain = pprof->events.count == 1 && strcmp(event->name, "samples") != 0;
        put_type(pprof, PROFILE_SAMPLE_TYPE, is_plain ? "samples" : name, WISP_UNIT_EVENTS);
        put_type(pprof, PROFILE_SAMPLE_TYPE, event->name, event->unit);
    }
}

static void put_description(struct pprof *pprof)
{
    const struct wisp_selection *selection = pprof->selection;
    const struct wisp_profile *profile = pprof->profile;
    const struct wisp_profile_event *event = &profile->events.items[selection->event];
    const char *start = wisp_overview_property(&profile->overview, WISP_PROPERTY_START_REALTIME);
    put_string(pprof, &pprof->file, PROFILE_DEFAULT_SAMPLE_TYPE, event->name);
    put_type(pprof, PROFILE_PERIOD_TYPE, event->unit == WISP_UNIT_NANOSECONDS ? "cpu" : event->name, event->unit);
    wisp_protobuf_number(&pprof->file, PROFILE_PERIOD, selection->total.weight / selection->total.samples);
    wisp_protobuf_number(&pprof->file, PROFILE_TIME, strtoull(start, NULL, 10));
    wisp_protobuf_number(&pprof->file, PROFILE_DURATION, profile->duration);
    put_string(pprof, &pprof->file, PROFILE_COMMENT, wisp_profile_title(profile));
    for (size_t i = 0; i < selection->findings.count; i++) {
        const struct wisp_finding *finding = &selection->findings.items[i];
        char comment[sizeof(finding->message) + sizeof(finding->id) + sizeof("wisprof:  []")];
        snprintf(comment, sizeof(comment), "wisprof: %s [%s]", finding->message, finding->id);
        put_string(pprof, &pprof->file, PROFILE_COMMENT, comment);
    }
}

static void measure_images(struct pprof *pprof)
{
    WISP_FOR_EACH (frame, &pprof->profile->frames) {
        uint32_t image = pprof->profile->functions.items[frame->function].image;
        if (image != WISP_NONE)
            pprof->image_ends[image] = WISP_MAX(pprof->image_ends[image], frame->offset + 1);
    }
}

static bool encode(struct pprof *pprof)
{
    const struct wisp_selection *selection = pprof->selection;
    const struct wisp_profile *profile = pprof->profile;
    WISP_SCOPED_MEMORY bool *is_wanted =
        wisp_mark_cells(selection, selection->filters.event ? selection->event : WISP_NONE);
    uint32_t main_image = WISP_NONE;
    pprof->image_ends = calloc(profile->images.count + 1, sizeof(uint64_t));
    if (!is_wanted || !pprof->image_ends || !wisp_find_main_image(selection, &main_image))
        return false;

    string(pprof, ""); /* it must be the first */
    measure_images(pprof);
    put_sample_types(pprof);
    put_description(pprof);
    if (main_image != WISP_NONE)
        mapping_at(pprof, main_image, profile->images.items[main_image].entry.ranges[0].offset);
    for (size_t cell = 0; cell < profile->cells.count; cell++)
        if (is_wanted[cell] && profile->cells.items[cell].amount.samples > 0)
            put_sample(pprof, &profile->cells.items[cell]);
    WISP_FOR_EACH (text, &pprof->strings.entries)
        wisp_protobuf_bytes(&pprof->file, PROFILE_STRING, text->data, text->size);
    return !pprof->file.failed && !pprof->shown.failed;
}

static void free_pprof(struct pprof *pprof)
{
    struct wisp_buffer *buffers[] = {&pprof->file, &pprof->entry, &pprof->part, &pprof->sample, &pprof->sample_part};
    for (size_t i = 0; i < WISP_COUNT_OF(buffers); i++)
        wisp_buffer_free(buffers[i]);
    wisp_interner_free(&pprof->strings);
    wisp_interner_free(&pprof->raw_strings);
    WISP_FREE_VECTOR(&pprof->string_of_raw);
    wisp_capture_free(&pprof->shown);
    wisp_map_free(&pprof->mappings);
    wisp_map_free(&pprof->functions);
    wisp_map_free(&pprof->locations);
    WISP_FREE_VECTOR(&pprof->events);
    free(pprof->image_ends);
}

bool wisp_write_pprof(const struct wisp_export *export, struct wisp_error *error)
{
    WISP_SCOPED(free_pprof)
    struct pprof pprof = {.selection = export->selection, .profile = export->selection->profile};
    if (!encode(&pprof))
        return wisp_fail_memory(error);
    FILE *out = export->open(export->context, error);
    return out &&
           (wisp_write_gzip(out, (struct wisp_bytes){pprof.file.data, pprof.file.size}) || wisp_fail_memory(error));
}
