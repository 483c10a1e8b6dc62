/*
 * What the recorder's thread tells the writer's. A batch is a run of messages: a header, the struct for its kind, and
 * for some kinds more, each padded to 8 bytes.
 *
 * Consecutive samples of a thread share most of their stack. So threads are dealt to a few lanes, both sides remember
 * each lane's last stack, and a sample brings only the frames that differ. A kernel frame has no image, and its offset
 * is its address.
 */
#pragma once

#include "recorder/processes.h"
#include "unwind/walk.h"

enum {
    WISP_LANE_COUNT = 16,
    WISP_MESSAGE_ALIGNMENT = 8
};

enum wisp_message_kind {
    WISP_MESSAGE_SAMPLE, /* then its frames, innermost first; then for a snapshot that and its stack */
    WISP_MESSAGE_THREAD, /* whom a lane's next samples are of; then its executable's path, which may be empty */
    WISP_MESSAGE_JOIN,   /* then the outer frames, innermost first; none for a withdrawal */
    WISP_MESSAGE_WAIT,   /* more of the next sample; then its waker's frames, innermost first */
    WISP_MESSAGE_MARKER, /* a time, and a text with its NUL */
    WISP_MESSAGE_MAPPING,
    WISP_MESSAGE_LOSS,         /* a struct wisp_loss */
    WISP_MESSAGE_PROGRESS,     /* a struct wisp_progress */
    WISP_MESSAGE_FINDING,      /* a struct wisp_finding */
    WISP_MESSAGE_STAND_IN,     /* a struct wisp_source_entry, whose strings outlive the recorder */
    WISP_MESSAGE_PROPERTY,     /* a key and a value, each with its NUL */
    WISP_MESSAGE_RETIRE,       /* a pointer to an image that no later message uses */
    WISP_MESSAGE_FLUSH,        /* an unsigned serial */
    WISP_MESSAGE_NEXT_SEGMENT, /* nothing; all lanes start afresh */
    WISP_MESSAGE_CUT,          /* a struct wisp_cut; a segment ends with it too */
};

struct wisp_message_header {
    uint32_t kind;
    uint32_t size; /* of what follows */
};

struct wisp_sample_message {
    uint64_t time, weight;
    uint32_t source, cpu;
    uint32_t join; /* a serial, or 0 */
    uint16_t shared_frames, new_frames;
    uint8_t lane, ending;
    bool has_snapshot, stands_in;
};

struct wisp_thread_message {
    uint32_t lane, pid, tid;
    char name[WISP_TASK_NAME_SIZE], process_name[WISP_TASK_NAME_SIZE];
};

struct wisp_wait_message {
    uint64_t count, waited;
    struct wisp_thread_message waker; /* no name: none */
    uint16_t waker_frames;
    uint8_t state, waker_ending;
    bool goes_on;
};

struct wisp_join_message {
    uint32_t serial, frame_count;
};

struct wisp_mapping_message {
    struct wisp_mapping_note note; /* without its image */
    struct wisp_live_image *image;
};

struct wisp_thread_message wisp_thread_message_of(const struct wisp_thread *thread);

static inline size_t wisp_message_padded(size_t size)
{
    return (size + WISP_MESSAGE_ALIGNMENT - 1) / WISP_MESSAGE_ALIGNMENT * WISP_MESSAGE_ALIGNMENT;
}
