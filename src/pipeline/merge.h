/*
 * Copies many recordings into one, each as segments of its own, and labels each sample with its device. It holds one
 * segment at a time. Times stay as they are, from each input's own start.
 */
#pragma once

#include "pipeline/import.h"

enum wisp_device_naming {
    WISP_NAME_BY_HOST, /* or by file, if the input tells of no host of its own */
    WISP_NAME_BY_FILE,
    WISP_NAME_BY_FOLDER
};

struct wisp_merge_input {
    const char *path;
    const char *device; /* NULL unless the user named it */
};

struct wisp_merged_event {
    const char *name;
    uint64_t samples;
};

struct wisp_merge {
    WISP_VECTOR(struct wisp_merge_input) inputs;
    const char *output_path;
    const struct wisp_symbol_paths *symbol_paths;
    enum wisp_device_naming naming;
    bool skips_unreadable;
    /* The results. */
    struct wisp_import_tally tally;
    size_t skipped;
    struct wisp_interner devices, event_names;    /* of those that have samples */
    WISP_VECTOR(struct wisp_merged_event) events; /* in the order of their names */
    struct wisp_findings findings;
};

/* A failure leaves no new file. */
bool wisp_merge(struct wisp_merge *merge, struct wisp_error *error);
void wisp_merge_free(struct wisp_merge *merge);
