#include "pipeline/revision.h"

struct wisp_revision {
    struct wisp_builds builds;
    struct wisp_map build_of_image;
    bool out_of_memory;
};

struct wisp_revision *wisp_revision_new(const struct wisp_symbol_paths *paths, const char *recording_path,
                                        struct wisp_error *error)
{
    (void)recording_path;
    struct wisp_revision *revision = calloc(1, sizeof(*revision));
    if (!revision) {
        wisp_fail_memory(error);
        return NULL;
    }
    if (wisp_builds_init(&revision->builds, paths, error))
        return revision;
    wisp_revision_free(revision);
    return NULL;
}

void wisp_revision_free(struct wisp_revision *revision)
{
    if (!revision)
        return;
    wisp_builds_free(&revision->builds);
    free(revision);
}

/* `bias` turns the image's offsets around this one into the addresses that symbols have. NULL if there are none. */
static struct wisp_symbols *symbols_at(struct wisp_revision *revision, const struct wisp_segment *segment, uint32_t id,
                                       uint64_t offset, uint64_t *bias)
{
    const struct wisp_image_entry *image = &segment->images.items[id];
    bool is_in_code = false;
    for (size_t i = 0; i < image->range_count; i++)
        is_in_code = is_in_code || offset - image->ranges[i].offset < image->ranges[i].size;
    if (!is_in_code || (image->kind != WISP_IMAGE_FILE && image->kind != WISP_IMAGE_BUILTIN))
        return NULL;
    const struct wisp_known_build *build = wisp_builds_get(&revision->builds, image, false);
    revision->out_of_memory = revision->out_of_memory || !build;
    *bias = wisp_image_entry_address(image, offset) - offset;
    return build ? build->symbols : NULL;
}

static bool find_function(void *context, const struct wisp_segment *segment, const struct wisp_loose_frame *frame,
                          struct wisp_function_entry *function)
{
    const struct wisp_frame_entry *entry = &frame->entry;
    *function = entry->function ? segment->functions.items[entry->function]
                                : (struct wisp_function_entry){entry->image, frame->function_start, 0, ""};
    bool has_start = function->start != WISP_NO_START;
    if (*function->name)
        return true;

    uint64_t offset = wisp_lookup_offset(entry->offset, entry->flags);
    uint64_t bias = 0;
    struct wisp_symbols *symbols = symbols_at(context, segment, entry->image, offset, &bias);
    struct wisp_symbol symbol;
    if (!symbols ||
        !wisp_symbols_find(symbols, offset + bias, has_start ? function->start + bias : WISP_UNKNOWN_START, &symbol))
        return has_start;
    *function = (struct wisp_function_entry){entry->image, symbol.start - bias, symbol.size, symbol.name};
    return true;
}

static bool find_stack(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample,
                       struct wisp_loose_stack *stack)
{
    (void)context, (void)segment, (void)sample, (void)stack;
    return false;
}

static bool end_segment(void *context, const struct wisp_segment *segment)
{
    (void)segment;
    const struct wisp_revision *revision = context;
    return !revision->out_of_memory;
}

struct wisp_reviser wisp_revision_reviser(struct wisp_revision *revision)
{
    return (struct wisp_reviser){find_function, find_stack, end_segment, revision};
}

void wisp_revision_amend(const struct wisp_revision *revision, struct wisp_findings *stored)
{
    (void)revision, (void)stored;
}

void wisp_revision_explain(const struct wisp_revision *revision, struct wisp_findings *findings)
{
    for (size_t i = 0; i < revision->builds.findings.count; i++)
        wisp_findings_add(findings, &revision->builds.findings.items[i]);
}
