/*
 * A live run: it wires the chosen source through the recorder to a descriptor, on threads of its own. One thread opens,
 * starts, stops and finishes it; a command is released between the start and the stop.
 */
#pragma once

#include "ladder/choose.h"
#include "pipeline/steward.h"

struct wisp_live_request {
    struct wisp_sampling sampling;
    struct wisp_wishes wishes;
    const char *target_text; /* for people */
    uint64_t sync_interval;
    unsigned realtime_priority; /* 0 for none */
    struct wisp_application_wishes applications;
    struct wisp_kernel **spare_kernel; /* see wisp_recorder_settings */
    /* For a long run. The shelf must be open by the start, and is closed by the finish; NULL for one piece. */
    struct wisp_shelf *shelf;
    uint64_t trigger_wait, after_trigger;
    const char *trigger_thread;
    bool starts_paused;
    bool ties_clocks; /* to that of the kernel's log as well */
    /* May be NULL. Sets the periods, once the ladder has settled the events. */
    void (*choose_periods)(void *context, struct wisp_sampling *sampling, struct wisp_findings *findings);
    void *context;
};

struct wisp_live_result {
    struct wisp_sampling sampling; /* as it was done */
    struct wisp_tally tally;
    struct wisp_findings findings;
    uint64_t duration, cpu_time, bytes;
    unsigned catches;  /* of a flight recorder */
    int write_failure; /* an errno, or 0 */
};

struct wisp_live;

/* Does all that can be refused, so that no file need be made for a run that cannot be. NULL on failure. */
struct wisp_live *wisp_live_open(const struct wisp_live_request *request, struct wisp_error *error);
/* As the ladder has settled it. */
const struct wisp_sampling *wisp_live_sampling(const struct wisp_live *live);
/* Before the start: what the choice of the source has found. */
const struct wisp_findings *wisp_live_early_findings(const struct wisp_live *live);
/* Before the start: one more property for the recording. The strings must last until then. */
void wisp_live_set_property(struct wisp_live *live, const char *key, const char *value);
bool wisp_live_start(struct wisp_live *live, int output_fd, struct wisp_error *error);
/* Waits until every sample up to now is in the file. False if that failed, or took too long. */
bool wisp_live_flush(struct wisp_live *live);

/* It takes effect as of now. `text` is for a marker, and may be empty. False if too many markers are waiting. */
bool wisp_live_ask(struct wisp_live *live, enum wisp_request_kind kind, const char *text);
/* Whether a flight recorder has made the one catch that it was for. */
bool wisp_live_is_done(const struct wisp_live *live);
unsigned wisp_live_catches(const struct wisp_live *live);

/* The counts of a moment ago. */
struct wisp_tally wisp_live_tally(struct wisp_live *live);
bool wisp_live_has_failed(const struct wisp_live *live);

/* Stops sampling, and waits until every sample is unwound. */
void wisp_live_stop(struct wisp_live *live);
/* Judges the run and completes the recording. `command` is NULL unless there was one and it has been reaped. */
struct wisp_command;
void wisp_live_finish(struct wisp_live *live, const struct wisp_command *command, struct wisp_live_result *result);
/* At any stage. */
void wisp_live_close(struct wisp_live *live);
