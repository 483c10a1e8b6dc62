#include "recording/model.h"

#include <inttypes.h>

#include <string.h>

#include "base/text.h"

const char *wisp_label_value(const struct wisp_labels_entry *labels, const char *key)
{
    for (size_t i = 0; i < labels->count; i++)
        if (strcmp(labels->labels[i].key, key) == 0)
            return labels->labels[i].value;
    return NULL;
}

bool wisp_names_generated_code(const char *path)
{
    return wisp_starts_with(path, "/memfd:") || strcmp(path, "[sigpage]") == 0 || strcmp(path, "[vectors]") == 0;
}

uint64_t wisp_image_entry_address(const struct wisp_image_entry *image, uint64_t offset)
{
    for (size_t i = 0; i < image->range_count; i++) {
        const struct wisp_code_range *range = &image->ranges[i];
        if (offset - range->offset < range->size)
            return range->address + (offset - range->offset);
    }
    return offset;
}

void wisp_name_by_address(char *name, size_t size, const struct wisp_image_entry *image,
                          const struct wisp_function_entry *function)
{
    const char *image_name = wisp_base_name(image->path);
    if (function)
        snprintf(name, size, "%.255s+0x%" PRIx64, image_name, wisp_image_entry_address(image, function->start));
    else
        snprintf(name, size, image_name[0] == '[' ? "%.255s" : "[%.255s]", image_name);
}

const char *const wisp_state_names[WISP_STATE_COUNT + 1] = {"running", "runnable", "blocked"};
