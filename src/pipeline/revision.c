#include "pipeline/revision.h"

#include "pipeline/debug_files.h"
#include "pipeline/late_names.h"
#include "pipeline/rewalk.h"
#include "pipeline/verdicts.h"
#include "pipeline/vmlinux.h"

struct wisp_revision {
    struct wisp_builds builds;
    struct wisp_vmlinux vmlinux;
    struct wisp_rewalk rewalk;
    struct wisp_late_names late_names;
    bool out_of_memory;
    bool has_snapshots;

    /* In samples. Whether one with a join is cut shows at its segment's end. */
    uint64_t samples, improved, cut;
    struct wisp_map samples_of_join;
};

struct wisp_revision *wisp_revision_new(const struct wisp_symbol_paths *paths, const char *recording_path,
                                        struct wisp_error *error)
{
    struct wisp_revision *revision = calloc(1, sizeof(*revision));
    if (!revision) {
        wisp_fail_memory(error);
        return NULL;
    }
    revision->rewalk.builds = &revision->builds;
    if (wisp_vmlinux_init(&revision->vmlinux, &revision->builds, paths->vmlinux, recording_path, error) &&
        wisp_builds_init(&revision->builds, paths, error))
        return revision;
    wisp_revision_free(revision);
    return NULL;
}

void wisp_revision_free(struct wisp_revision *revision)
{
    if (!revision)
        return;
    wisp_late_names_free(&revision->late_names);
    wisp_rewalk_free(&revision->rewalk);
    wisp_vmlinux_free(&revision->vmlinux);
    wisp_builds_free(&revision->builds);
    wisp_map_free(&revision->samples_of_join);
    free(revision);
}

/* `bias` turns the image's offsets around this one into the addresses that symbols have. NULL if there are none. */
static struct wisp_symbols *symbols_at(struct wisp_revision *revision, const struct wisp_segment *segment, uint32_t id,
                                       uint64_t offset, uint64_t *bias)
{
    const struct wisp_image_entry *image = &segment->images.items[id];
    if (image->kind == WISP_IMAGE_BARE_KERNEL) {
        struct wisp_symbols *symbols = wisp_vmlinux_symbols(&revision->vmlinux, segment, image);
        *bias = revision->vmlinux.origin;
        return symbols;
    }
    /* An import knows no ranges of a file that it did not find. */
    bool lacks_ranges = image->range_count == 0 && image->build_id.size > 0;
    bool is_in_code = lacks_ranges;
    for (size_t i = 0; i < image->range_count; i++)
        is_in_code = is_in_code || offset - image->ranges[i].offset < image->ranges[i].size;
    if (!is_in_code || (image->kind != WISP_IMAGE_FILE && image->kind != WISP_IMAGE_BUILTIN))
        return NULL;
    const struct wisp_known_build *build = wisp_builds_get(&revision->builds, image, revision->has_snapshots);
    revision->out_of_memory = revision->out_of_memory || !build;
    uint64_t address = wisp_image_entry_address(image, offset);
    if (!build || (lacks_ranges && !wisp_elf_code_address(&build->files.binary, offset, &address)))
        return NULL;
    *bias = address - offset;
    return build->symbols;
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
    if (segment->images.items[entry->image].kind == WISP_IMAGE_ANONYMOUS) {
        struct wisp_revision *revision = context;
        const struct wisp_function_entry *late =
            wisp_find_late_name(&revision->late_names, segment, entry->image, offset);
        if (late)
            *function = *late;
        return late != NULL;
    }
    uint64_t bias = 0;
    struct wisp_symbols *symbols = symbols_at(context, segment, entry->image, offset, &bias);
    struct wisp_symbol symbol;
    if (!symbols ||
        !wisp_symbols_find(symbols, offset + bias, has_start ? function->start + bias : WISP_UNKNOWN_START, &symbol))
        return has_start;
    *function = (struct wisp_function_entry){entry->image, symbol.start - bias, symbol.size, symbol.name};
    return true;
}

static struct wisp_inline_chain find_lines(void *context, const struct wisp_segment *segment,
                                           const struct wisp_frame_entry *frame)
{
    struct wisp_revision *revision = context;
    const struct wisp_image_entry *image = &segment->images.items[frame->image];
    struct wisp_inline_chain chain = {0};
    const struct wisp_debug_files *files = wisp_debug_files_get(&revision->builds, image, revision->vmlinux.path);
    revision->out_of_memory = revision->out_of_memory || !files;
    if (!files || !files->lines || (image->kind == WISP_IMAGE_FILE && image->range_count == 0))
        return chain;
    uint64_t address = wisp_image_entry_address(image, wisp_lookup_offset(frame->offset, frame->flags));
    if (image->kind == WISP_IMAGE_BARE_KERNEL && !wisp_vmlinux_symbols(&revision->vmlinux, segment, image))
        return chain;
    address += image->kind == WISP_IMAGE_BARE_KERNEL ? revision->vmlinux.origin : files->kernel_text;
    revision->out_of_memory = !wisp_lines_find(files->lines, address, &chain) || revision->out_of_memory;
    return chain;
}

