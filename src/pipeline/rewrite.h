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

/* Stops early, and succeeds, if the writer has failed: that is for the caller to ask. Does not finish the writer. */
bool wisp_rewrite_recording(const struct wisp_opened_input *input, struct wisp_revision *revision,
                            struct wisp_import_target target, struct wisp_import_tally *tally,
                            struct wisp_error *error);
