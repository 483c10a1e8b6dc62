/*
 * The writer's thread: it takes the recorder's messages, names their frames, and writes and syncs the recording. Its
 * queue holds many seconds of samples, so slow storage holds up nothing else.
 */
#pragma once

#include "base/buffer.h"
#include "recorder/recorder.h"

struct wisp_scribe;

/* The writer is the thread's until wisp_scribe_finish. A `sync_interval` of 0 syncs only then. NULL with errno. */
struct wisp_scribe *wisp_scribe_start(struct wisp_writer *writer, const struct wisp_recorder_settings *settings);
/* Takes over the batch, and leaves an empty one. */
void wisp_scribe_send(struct wisp_scribe *scribe, struct wisp_buffer *batch);
/* Writes all that was sent, marks the recording complete, and frees the scribe. Returns 0 or an errno. */
int wisp_scribe_finish(struct wisp_scribe *scribe);

/* Any thread may ask these. */
uint32_t wisp_scribe_full_segment(const struct wisp_scribe *scribe); /* the last that should end, counting from 1 */
unsigned wisp_scribe_last_flush(const struct wisp_scribe *scribe);
bool wisp_scribe_has_failed(const struct wisp_scribe *scribe);
