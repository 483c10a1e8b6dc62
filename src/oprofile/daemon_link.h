/*
 * How commands reach the daemon: a socket in a folder that only root can write to, so that neither end trusts anything
 * in a session directory. An order is one byte, and the kernel says who sent it. Only root's are obeyed, except for
 * ASK and FLUSH.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

#define WISP_DAEMON_LOCK "daemon.lock"   /* held by the daemon */
#define WISP_CONTROL_LOCK "control.lock" /* held by opcontrol */

enum wisp_order {
    WISP_ORDER_ASK = '?',
    WISP_ORDER_FLUSH = 'f',
    WISP_ORDER_START = 's',
    WISP_ORDER_STOP = 't',
    WISP_ORDER_QUIT = 'q',
};

/* Builds of either word size may meet, so it has only members whose layout they share. */
struct wisp_daemon_reply {
    uint32_t pid;
    uint32_t samples, lost; /* since the daemon started, modulo 2^32 */
    bool is_done, was_sampling, is_sampling;
    char session_dir[PATH_MAX];
    char text[PATH_MAX]; /* notices, and why the order failed; ready to print */
};

enum wisp_daemon_answer {
    WISP_DAEMON_ABSENT,
    WISP_DAEMON_SILENT, /* it is there, and gave no reply in time */
    WISP_DAEMON_REPLIED
};

/* The path of a file in the daemon's folder, which is under /run or the like. Root may have the folder made. */
bool wisp_daemon_path(const char *name, bool may_create, char path[PATH_MAX]);
enum wisp_daemon_answer wisp_daemon_order(enum wisp_order order, struct wisp_daemon_reply *reply);
/* For the daemon, which holds the lock. -1 with errno. */
int wisp_daemon_listen(void);

/* The rest is for root. */

/* Takes a lock, which lasts until this process ends. -1 with errno. */
int wisp_daemon_lock(const char *name, bool waits);
/* Asks for its state. One that is just starting or dying is waited for. */
enum wisp_daemon_answer wisp_daemon_find(struct wisp_daemon_reply *reply);
/* Whether it has ended within a few seconds. */
bool wisp_daemon_await_end(void);
/* Kills the process that the kernel says holds the lock, and waits for its end. */
bool wisp_daemon_kill(void);
