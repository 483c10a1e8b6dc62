/* The new recording of an import or a merge. It is made as recording/output.h says, and never at an input's cost. */
#pragma once

#include <sys/stat.h>

#include "recording/output.h"
#include "recording/writer.h"

/* Start with the first two fields, and `.output.fd = -1`. */
struct wisp_destination {
    const char *path;
    const char *consequence; /* of a failure */
    struct wisp_output output;
    struct wisp_writer *writer;
};

/* Fails if writing there would harm the input that has this status. */
bool wisp_destination_spares(const char *path, const struct stat *input, struct wisp_error *error);
/* `context` is a struct wisp_destination. The writer is the caller's to free. NULL with the error. */
struct wisp_writer *wisp_destination_open(void *context, struct wisp_error *error);
/* Completes and closes the recording. */
bool wisp_destination_finish(struct wisp_destination *destination, struct wisp_error *error);

/* The same two steps for a caller that writes to `output.fd` itself. `failure` is the errno of that writing, or 0. */
bool wisp_destination_create(struct wisp_destination *destination, struct wisp_error *error);
bool wisp_destination_close(struct wisp_destination *destination, int failure, struct wisp_error *error);
