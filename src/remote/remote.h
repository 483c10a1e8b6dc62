/*
 * The workstation's end of a remote run: connect, start one job, finish it, pull images, and close. Between the start
 * and the finish, threads of its own pass the streams. All calls are for the main thread.
 */
#pragma once

#include "remote/deploy.h"

#define WISP_PATIENCE_VARIABLE "WISPROF_LINK_TIMEOUT"

struct wisp_remote_job {
    struct wisp_bytes words;      /* wisprof's arguments, each with its NUL */
    int sinks[WISP_STREAM_COUNT]; /* -1 drops a stream */
    bool passes_input;
    uint64_t sync_interval; /* of the file; 0: only at the end */
};

struct wisp_remote_outcome {
    int exit_status;
    int write_failure; /* of the file: an errno, or 0. The rest of it is dropped */
    uint64_t bytes;    /* of the file */
};

struct wisp_remote;

/* NULL on failure. Ctrl-C ends wisprof meanwhile. The address must outlive it. */
struct wisp_remote *wisp_remote_connect(const struct wisp_remote_address *address, struct wisp_error *error);
/* The caller gets SIGCHLD when the job or the link has ended. */
bool wisp_remote_start(struct wisp_remote *remote, const struct wisp_remote_job *job, struct wisp_error *error);
/* One of wisp_wire_signals. */
void wisp_remote_signal(struct wisp_remote *remote, int number);
/* Has the agent kill the job, and ends the link. */
void wisp_remote_abandon(struct wisp_remote *remote);
bool wisp_remote_has_ended(const struct wisp_remote *remote);
/* So far. */
struct wisp_remote_outcome wisp_remote_outcome(const struct wisp_remote *remote);
/* Waits for the job's end. False if the link ended first. */
bool wisp_remote_finish(struct wisp_remote *remote, struct wisp_error *error);
/* Writes at most `limit` bytes of an image to `fd`; none unless it has MiniDebugInfo. False with errno. */
bool wisp_remote_fetch(struct wisp_remote *remote, const char *path, uint64_t limit, int fd);
/* At any stage. */
void wisp_remote_close(struct wisp_remote *remote);
