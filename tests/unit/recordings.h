/* Recordings for tests: one that holds every kind of entry, and a reader that spells out all that it is given. */
#pragma once

#include "recording/format.h"
#include "recording/reader.h"
#include "recording/writer.h"
#include "support.h"

/* A writer on a temporary file, with event, source and thread 1. */
struct draft {
    int fd;
    struct wisp_writer *writer;
};

struct draft draft_start(void);
/* The stack of these one-letter functions, root first, on top of `parent`. */
uint32_t draft_stack(struct wisp_writer *writer, uint32_t parent, const char *functions);
struct wisp_buffer draft_finish(struct draft *draft);

/* tests/data/format-1.wisp is a copy of this. */
struct wisp_buffer recording_of_every_kind(void);

/* Each text has a line for each item, with no ids in it. They last until the next reading. */
struct reading {
    bool succeeded, is_truncated, is_damaged;
    size_t segments;
    const char *samples, *notes, *joins, *overview;
    struct wisp_error error;
};

struct reading read_recording(struct wisp_bytes file);
