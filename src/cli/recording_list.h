/* The recordings that an operand stands for: itself, or those in a folder. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* Paths. Zero-initialise. */
struct wisp_recording_list {
    char **items;
    size_t count, capacity;
};

/* Appends at least one path; a folder's are sorted. */
bool wisp_list_recordings(struct wisp_recording_list *list, const char *path, struct wisp_error *error);
void wisp_recording_list_free(struct wisp_recording_list *list);
