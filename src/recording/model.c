#include "recording/model.h"

uint64_t wisp_image_entry_address(const struct wisp_image_entry *image, uint64_t offset)
{
    for (size_t i = 0; i < image->range_count; i++) {
        const struct wisp_code_range *range = &image->ranges[i];
        if (offset - range->offset < range->size)
            return range->address + (offset - range->offset);
    }
    return offset;
}
