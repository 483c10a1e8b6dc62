/* Where the recording that `top` shows is made: on this machine, or on a target. */
#pragma once

#include "cli/remote_call.h"
#include "cli/top_options.h"
#include "pipeline/top_feed.h"
#include "target/supervise.h"

/* What the screen and an engine share. */
struct wisp_top_run {
    struct wisp_top_options options;
    struct wisp_supervisor supervisor;
    struct wisp_top_feed feed;
    struct wisp_top_view view;
    const struct wisp_remote_call *call; /* NULL on this machine */
};

/* In the order of their use. `state` is zeroed memory of `state_size` bytes. */
struct wisp_top_engine {
    size_t state_size;
    /* Does all that can be refused. It sets up the supervisor, and the view's target, event and source. */
    bool (*open)(void *state, struct wisp_top_run *run, struct wisp_error *error);
    /* Records into the feed. */
    bool (*start)(void *state, struct wisp_top_run *run, struct wisp_error *error);
    /* Brings the view's losses up to date. False if the recording has ended by itself. */
    bool (*follow)(void *state, struct wisp_top_run *run);
    /* Hands over the samples up to now; NULL if it cannot. */
    void (*flush)(void *state);
    /* Completes the recording. False if there never was one. */
    bool (*stop)(void *state, struct wisp_top_run *run);
    /* Prints the findings, and ends the command. */
    bool (*conclude)(void *state, struct wisp_top_run *run, struct wisp_error *error);
    /* In place of the rest, if opening or starting has failed. */
    void (*cancel)(void *state);
};

extern const struct wisp_top_engine wisp_local_top_engine, wisp_remote_top_engine;

/* Returns the exit status. */
int wisp_run_top(char *const *arguments, const struct wisp_top_engine *engine, const struct wisp_remote_call *call);
