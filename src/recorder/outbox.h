/* The recorder's end of the queue to the writer: it makes the messages, and sends them in batches. */
#pragma once

#include "recorder/message.h"
#include "recorder/scribe.h"

struct wisp_lane {
    uint32_t thread_serial;
    enum wisp_ending ending;
    uint32_t walk_number;                  /* of the frames; each lane's threads have one echo */
    WISP_VECTOR(struct wisp_frame) frames; /* outermost first */
};

/* Set `scribe`, and `segment` to 1, and zero the rest. */
struct wisp_outbox {
    struct wisp_scribe *scribe;
    uint32_t segment; /* that the next message goes into */
    struct wisp_buffer batch;
    uint64_t batch_started;
    struct wisp_lane lanes[WISP_LANE_COUNT];
};

void wisp_outbox_put(struct wisp_outbox *outbox, enum wisp_message_kind kind, const void *body, size_t size);
void wisp_outbox_put_two(struct wisp_outbox *outbox, enum wisp_message_kind kind, const void *first, size_t first_size,
                         const void *second, size_t second_size);
void wisp_outbox_property(struct wisp_outbox *outbox, const char *key, const char *value);
/* Fills in the message's lane and counts. `snapshot` may be NULL. */
void wisp_outbox_sample(struct wisp_outbox *outbox, struct wisp_sample_message *message,
                        const struct wisp_thread *thread, const struct wisp_frames *frames,
                        const struct wisp_snapshot *snapshot);
/* Its sample must follow at once. */
void wisp_outbox_wait(struct wisp_outbox *outbox, struct wisp_wait_message *message, const struct wisp_frames *waker);
void wisp_outbox_join(struct wisp_outbox *outbox, uint32_t serial, const struct wisp_frame *outer, size_t count);
void wisp_outbox_retire(struct wisp_outbox *outbox, struct wisp_live_image *image);

/* Starts the next segment if the writer has asked for that. Call it between samples. */
void wisp_outbox_follow_segments(struct wisp_outbox *outbox);
void wisp_outbox_cut(struct wisp_outbox *outbox, const struct wisp_cut *cut);
/* Sends the batch if it has waited long enough, or `at_once`. It waits while the queue is full. */
void wisp_outbox_send(struct wisp_outbox *outbox, bool at_once);
void wisp_outbox_free(struct wisp_outbox *outbox);
