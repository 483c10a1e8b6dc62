/* The recorder's insides, shared by recorder.c, which takes the events, and stacks.c, which unwinds the samples. */
#pragma once

#include "recorder/joins.h"
#include "recorder/outbox.h"
#include "recorder/recorder.h"

struct wisp_recorder {
    struct wisp_recorder_settings settings;
    struct wisp_images images;
    struct wisp_processes processes;
    struct wisp_joins joins;
    struct wisp_outbox outbox;
    struct wisp_live_image *unknown_image, *vectors_image;
    struct wisp_tally tally;
    struct wisp_feedback feedback;
    uint64_t time; /* of the latest event, from the recording's start */
    uint32_t losses;
    uint32_t last_pid, last_tid;
    atomic_bool out_of_memory;
    struct wisp_frame *frames; /* room for WISP_MAX_STACK_DEPTH */
};

void wisp_recorder_record_sample(struct wisp_recorder *recorder, struct wisp_thread *thread,
                                 const struct wisp_raw_event *event);
/* Reads the live stacks of the joins that were sampled since the last time. */
void wisp_recorder_read_joins(struct wisp_recorder *recorder);
/* `to` is 0 while the mapping lasts. */
void wisp_recorder_store_mapping(struct wisp_recorder *recorder, const struct wisp_process *process,
                                 const struct wisp_mapping *mapping, uint64_t to);
