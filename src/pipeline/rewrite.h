/* Copies a .wisp recording, as a stream, with the names and stacks that a revision finds. */
#pragma once

#include "pipeline/import.h"
#include "pipeline/revision.h"
#include "recording/writer.h"

/* Asks for the writer once the input has proved to be a recording. It gives NULL with the error. */
struct wisp_import_target {
    struct wisp_writer *(*open)(void *context, struct wisp_error *error);
    void *context;
};

/* Makes the copy one part of a greater recording. Each function that has a context gets the target's. */
struct wisp_adapter {
    void (*source)(struct wisp_source_entry *source);
    void (*image)(struct wisp_image_entry *image);
    /* The writer's id of the labels for a sample. */
    uint32_t (*labels)(void *context, const struct wisp_overview *overview, const struct wisp_segment *segment,
                       const struct wisp_sample *sample);
    void (*end_segment)(void *context);
    /* At the end. Properties, findings and progress are left to it. */
    void (*overview)(void *context, struct wisp_overview *overview);
};

/*
 * Stops early, and succeeds, if the writer has failed: that is for the caller to ask. Does not finish the writer.
 * `adapter` may be NULL.
 */
bool wisp_rewrite_adapted(const struct wisp_opened_input *input, struct wisp_revision *revision,
                          struct wisp_import_target target, const struct wisp_adapter *adapter,
                          struct wisp_import_tally *tally, struct wisp_error *error);

static inline bool wisp_rewrite_recording(const struct wisp_opened_input *input, struct wisp_revision *revision,
                                          struct wisp_import_target target, struct wisp_import_tally *tally,
                                          struct wisp_error *error)
{
    return wisp_rewrite_adapted(input, revision, target, NULL, tally, error);
}
