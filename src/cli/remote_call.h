/*
 * A command line that names a target with --ssh or --adb. Its other options mean something only there (a process, an
 * event), so they are passed on unchecked.
 */
#pragma once

#include "cli/commands.h"
#include "cli/options.h"
#include "remote/deploy.h"

/* For the tables of each command that can run remotely. Its own taker never meets them. */
extern const struct wisp_option wisp_remote_options[];

enum wisp_remote_kind {
    WISP_REMOTE_RECORD,
    WISP_REMOTE_STAT,
    WISP_REMOTE_DOCTOR,
    WISP_REMOTE_TOP
};

struct wisp_remote_call {
    enum wisp_remote_kind kind;
    char *const *arguments; /* as they were typed */
    struct wisp_remote_address address;
    bool uses_adb, has_target, is_quiet;
    struct wisp_buffer words; /* for the target's wisprof, each with its NUL */
    const char *output_path;  /* on this machine, or NULL */
    char *const *command;
    uint64_t sync_interval;
};

/* True, with the exit status, if the call was remote, wrong or for help, and so has been dealt with. */
bool wisp_divert_remote_call(enum wisp_remote_kind kind, const struct wisp_syntax *syntax, char *const *arguments,
                             int *status);

/* Returns the exit status. The lean build only says that it cannot. */
int wisp_run_remotely(const struct wisp_remote_call *call);

static inline int wisp_remote_failure_status(enum wisp_remote_kind kind)
{
    return kind == WISP_REMOTE_RECORD || kind == WISP_REMOTE_STAT ? WISP_EXIT_OWN_FAILURE : WISP_EXIT_FAILURE;
}
