/* Improves on what a recording holds while it is read, with files that the recorder did not have. */
#pragma once

#include "profile/lines.h"
#include "recording/reader.h"

#define WISP_NO_START UINT64_MAX

/* A frame that need not be in its segment's table. */
struct wisp_loose_frame {
    struct wisp_frame_entry entry;
    uint64_t function_start; /* an offset, or WISP_NO_START */
};

struct wisp_loose_stack {
    const struct wisp_loose_frame *frames; /* outermost first; at least one */
    size_t count;
    enum wisp_ending ending;
};

enum {
    WISP_MAX_REFUSALS = 8
};

struct wisp_refusal {
    const char *path, *reason;
    bool is_stale; /* it is of another build */
};

/* The workstation's files for an image. Each text is NULL if there is none. */
struct wisp_image_files {
    const char *code;       /* the path of a file with its instructions */
    const char *names;      /* of the file in which names were sought that the recording lacks */
    const char *lines;      /* of the file whose debug info is used */
    const char *shared;     /* of the file to which dwz has moved a part of that */
    const char *trouble;    /* why there are no lines, unless it is that no file was found */
    uint64_t built_at;      /* when the file with the lines was written, in nanoseconds since 1970 */
    uint64_t kernel_origin; /* the link-time address of a kernel's offset 0; else 0 */
    struct wisp_refusal refusals[WISP_MAX_REFUSALS];
    size_t refusal_count;
};

/* What comes back from a call is valid until the next of its kind. */
struct wisp_reviser {
    /* The frame's function: the stored one if that has a name. False if not even its start is known. */
    bool (*find_function)(void *context, const struct wisp_segment *segment, const struct wisp_loose_frame *frame,
                          struct wisp_function_entry *function);
    /* True if it has a better stack than the sample's own, which then has no join either. */
    bool (*find_stack)(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample,
                       struct wisp_loose_stack *stack);
    /* To be told when the reader's user is done with a segment. False if memory ran out at any point. */
    bool (*end_segment)(void *context, const struct wisp_segment *segment);
    void *context;
    /* NULL in a build that reads no debug info. */
    struct wisp_inline_chain (*find_lines)(void *context, const struct wisp_segment *segment,
                                           const struct wisp_frame_entry *frame);
};
