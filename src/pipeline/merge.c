#include "pipeline/merge.h"

#include <elf.h>

#include "base/text.h"
#include "pipeline/destination.h"
#include "pipeline/merge_overview.h"
#include "pipeline/rewrite.h"

struct merger {
    struct wisp_merge *merge;
    struct wisp_destination destination;
    struct wisp_merged_overview overview;
    bool out_of_memory;
    /* Of the current input. */
    const struct wisp_merge_input *input;
    struct wisp_revision *revision;
    bool has_begun;
    char device[NAME_MAX + 1]; /* empty until it is needed */
    struct wisp_map labels_of_segment;
};

static bool check(struct merger *merger, bool had_memory)
{
    merger->out_of_memory = merger->out_of_memory || !had_memory;
    return had_memory;
}

/* It is reported when the recording is finished. */
static bool has_write_failed(const struct merger *merger)
{
    return merger->destination.writer && wisp_writer_failure(merger->destination.writer);
}

static bool tells_machines_apart(const char *host)
{
    return *host && strcmp(host, "(none)") != 0 && strcmp(host, "localhost") != 0 &&
           !wisp_starts_with(host, "localhost.");
}

static void name_by_path(char *name, size_t size, const char *path, enum wisp_device_naming naming)
{
    char whole[PATH_MAX];
    wisp_copy_text(whole, sizeof(whole), path);
    for (size_t length = strlen(whole); length > 1 && whole[length - 1] == '/'; length--)
        whole[length - 1] = '\0';
    char *slash = strrchr(whole, '/');
    if (naming == WISP_NAME_BY_FOLDER) {
        if (slash)
            *slash = '\0';
        WISP_SCOPED_MEMORY char *folder = realpath(slash ? whole : ".", NULL);
        wisp_copy_text(name, size, folder && folder[1] ? wisp_base_name(folder) : "/");
        return;
    }
    wisp_copy_text(name, size, wisp_base_name(whole));
    char *extension = strrchr(name, '.');
    if (extension && extension > name)
        *extension = '\0';
}

static const char *device_of_input(struct merger *merger, const struct wisp_overview *overview)
{
    const char *host = wisp_overview_property(overview, WISP_PROPERTY_HOST);
    if (*merger->device)
        return merger->device;
    if (merger->input->device)
        wisp_copy_text(merger->device, sizeof(merger->device), merger->input->device);
    else if (merger->merge->naming == WISP_NAME_BY_HOST && tells_machines_apart(host))
        wisp_copy_text(merger->device, sizeof(merger->device), host);
    else
        name_by_path(merger->device, sizeof(merger->device), merger->input->path, merger->merge->naming);
    return merger->device;
}

static struct wisp_writer *begin_input(void *context, struct wisp_error *error)
{
    struct merger *merger = context;
    merger->has_begun = true;
    if (merger->destination.writer) {
        wisp_writer_next_segment(merger->destination.writer);
    } else if (wisp_destination_open(&merger->destination, error)) {
        char count[sizeof("18446744073709551615")];
        snprintf(count, sizeof(count), "%zu", merger->merge->inputs.count);
        wisp_writer_property(merger->destination.writer, WISP_PROPERTY_MERGED, count);
    }
    return merger->destination.writer;
}

/* Every segment repeats all sources, so they must not grow in number with the inputs. */
static void adapt_source(struct wisp_source_entry *source)
{
    source->from = 0;
}

/* Its offsets count from an origin that differs with each boot, so no vmlinux may name them later. */
static void adapt_image(struct wisp_image_entry *image)
{
    if (image->kind == WISP_IMAGE_BARE_KERNEL && image->elf_machine != EM_ARM)
        image->kind = WISP_IMAGE_UNKNOWN;
}

/* A sample that was merged before keeps its device, unless the user names another. */
static uint32_t write_labels(struct merger *merger, struct wisp_labels_entry labels, const char *device)
{
    size_t at = 0;
    while (at < labels.count && strcmp(labels.labels[at].key, WISP_LABEL_DEVICE) != 0)
        at++;
    if (at < labels.count && !merger->input->device)
        device = labels.labels[at].value;
    at = WISP_MIN(at, WISP_MAX_LABELS - 1);
    labels.labels[at] = (struct wisp_label){WISP_LABEL_DEVICE, device};
    labels.count = WISP_MAX(labels.count, at + 1);
    check(merger, wisp_intern_text(&merger->merge->devices, device) != NULL);
    return wisp_writer_labels(merger->destination.writer, &labels);
}

static void count_sample(struct merger *merger, const char *event, uint64_t count)
{
    struct wisp_merge *merge = merger->merge;
    uint32_t number = wisp_intern(&merge->event_names, event, strlen(event));
    if (!check(merger, number != 0))
        return;
    struct wisp_merged_event fresh = {(const char *)wisp_interned(&merge->event_names, number).data, 0};
    if (check(merger, number <= merge->events.count || WISP_PUSH(&merge->events, fresh)))
        merge->events.items[number - 1].samples += count;
}

