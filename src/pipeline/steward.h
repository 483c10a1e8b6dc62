/*
 * The steward of a long run: it carries out requests, such as to pause, and decides when a piece of the recording ends
 * and when a flight recorder has made its catch. Any thread may make requests. The rest is for the recorder's thread.
 */
#pragma once

#include "base/buffer.h"
#include "recorder/recorder.h"

enum wisp_request_kind {
    WISP_REQUEST_MARK,
    WISP_REQUEST_PAUSE,
    WISP_REQUEST_RESUME,
    WISP_REQUEST_CUT, /* triggers a flight recorder, or starts the next file */
};

struct wisp_request {
    enum wisp_request_kind kind;
    uint64_t time; /* the recording's */
    char text[WISP_MARKER_SIZE];
};

struct wisp_steward {
    pthread_mutex_t asking;
    WISP_VECTOR(struct wisp_request) requests;
    atomic_bool is_done; /* a flight recorder with one file has its catch */
    atomic_uint catches;

    struct wisp_shelf *shelf; /* NULL if the run is one piece */
    uint64_t after_trigger;
    unsigned piece, caught_piece; /* the latter ended the last catch */
    uint64_t piece_start;
    bool is_cut_wanted;
    uint64_t triggers;     /* of the recorder's, that were seen */
    uint64_t triggered_at; /* 0 if no catch is under way */
    uint64_t next_trigger; /* one that came too late to share that catch; else 0 */
};

/* Takes a zeroed struct. */
void wisp_steward_init(struct wisp_steward *steward, struct wisp_shelf *shelf, uint64_t after_trigger);
void wisp_steward_destroy(struct wisp_steward *steward);
/* False, and the request is not taken, while too many are waiting. */
bool wisp_steward_ask(struct wisp_steward *steward, const struct wisp_request *request);

/* All events up to `settled` are in. True if the piece should end there, as `cut` says; its CPU time is left to fill
 * in. */
bool wisp_steward_attend(struct wisp_steward *steward, struct wisp_recorder *recorder, uint64_t settled,
                         struct wisp_cut *cut);
/* After the last event. */
void wisp_steward_conclude(struct wisp_steward *steward, struct wisp_recorder *recorder, uint64_t duration);
