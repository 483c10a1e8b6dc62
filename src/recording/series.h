/*
 * Numbered recordings: for profile.wisp they are profile.000001.wisp and so on. The numbers go on from those that are
 * there, and the oldest files are deleted to stay within the caps, whichever run made them.
 */
#pragma once

#include <limits.h>

#include "recording/output.h"

/* Set the first three fields, and zero the rest. */
struct wisp_file_series {
    const char *path;
    uint64_t most_files, most_bytes; /* 0: no cap */
    uint64_t number;
    char latest[PATH_MAX];
};

/* Creates the next file, as recording/output.h says. */
bool wisp_series_create(struct wisp_file_series *series, struct wisp_output *output, struct wisp_error *error);
/* Applies the caps. The newest file always stays, and counts as at least `expected_bytes`. */
void wisp_series_prune(const struct wisp_file_series *series, uint64_t expected_bytes);
