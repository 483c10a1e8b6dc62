#include "pipeline/merge_overview.h"

#include <inttypes.h>

#include "base/text.h"

bool wisp_merged_overview_add_finding(struct wisp_merged_overview *merged, const struct wisp_finding *finding,
                                      const char *device)
{
    size_t count = merged->findings.count;
    for (size_t i = 0; i < count; i++) {
        const struct wisp_finding *known = &merged->findings.items[i];
        if (strcmp(known->id, finding->id) == 0 && known->subject == finding->subject) {
            merged->finding_repeats[i]++;
            return true;
        }
    }
    wisp_findings_add(&merged->findings, finding);
    if (merged->findings.count == count)
        return true;
    merged->finding_devices[count] = wisp_intern_text(&merged->storage, device);
    return merged->finding_devices[count] != NULL;
}

static bool keep_properties(struct wisp_merged_overview *merged, const struct wisp_overview *input)
{
    WISP_FOR_EACH (property, &input->properties) {
        struct wisp_label kept = {wisp_intern_text(&merged->storage, property->key),
                                  wisp_intern_text(&merged->storage, property->value)};
        if (strcmp(property->key, WISP_PROPERTY_MERGED) == 0)
            continue;
        if (!kept.key || !kept.value || !WISP_PUSH(&merged->properties, kept))
            return false;
    }
    return true;
}

bool wisp_merged_overview_add(struct wisp_merged_overview *merged, const struct wisp_overview *input,
                              const char *device)
{
    if (merged->input_count++ == 0 && !keep_properties(merged, input))
        return false;
    WISP_FOR_EACH (property, &merged->properties)
        if (property->value && strcmp(property->value, wisp_overview_property(input, property->key)) != 0)
            property->value = NULL;
    uint64_t start = strtoull(wisp_overview_property(input, WISP_PROPERTY_START_REALTIME), NULL, 10);
    if (start && (!merged->earliest_start || start < merged->earliest_start))
        merged->earliest_start = start;
    merged->progress.time = WISP_MAX(merged->progress.time, input->progress.time);
    merged->progress.cpu_time += input->progress.cpu_time;
    for (size_t i = 0; i < input->findings.count; i++)
        if (!wisp_merged_overview_add_finding(merged, &input->findings.items[i], device))
            return false;
    return true;
}

static void write_finding(const struct wisp_merged_overview *merged, size_t index, struct wisp_writer *writer)
{
    struct wisp_finding finding = merged->findings.items[index];
    char others[sizeof(" and 18446744073709551615 more")] = "";
    char message[2 * WISP_FINDING_TEXT_SIZE];
    if (merged->finding_repeats[index] > 0)
        snprintf(others, sizeof(others), " and %zu more", merged->finding_repeats[index]);
    snprintf(message, sizeof(message), "%.64s%s: %s", merged->finding_devices[index], others, finding.message);
    wisp_copy_text(finding.message, sizeof(finding.message), message);
    wisp_writer_finding(writer, &finding);
}

void wisp_merged_overview_write(const struct wisp_merged_overview *merged, struct wisp_writer *writer)
{
    char text[WISP_FINDING_TEXT_SIZE];
    snprintf(text, sizeof(text), "%zu merged recordings", merged->input_count);
    wisp_writer_property(writer, WISP_PROPERTY_TARGET, text); /* unless they agree on one */
    WISP_FOR_EACH (property, &merged->properties)
        if (property->value)
            wisp_writer_property(writer, property->key, property->value);
    snprintf(text, sizeof(text), "%" PRIu64, merged->earliest_start);
    if (merged->earliest_start)
        wisp_writer_property(writer, WISP_PROPERTY_START_REALTIME, text);
    wisp_writer_progress(writer, &merged->progress);
    for (size_t i = 0; i < merged->findings.count; i++)
        write_finding(merged, i, writer);
}

void wisp_merged_overview_free(struct wisp_merged_overview *merged)
{
    WISP_FREE_VECTOR(&merged->properties);
    wisp_interner_free(&merged->storage);
}
