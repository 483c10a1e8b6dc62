#include "pipeline/foreign_copy.h"

#include "base/system.h"
#include "profile/selection.h"

#define BLOCK_SIZE (64 * WISP_KIB)

/* A reviser that spares the loader most of its work: it leaves two stacks for each image, with a name and without. */
struct survey {
    struct wisp_loose_frame leaf;
    uint64_t samples;
};

static bool find_leaf(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample,
                      struct wisp_loose_stack *stack)
{
    struct survey *survey = context;
    survey->samples += sample->count;
    if (sample->stack < WISP_ENDING_LIMIT)
        return false;
    const struct wisp_frame_entry *frame = &segment->frames.items[segment->stacks.items[sample->stack].frame];
    bool has_name = frame->function && *segment->functions.items[frame->function].name;
    survey->leaf.entry =
        (struct wisp_frame_entry){.image = frame->image, .offset = has_name, .function = frame->function};
    *stack = (struct wisp_loose_stack){&survey->leaf, 1, WISP_ENDING_WHOLE};
    return true;
}

static bool find_stored_function(void *context, const struct wisp_segment *segment,
                                 const struct wisp_loose_frame *frame, struct wisp_function_entry *function)
{
    (void)context;
    if (frame->entry.function)
        *function = segment->functions.items[frame->entry.function];
    return frame->entry.function != 0;
}

static bool end_segment(void *context, const struct wisp_segment *segment)
{
    (void)context;
    (void)segment;
    return true;
}

static void add_missing_names(const struct wisp_profile *profile, struct wisp_findings *findings)
{
    const struct wisp_filters no_filters = {0};
    struct wisp_selection selection = {0};
    struct wisp_error ignored;
    if (wisp_select(&selection, profile, &no_filters, &ignored))
        for (size_t i = 0; i < selection.findings.count; i++)
            if (wisp_finding_is(&selection.findings.items[i], WISP_NO_SYMBOLS))
                wisp_findings_add(findings, &selection.findings.items[i]);
    wisp_selection_free(&selection);
}

bool wisp_survey_converted(const struct wisp_opened_input *input, struct wisp_import *import, struct wisp_error *error)
{
    struct survey survey = {0};
    const struct wisp_reviser reviser = {find_stored_function, find_leaf, end_segment, &survey, NULL};
    const struct wisp_load_options options = {
        .to = UINT64_MAX, .reviser = &reviser, .no_debug_info = true, .unites_tasks = true};
    struct wisp_profile profile = {0};
    bool is_loaded = wisp_profile_load(&profile, input->fd, input->name, &options, error);
    if (is_loaded) {
        import->tally.samples = survey.samples;
        import->findings = profile.overview.findings;
        import->has_judged_names = true;
        add_missing_names(&profile, &import->findings);
    }
    wisp_profile_free(&profile);
    return is_loaded;
}

int wisp_copy_converted(const struct wisp_opened_input *input, int out, uint64_t *size)
{
    uint8_t block[BLOCK_SIZE];
    for (*size = 0;;) {
        ssize_t part = TEMP_FAILURE_RETRY(pread(input->fd, block, sizeof(block), (off_t)*size));
        if (part == 0)
            return fdatasync(out) == 0 || errno == EINVAL || errno == EROFS ? 0 : errno; /* as pipes and devices say */
        if (part < 0 || !wisp_write_fully(out, block, (size_t)part))
            return errno;
        *size += (uint64_t)part;
    }
}
