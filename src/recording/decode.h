/* Decodes the blocks of a chunk whose checksum is good, and checks what they refer to. Private to the reader. */
#pragma once

#include "base/cursor.h"
#include "recording/format.h"
#include "recording/reader.h"

struct wisp_decoder {
    struct wisp_segment segment;
    struct wisp_overview *overview;
    const struct wisp_reader_callbacks *callbacks;
    struct wisp_error *error;
    /* How many ids may still be passed over as lost. It keeps a wild id from sizing a table. */
    uint64_t gap_allowance;
    uint64_t unsound_samples;
    struct wisp_progress origin; /* where in a longer run this recording starts */
    bool has_origin;             /* the first block has settled it */
    bool saw_unsound;            /* an entry was malformed, or referred to one that is missing */
    bool saw_end;
    bool stopped; /* by the error */
};

void wisp_decode_chunk(struct wisp_decoder *decoder, struct wisp_bytes payload);
void wisp_segment_free(struct wisp_segment *segment);

/* For decode_samples.c. Each says whether an id names an entry that is there. */
bool wisp_segment_has_source(const struct wisp_segment *segment, uint32_t id);
bool wisp_segment_has_thread(const struct wisp_segment *segment, uint32_t id);
bool wisp_segment_has_labels(const struct wisp_segment *segment, uint32_t id);
bool wisp_segment_has_stack(const struct wisp_segment *segment, uint32_t id);
void wisp_decode_samples(struct wisp_decoder *decoder, struct wisp_cursor *block, uint32_t time_step);

static inline uint32_t wisp_take_cpu(struct wisp_cursor *cursor)
{
    return wisp_take_varint32(cursor) - 1;
}

static inline uint64_t wisp_since_origin(const struct wisp_decoder *decoder, uint64_t time)
{
    return time - WISP_MIN(time, decoder->origin.time);
}
