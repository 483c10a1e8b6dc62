/* What describes a merged recording as a whole, gathered from its inputs. Private to the merge. Zero-initialise. */
#pragma once

#include "recording/reader.h"
#include "recording/writer.h"

struct wisp_merged_overview {
    size_t input_count;
    WISP_VECTOR(struct wisp_label) properties; /* the first input's; a value is NULL once another input differs */
    struct wisp_interner storage;
    uint64_t earliest_start;
    struct wisp_progress progress;
    /* The first finding of each kind, its device, and how many more inputs had its like. */
    struct wisp_findings findings;
    const char *finding_devices[WISP_MAX_FINDINGS];
    size_t finding_repeats[WISP_MAX_FINDINGS];
};

/* Each is false when out of memory. */
bool wisp_merged_overview_add(struct wisp_merged_overview *merged, const struct wisp_overview *input,
                              const char *device);
bool wisp_merged_overview_add_finding(struct wisp_merged_overview *merged, const struct wisp_finding *finding,
                                      const char *device);
void wisp_merged_overview_write(const struct wisp_merged_overview *merged, struct wisp_writer *writer);
void wisp_merged_overview_free(struct wisp_merged_overview *merged);
