/*
 * Makes a recording out of raw events: it follows the processes, unwinds each sample, and hands the frames to a thread
 * that names and writes them. One thread at a time may use it, unless a function says otherwise.
 */
#pragma once

#include "recording/shelf.h"
#include "source/source.h"

enum {
    WISP_TALLY_PATH_SIZE = 256,
    WISP_MARKER_SIZE = 256,
    WISP_WALL_SOURCE = 1
};

/* Of the findings about the stacks of sleepers. */
#define WISP_SLEEPERS_SUBJECT "sleepers"

/* All zeros without --wall. */
struct wisp_wall_settings {
    uint64_t period;
    uint32_t pid;      /* of the target; 0 for all */
    bool is_attached;  /* its threads were there before */
    bool hides_kernel; /* running in the kernel gives no samples */
    bool has_exact_switches, has_stacks_of_waits, sees_whole_cpus, sees_wakers;
    uint64_t trigger_wait;      /* off the CPU; 0 for no trigger */
    const char *trigger_thread; /* a name or number; NULL for any */
};

struct wisp_application_wishes {
    bool are_labelled; /* each sample gets WISP_LABEL_APPLICATION */
    /*
     * Paths with commas between, or NULL for all. With labels, only samples are kept whose executable or innermost
     * image is listed; the kernel is WISP_KERNEL_PATH. It must last until the finish.
     */
    const char *filter;
};

struct wisp_foreign;
struct wisp_kernel;

struct wisp_recorder_settings {
    /* May be NULL. The recorder takes the kernel's symbols from here, if they are there, and leaves them at the finish.
     */
    struct wisp_kernel **spare_kernel;
    const struct wisp_foreign *foreign; /* NULL in a live run */
    struct wisp_application_wishes applications;
    struct wisp_wall_settings wall;
    struct wisp_shelf *shelf; /* NULL if the recording is one piece */
    enum wisp_stack_mode stacks;
    uint64_t sync_interval;
    uint64_t start_time;      /* in the source's clock; 0 to start at the first event */
    uint64_t start_wall_time; /* the same moment by the wall clock; 0 if unknown */
};

/* What has been recorded so far. */
struct wisp_tally {
    uint64_t samples;
    uint64_t samples_of[WISP_MAX_EVENTS + 1], weight_of[WISP_MAX_EVENTS + 1]; /* by source id; 0 has the rest */
    uint64_t endings[WISP_ENDING_LIMIT];
    uint64_t joined; /* these are among the endings too, as cut */
    uint64_t lost, throttled;
    uint64_t exited_threads;
    /* What --wall adds to the samples above. Running time here is what a hidden kernel had. */
    uint64_t wait_samples, whole_wait_samples, time_in[WISP_STATE_COUNT];
    uint64_t blocked_without_stack; /* or with a cut one */
    bool has_hidden_sleepers;
    uint64_t triggers, triggered_at; /* the latest time at which a wait passed its threshold */
    bool saw_trigger_thread;
    /* The image in which the most stacks broke off. */
    char worst_image[WISP_TALLY_PATH_SIZE];
    uint64_t worst_image_cuts;
    /* A thread that ran just before samples were lost. */
    uint32_t pid_before_loss, tid_before_loss;
};

struct wisp_recorder;

/* The writer must already have its events and sources. It is the recorder's until the finish. NULL with errno. */
struct wisp_recorder *wisp_recorder_start(struct wisp_writer *writer, const struct wisp_recorder_settings *settings);
struct wisp_raw_sink wisp_recorder_sink(struct wisp_recorder *recorder);
void wisp_recorder_end_round(struct wisp_recorder *recorder, struct wisp_feedback *feedback);

void wisp_recorder_finding(struct wisp_recorder *recorder, const struct wisp_finding *finding);
/* Adds the source of the samples that stand in for an event. Its strings must last until the finish. */
void wisp_recorder_stand_in(struct wisp_recorder *recorder, const struct wisp_source_entry *source);
void wisp_recorder_property(struct wisp_recorder *recorder, const char *key, const char *value);
void wisp_recorder_progress(struct wisp_recorder *recorder, const struct wisp_progress *progress);
void wisp_recorder_marker(struct wisp_recorder *recorder, uint64_t time, const char *text);
/* Drops what happens from this time on, or stops dropping it. */
void wisp_recorder_pause(struct wisp_recorder *recorder, bool is_paused, uint64_t time);
/* Stores the waits that go on, as far as the events are in. */
void wisp_recorder_store_waits(struct wisp_recorder *recorder);
/* Ends a piece of the recording. */
void wisp_recorder_cut(struct wisp_recorder *recorder, const struct wisp_cut *cut);
const struct wisp_tally *wisp_recorder_tally(const struct wisp_recorder *recorder);
/* Of the latest event, from the recording's start. */
uint64_t wisp_recorder_time(const struct wisp_recorder *recorder);
/* With --wall: up to which all events are in. */
uint64_t wisp_recorder_settled_time(const struct wisp_recorder *recorder);
/* Has all that was recorded so far written at once. When that is done, `serial` is the last flush. */
void wisp_recorder_flush(struct wisp_recorder *recorder, unsigned serial);

/* Any thread may ask these two. */
unsigned wisp_recorder_last_flush(const struct wisp_recorder *recorder);
bool wisp_recorder_has_failed(const struct wisp_recorder *recorder);
/* Completes the recording and frees the recorder. Returns 0, or the errno of what went wrong. */
int wisp_recorder_finish(struct wisp_recorder *recorder);
