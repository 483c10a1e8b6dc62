/*
 * The user's ssh or adb, as a child process whose input and output are a link to a target.
 *
 * What it prints besides frames and answers is kept, to explain a failure in one line. It is deaf to Ctrl-C, which is
 * for the command on the target, and it ends with the thread that opened it. One thread may send while another
 * receives.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "remote/wire.h"

/* A script on the target starts its answers so. */
#define WISP_ANSWER_MARK "@wisprof:"

struct wisp_link_program {
    const char *name;
    const char *variable; /* of the environment, that may hold another command with its options */
};

struct wisp_link {
    pid_t pid; /* 0 once it is closed */
    struct wisp_wire wire;
    int out_fd, errors_fd;
    unsigned patience;      /* seconds of silence that end it; 0 for no limit */
    bool yields_to_signals; /* a wait ends when SIGINT, SIGTERM or SIGHUP is pending */
    bool has_fallen_silent;
    char remarks[4 * WISP_KIB]; /* the latest part */
};

/* `arguments` ends with NULL. A link that is zeroed or has failed to open may be closed. */
bool wisp_link_open(struct wisp_link *link, struct wisp_link_program program, const char *const *arguments,
                    struct wisp_error *error);
bool wisp_link_send(struct wisp_link *link, const void *data, size_t size);
/* Waits for a frame, or for an answer, which has kind 0 and lacks its mark. False once the link has ended. */
bool wisp_link_receive(struct wisp_link *link, struct wisp_wire_frame *frame);
/* Gives the program a moment to end by itself. Returns whether it did so with status 0. */
bool wisp_link_close(struct wisp_link *link);
/* After the close: the remark most likely to be the cause of a failure. */
const char *wisp_link_cause(struct wisp_link *link);
