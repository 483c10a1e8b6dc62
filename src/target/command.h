/*
 * Starts a command in two steps, so that events can be opened on it before it runs.
 *
 * The child is forked first, and so has the caller's descriptors, signal settings, limits and priority as they are at
 * that moment. If the caller dies before the release, the command never runs.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

enum {
    WISP_EXIT_OWN_FAILURE = 125,
    WISP_EXIT_CANNOT_RUN = 126,
    WISP_EXIT_NOT_FOUND = 127,
    WISP_EXIT_SIGNAL_BASE = 128
};

struct wisp_command {
    pid_t pid; /* 0 once it is reaped */
    const char *name;
    int release_fd, failure_fd;
    /* Once it is reaped: */
    int exit_status; /* as a shell gives it */
    uint64_t cpu_time;
};

/* With `output_to_stderr`, the command's standard output goes where its standard error does. */
bool wisp_command_prepare(struct wisp_command *command, char *const *arguments, bool output_to_stderr,
                          struct wisp_error *error);
/* Lets it exec. On failure it is reaped, with a status of 126 or 127. */
bool wisp_command_release(struct wisp_command *command, struct wisp_error *error);
/* Ends a command that was never released. */
void wisp_command_cancel(struct wisp_command *command);
/* Does not wait, and leaves it to be reaped. */
bool wisp_command_has_ended(const struct wisp_command *command);
/* Waits for its end. */
void wisp_command_reap(struct wisp_command *command);

/*
 * wait4 for any thread that the calling thread traces. That may reap the latest command, whose status is then kept for
 * wisp_command_reap: before Linux 4.7 there is no way to wait for all threads and leave one be.
 */
pid_t wisp_wait_for_traced(int options, int *status, struct rusage *usage);
