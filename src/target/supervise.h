/*
 * Minds the signals while wisprof measures a target: it passes on those that are meant for a command, and says when the
 * measuring should end. For the main thread. Zero-initialise.
 */
#pragma once

#include <signal.h>

#include "target/command.h"
#include "target/proc.h"

#define WISP_NEVER UINT64_MAX

struct wisp_supervisor {
    struct wisp_target target;
    struct wisp_command *command; /* NULL if there is none */
    sigset_t signals, kept;
    uint64_t deadline; /* a signal may bring it forward */
};

/* Call it after the command's fork, so that the command starts with the signals as wisprof got them. */
void wisp_supervisor_init(struct wisp_supervisor *supervisor, const struct wisp_target *target,
                          struct wisp_command *command);
/* From here on, signals wait for wisp_supervisor_wait. Until then Ctrl-C ends wisprof. */
void wisp_supervisor_hold_signals(const struct wisp_supervisor *supervisor);
/* From here on this signal is the caller's own: it is held, and wisp_supervisor_wait returns it. */
void wisp_supervisor_keep(struct wisp_supervisor *supervisor, int number);
/* Sleeps until a signal has been dealt with, or for `longest` nanoseconds. Returns a kept signal, or 0. */
int wisp_supervisor_wait(struct wisp_supervisor *supervisor, uint64_t longest);
/* Whether the target has ended or the deadline has passed. */
bool wisp_supervisor_is_done(const struct wisp_supervisor *supervisor);
/* Waits for the command to end, if there is one, and reaps it. */
void wisp_supervisor_finish(struct wisp_supervisor *supervisor);

/* That process sends SIGINT and SIGQUIT to the whole group, as a terminal does, so they need no passing on. */
void wisp_supervisor_take_for_terminal(pid_t pid);

/* For people: the command line, "pid 12 (name)" or "all CPUs". */
void wisp_describe_target(const struct wisp_target *target, char *const *command, char *text, size_t size);
