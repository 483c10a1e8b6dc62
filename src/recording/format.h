/* The constants of the .wisp format, for its writer and reader. docs/format.md specifies it. */
#pragma once

#include "recording/model.h"

#define WISP_FILE_MAGIC "\x89WISP\r\n\x1a"
#define WISP_CHUNK_SYNC "\xf7wsp"

enum {
    WISP_FORMAT_VERSION = 1,
    WISP_FILE_MAGIC_SIZE = 8,
    WISP_FILE_HEADER_SIZE = 16, /* the magic, the version, the oldest version that can read it, a checksum */
    WISP_CHUNK_SYNC_SIZE = 4,
    WISP_CHUNK_HEADER_SIZE = 24, /* the sync marker, size, segment, sequence, and two checksums */
    WISP_CHECKSUM_SIZE = 4,
    WISP_MAX_CHUNK_SIZE = 16 << 20,
};

/* In the order in which they are written, so that an entry comes after all that it refers to. */
enum wisp_block_kind {
    /* Tables: the id of the first entry, then entries. */
    WISP_BLOCK_EVENTS = 1,
    WISP_BLOCK_SOURCES,
    WISP_BLOCK_THREADS,
    WISP_BLOCK_LABELS,
    WISP_BLOCK_IMAGES,
    WISP_BLOCK_FUNCTIONS,
    WISP_BLOCK_FRAMES,
    WISP_BLOCK_STACKS,
    /* Notes: entries that nothing refers to by position. */
    WISP_BLOCK_PROPERTIES,
    WISP_BLOCK_FINDINGS,
    WISP_BLOCK_MAPPINGS,
    WISP_BLOCK_JOINS,
    WISP_BLOCK_LOSSES,
    WISP_BLOCK_MARKERS,
    WISP_BLOCK_ARCS,
    WISP_BLOCK_PROGRESS,
    WISP_BLOCK_SAMPLES,
    WISP_BLOCK_END,
    WISP_BLOCK_ORIGIN, /* out of turn: it comes before all else */
    WISP_BLOCK_KIND_LIMIT,
    WISP_LAST_TABLE = WISP_BLOCK_STACKS,
};

/* A sample's flags say which fields follow. Those up to TIMELESS keep their value until a later sample changes it. */
enum {
    WISP_SAMPLE_STACK = 1 << 0,
    WISP_SAMPLE_THREAD = 1 << 1,
    WISP_SAMPLE_CPU = 1 << 2,
    WISP_SAMPLE_WEIGHT = 1 << 3,
    WISP_SAMPLE_SOURCE = 1 << 4,
    WISP_SAMPLE_JOIN = 1 << 5,
    WISP_SAMPLE_NEXT_STACK = 1 << 6, /* in place of STACK: the one above the highest so far */
    WISP_SAMPLE_STATE = 1 << 7,
    WISP_SAMPLE_LABELS = 1 << 8,
    WISP_SAMPLE_COUNT = 1 << 9,
    WISP_SAMPLE_TIMELESS = 1 << 10,
    /* From here on each flag brings one blob, so that a reader can skip those that it does not know. */
    WISP_SAMPLE_WAKER = 1 << 11,
    WISP_SAMPLE_SNAPSHOT = 1 << 12,
    WISP_SAMPLE_WAIT = 1 << 13,
};

/* A run of stacks starts with its parent and, in these low bits, its length; or 0, and then the length. */
enum {
    WISP_RUN_LENGTH_BITS = 2,
    WISP_RUN_LENGTH_MASK = 3
};

/* What a sample is encoded against. It restarts in each block. */
struct wisp_sample_context {
    struct wisp_sample previous;
    uint32_t time_step;
    uint64_t interval; /* between the last two samples, in steps */
    uint32_t highest_stack;
};

#define WISP_FRESH_SAMPLE_CONTEXT(step) ((struct wisp_sample_context){.previous = {.count = 1}, .time_step = (step)})
