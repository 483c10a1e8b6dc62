/* The recorder's insides, shared by recorder.c, which takes the events, stacks.c, which unwinds the samples, and the
 * files of waits.h. */
#pragma once

#include "recorder/joins.h"
#include "recorder/outbox.h"
#include "recorder/recorder.h"
#include "recorder/waits.h"
#include "unwind/echo.h"

/* It holds for these mappings, and for the segment that has stored those of them that it passes through. */
struct wisp_thread_echo {
    struct wisp_echo echo;
    uint32_t mappings_serial, segment;
};

struct wisp_recorder {
    struct wisp_recorder_settings settings;
    struct wisp_images images;
    struct wisp_processes processes;
    struct wisp_joins joins;
    struct wisp_outbox outbox;
    struct wisp_thread_echo echoes[WISP_LANE_COUNT];
    struct wisp_live_image *unknown_image, *vectors_image, *hidden_kernel_image;
    struct wisp_waits waits;
    struct wisp_tally tally;
    struct wisp_feedback feedback;
    uint64_t time; /* of the latest event, from the recording's start */
    uint64_t settled_time;
    uint64_t paused_from, paused_until; /* the latest pause */
    uint32_t own_pid;
    uint32_t losses;
    uint32_t last_pid, last_tid;
    atomic_bool out_of_memory;
    struct wisp_frame *frames; /* room for WISP_MAX_STACK_DEPTH */
};

void wisp_recorder_record_sample(struct wisp_recorder *recorder, struct wisp_thread *thread,
                                 const struct wisp_raw_event *event);
/* Returns when it last read the stack, by CLOCK_MONOTONIC. */
uint64_t wisp_recorder_unwind_sleeper(struct wisp_recorder *recorder, struct wisp_thread *thread,
                                      const struct wisp_sleep *sleep, struct wisp_held_stack *held);
/* Reads the live stacks of the joins that were sampled since the last time. */
void wisp_recorder_read_joins(struct wisp_recorder *recorder);
/* `to` is 0 while the mapping lasts. */
void wisp_recorder_store_mapping(struct wisp_recorder *recorder, const struct wisp_process *process,
                                 const struct wisp_mapping *mapping, uint64_t to);