static uint32_t label_sample(void *context, const struct wisp_overview *overview, const struct wisp_segment *segment,
                             const struct wisp_sample *sample)
{
    struct merger *merger = context;
    if (!merger->out_of_memory)
        count_sample(merger, segment->events.items[segment->sources.items[sample->source].event].name, sample->count);
    uint32_t id = wisp_map_get(&merger->labels_of_segment, sample->labels, 0);
    if (!id) {
        struct wisp_labels_entry none = {0};
        id = write_labels(merger, sample->labels ? segment->labels.items[sample->labels] : none,
                          device_of_input(merger, overview));
        check(merger, id && wisp_map_put(&merger->labels_of_segment, sample->labels, 0, id));
    }
    return id;
}

static void end_segment(void *context)
{
    struct merger *merger = context;
    wisp_map_free(&merger->labels_of_segment);
}

static void end_input(void *context, struct wisp_overview *overview)
{
    struct merger *merger = context;
    bool is_of_many = *wisp_overview_property(overview, WISP_PROPERTY_MERGED);
    wisp_revision_amend(merger->revision, &overview->findings);
    wisp_revision_explain(merger->revision, &merger->merge->findings);
    check(merger, wisp_merged_overview_add(&merger->overview, overview,
                                           is_of_many ? merger->input->path : device_of_input(merger, overview)));
}

static bool skip_input(struct merger *merger, const struct wisp_error *error)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_DAMAGED_FILE, "%s", error->finding.message);
    wisp_finding_set_consequence(&finding, "its samples are left out");
    wisp_finding_set_subject(&finding, merger->input->path);
    merger->merge->skipped++;
    return check(merger, wisp_merged_overview_add_finding(&merger->overview, &finding, "skipped"));
}

/* Nothing of the input has been written. */
static bool refuse_input(struct merger *merger, struct wisp_error *error)
{
    if (merger->merge->skips_unreadable)
        return skip_input(merger, error) || wisp_fail_memory(error);
    wisp_finding_set_consequence(&error->finding, "%s", merger->destination.consequence);
    if (!*error->finding.fix)
        wisp_finding_set_fix(&error->finding, "leave it out, or add --skip-unreadable");
    return false;
}

static bool add_input(struct merger *merger, const struct wisp_merge_input *input, struct wisp_error *error)
{
    struct wisp_merge *merge = merger->merge;
    struct wisp_opened_input opened;
    merger->input = input;
    merger->has_begun = false;
    merger->device[0] = '\0';
    if (!wisp_open_input(&opened, input->path, merge->symbol_paths, error))
        return refuse_input(merger, error);
    WISP_SCOPED_FD fd __attribute__((unused)) = opened.fd;
    merger->revision = wisp_revision_new(merge->symbol_paths, opened.path, error);
    if (!merger->revision)
        return false;
    const struct wisp_adapter adapter = {adapt_source, adapt_image, label_sample, end_segment, end_input};
    struct wisp_import_target target = {begin_input, merger};
    bool is_copied = wisp_rewrite_adapted(&opened, merger->revision, target, &adapter, &merge->tally, error);
    wisp_revision_free(merger->revision);
    wisp_map_free(&merger->labels_of_segment);
    if (!is_copied)
        return !merger->has_begun && refuse_input(merger, error);
    if (merge->tally.samples > WISP_MAX_TOTAL)
        return wisp_fail(error, "%s brings the total of samples beyond 2^62", input->path);
    return !merger->out_of_memory || has_write_failed(merger) || wisp_fail_memory(error);
}

static bool spares_inputs(const struct wisp_merge *merge, struct wisp_error *error)
{
    WISP_FOR_EACH (input, &merge->inputs) {
        struct stat status;
        int failure = strcmp(input->path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(input->path, &status);
        if (!failure && !wisp_destination_spares(merge->output_path, &status, error))
            return false;
    }
    return true;
}

static bool add_all(struct merger *merger, struct wisp_error *error)
{
    struct wisp_merge *merge = merger->merge;
    for (size_t i = 0; i < merge->inputs.count && !has_write_failed(merger); i++)
        if (!add_input(merger, &merge->inputs.items[i], error))
            return false;
    struct wisp_writer *writer = merger->destination.writer;
    if (!writer)
        return wisp_fail(error, "no input can be read; the first: %s", merger->overview.findings.items[0].message);
    wisp_merged_overview_write(&merger->overview, writer);
    if (!wisp_destination_finish(&merger->destination, error))
        return false;
    merge->tally.bytes = wisp_writer_file_size(writer);
    const struct wisp_findings *stored = wisp_writer_findings(writer);
    for (size_t i = 0; i < stored->count; i++)
        wisp_findings_add(&merge->findings, &stored->items[i]);
    return true;
}

bool wisp_merge(struct wisp_merge *merge, struct wisp_error *error)
{
    struct merger merger = {
        .merge = merge,
        .destination = {.path = merge->output_path, .consequence = "nothing was merged", .output.fd = -1}};
    bool is_merged = spares_inputs(merge, error) && add_all(&merger, error);
    if (!is_merged)
        wisp_output_discard(&merger.destination.output);
    wisp_writer_free(merger.destination.writer);
    wisp_merged_overview_free(&merger.overview);
    return is_merged;
}

void wisp_merge_free(struct wisp_merge *merge)
{
    WISP_FREE_VECTOR(&merge->inputs);
    wisp_interner_free(&merge->devices);
    wisp_interner_free(&merge->event_names);
    WISP_FREE_VECTOR(&merge->events);
}
