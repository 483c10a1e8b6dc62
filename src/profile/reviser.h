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

/* The workstation's files for an image. Each text is NULL if there is none. */
struct wisp_image_files {
    const char *code;    /* the path of a file with its instructions */
    const char *lines;   /* of the file whose debug info is used */
    const char *trouble; /* why there are no lines */
    bool is_stale;       /* the trouble is a file of another build */
    uint64_t built_at;   /* when the file with the lines was written, in nanoseconds since 1970 */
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
    /* Both are NULL in a build that reads no debug info. */
    void (*find_files)(void *context, const struct wisp_segment *segment, uint32_t image,
                       struct wisp_image_files *files);
    struct wisp_inline_chain (*find_lines)(void *context, const struct wisp_segment *segment,
                                           const struct wisp_frame_entry *frame);
};
