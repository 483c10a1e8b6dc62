/*
 * Reads a .wisp recording from a descriptor, which may be a pipe, one segment at a time.
 *
 * Damage and a missing end are findings, not errors: the reader goes on at the next sound chunk. It passes on only
 * entries and samples that are sound, which means that all they refer to, however indirectly, is there too. So the
 * ids in them need no further check.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"
#include "recording/model.h"

/* The tables are indexed by id. An entry that was lost is all zero, and nothing sound refers to it. */
struct wisp_segment {
    WISP_VECTOR(struct wisp_event_entry) events;
    WISP_VECTOR(struct wisp_source_entry) sources;
    WISP_VECTOR(struct wisp_thread_entry) threads;
    WISP_VECTOR(struct wisp_labels_entry) labels;
    WISP_VECTOR(struct wisp_image_entry) images;
    WISP_VECTOR(struct wisp_function_entry) functions;
    WISP_VECTOR(struct wisp_frame_entry) frames;
    WISP_VECTOR(struct wisp_stack_entry) stacks;
    bool has_lost_stacks;

    WISP_VECTOR(struct wisp_mapping_note) mappings;
    WISP_VECTOR(struct wisp_loss) losses;
    WISP_VECTOR(struct wisp_marker) markers;
    WISP_VECTOR(struct wisp_arc) arcs;
    struct wisp_map joins; /* (join, 0) to its outer stack; final only at the segment's end */

    struct wisp_interner storage; /* of the entries' strings and bytes */
};

/* What describes the recording as a whole. Zero-initialise, and free even after a failure. */
struct wisp_overview {
    WISP_VECTOR(struct wisp_label) properties;
    struct wisp_interner storage;
    struct wisp_findings findings; /* those stored, and the reader's own */
    struct wisp_progress progress; /* the last */
};

/* Either callback may fail, with the error that was passed to wisp_read_recording. */
struct wisp_reader_callbacks {
    bool (*sample)(void *context, const struct wisp_segment *segment, const struct wisp_sample *sample);
    bool (*segment_end)(void *context, const struct wisp_segment *segment);
    void *context;
};

/* `name` is for messages. */
bool wisp_read_recording(int fd, const char *name, const struct wisp_reader_callbacks *callbacks,
                         struct wisp_overview *overview, struct wisp_error *error);

/* The stack beyond a join that counts, else 0. */
static inline uint32_t wisp_segment_outer_stack(const struct wisp_segment *segment, uint32_t join)
{
    return join ? wisp_map_get(&segment->joins, join, 0) : 0;
}

/* The latest value of a property, or "". */
const char *wisp_overview_property(const struct wisp_overview *overview, const char *key);
void wisp_overview_free(struct wisp_overview *overview);