bool wisp_revision_files(struct wisp_revision *revision, const struct wisp_image_entry *image,
                         struct wisp_image_files *files)
{
    const struct wisp_debug_files *debug = wisp_debug_files_get(&revision->builds, image, revision->vmlinux.path);
    const struct wisp_known_build *build = wisp_builds_entry(&revision->builds, image);
    if (!debug || !build)
        return false;
    *files = debug->account;
    if (build->symbols)
        files->names = build->files.debug_path ? build->files.debug_path : build->files.binary_path;
    if (image->kind == WISP_IMAGE_BARE_KERNEL && revision->vmlinux.used == &revision->vmlinux.given)
        files->names = revision->vmlinux.path;
    files->kernel_origin = image->kind == WISP_IMAGE_BARE_KERNEL ? revision->vmlinux.origin : debug->kernel_text;
    return true;
}

static void count_ending(struct wisp_revision *revision, const struct wisp_sample *sample, unsigned ending,
                         uint32_t join)
{
    revision->samples += sample->count;
    if (ending <= WISP_ENDING_FLAT)
        return;
    if (!join || sample->count > 1 ||
        !wisp_map_put(&revision->samples_of_join, join, 0, wisp_map_get(&revision->samples_of_join, join, 0) + 1))
        revision->cut += sample->count;
}

static bool find_stack(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample,
                       struct wisp_loose_stack *stack)
{
    struct wisp_revision *revision = context;
    revision->has_snapshots = revision->has_snapshots || sample->snapshot;
    if (sample->snapshot && wisp_rewalk_sample(&revision->rewalk, segment, sample, stack)) {
        revision->improved += sample->count;
        count_ending(revision, sample, stack->ending, 0);
        return true;
    }
    unsigned ending = sample->stack < WISP_ENDING_LIMIT ? sample->stack : segment->stacks.items[sample->stack].ending;
    count_ending(revision, sample, ending, sample->join);
    return false;
}

static bool end_segment(void *context, const struct wisp_segment *segment)
{
    struct wisp_revision *revision = context;
    for (uint32_t i = 0; i < revision->samples_of_join.capacity; i++) {
        const struct wisp_map_slot *slot = &revision->samples_of_join.slots[i];
        if (slot->value && !wisp_segment_outer_stack(segment, (uint32_t)slot->wide))
            revision->cut += slot->value;
    }
    wisp_map_free(&revision->samples_of_join);
    wisp_late_names_free(&revision->late_names);
    wisp_rewalk_end_segment(&revision->rewalk);
    wisp_vmlinux_end_segment(&revision->vmlinux, segment);
    return !revision->out_of_memory && !revision->rewalk.out_of_memory;
}

struct wisp_reviser wisp_revision_reviser(struct wisp_revision *revision)
{
    return (struct wisp_reviser){find_function, find_stack, end_segment, revision,
                                 wisp_lines_are_supported() ? find_lines : NULL};
}

static void amend_broken_stacks(const struct wisp_revision *revision, struct wisp_findings *stored)
{
    struct wisp_finding *finding = wisp_findings_about(stored, WISP_BROKEN_STACKS, WISP_BROKEN_SHARE_SUBJECT);
    double percent = wisp_percent(revision->cut, revision->samples);
    if (!finding || revision->improved == 0)
        return;
    if (percent < WISP_BROKEN_STACKS_PERCENT) {
        wisp_findings_remove(stored, finding);
        return;
    }
    wisp_finding_init(finding, WISP_BROKEN_STACKS, "%.0f%% of the stacks still end early, though unwound again",
                      percent);
    wisp_finding_set_fix(finding, "give --sysroot the files of all images on them, each with its debug file");
    wisp_finding_set_subject(finding, WISP_BROKEN_SHARE_SUBJECT);
}

void wisp_revision_amend(const struct wisp_revision *revision, struct wisp_findings *stored)
{
    struct wisp_finding *hidden = wisp_findings_about(stored, WISP_KERNEL_HIDDEN, WISP_KALLSYMS_SUBJECT);
    if (hidden && revision->vmlinux.state == WISP_VMLINUX_PLACED && !revision->vmlinux.left_unnamed)
        wisp_findings_remove(stored, hidden);
    amend_broken_stacks(revision, stored);
}

void wisp_revision_explain(const struct wisp_revision *revision, struct wisp_findings *findings)
{
    for (size_t i = 0; i < revision->builds.findings.count; i++)
        wisp_findings_add(findings, &revision->builds.findings.items[i]);
    wisp_vmlinux_explain(&revision->vmlinux, findings);
}
