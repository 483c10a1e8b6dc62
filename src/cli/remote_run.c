/* `record`, `stat` and `doctor` on a target: their output arrives here as if they had run here. */
#include <fcntl.h>
#include <signal.h>

#include "base/system.h"
#include "base/text.h"
#include "cli/record_summary.h"
#include "cli/remote_call.h"
#include "cli/remote_names.h"
#include "cli/result_file.h"
#include "cli/top_engine.h"
#include "pipeline/load.h"
#include "recording/output.h"

#define TICK (500 * WISP_NS_PER_MS)

enum {
    /* A command may go on after Ctrl-C. Here the user has no other way to end it. */
    INTERRUPTS_THAT_KILL = 3
};

struct run {
    const struct wisp_remote_call *call;
    struct wisp_remote *remote;
    struct wisp_output output;
    sigset_t signals, mask_before;
    struct wisp_error error;
};

static bool open_output(struct run *run)
{
    const char *path = run->call->output_path;
    if (!path)
        return true;
    if (run->call->kind == WISP_REMOTE_RECORD)
        return wisp_output_begin(&run->output, path, &run->error);
    WISP_SCOPED_STREAM *file = wisp_result_open(path, &run->error);
    run->output.fd = file ? fcntl(fileno(file), F_DUPFD_CLOEXEC, 0) : -1;
    return file && (run->output.fd >= 0 || wisp_fail_errno(&run->error, "cannot write %s", path));
}

static void hold_signals(struct run *run)
{
    sigemptyset(&run->signals);
    sigaddset(&run->signals, SIGCHLD);
    for (const int *number = wisp_wire_signals; *number; number++) {
        struct sigaction action;
        bool is_under_nohup =
            *number == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
        if (!is_under_nohup)
            sigaddset(&run->signals, *number);
    }
    sigprocmask(SIG_BLOCK, &run->signals, &run->mask_before);
    signal(SIGPIPE, SIG_IGN); /* these two become failed writes */
    signal(SIGXFSZ, SIG_IGN);
}

static bool start(struct run *run)
{
    const struct wisp_remote_call *call = run->call;
    const char *path = call->kind == WISP_REMOTE_RECORD ? call->output_path : "";
    bool records_to_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    struct wisp_remote_job job = {
        .words = {call->words.data, call->words.size},
        .sinks = {records_to_stdout ? STDERR_FILENO : STDOUT_FILENO, STDERR_FILENO, run->output.fd},
        .passes_input = call->command != NULL,
        .sync_interval = call->sync_interval,
    };
    hold_signals(run);
    return wisp_remote_start(run->remote, &job, &run->error);
}

static void watch(struct run *run)
{
    const struct wisp_remote_call *call = run->call;
    struct wisp_progress_line line = {.shares_terminal = true};
    struct timespec tick = wisp_ns_timespec(TICK);
    uint64_t started_at = wisp_now();
    unsigned interrupts = 0;
    while (!wisp_remote_has_ended(run->remote)) {
        int number = sigtimedwait(&run->signals, NULL, &tick);
        struct wisp_remote_outcome outcome = wisp_remote_outcome(run->remote);
        if (number == SIGINT && ++interrupts == INTERRUPTS_THAT_KILL)
            wisp_remote_abandon(run->remote);
        else if (number > 0)
            wisp_remote_signal(run->remote, number);
        else if (outcome.write_failure && !call->command)
            wisp_remote_signal(run->remote, SIGTERM);
        else if (call->kind == WISP_REMOTE_RECORD && !call->is_quiet)
            wisp_show_transfer(&line, wisp_now() - started_at, outcome.bytes);
    }
    wisp_clear_progress(&line);
    /* A signal that came too late for the target must not end wisprof now. */
    while (sigtimedwait(&run->signals, NULL, &(struct timespec){0}) > 0)
        continue;
}

/* As on this machine, a run that never began gives back the earlier file. */
static void complete_recording(struct run *run, int status)
{
    struct wisp_profile profile = {0};
    struct wisp_error ignored;
    struct wisp_load_options options = {.to = UINT64_MAX, .no_debug_info = true};
    bool is_loaded = wisp_load_file(&profile, run->output.path, &options, NULL, &ignored);
    bool has_failed = status >= WISP_EXIT_OWN_FAILURE && status <= WISP_EXIT_NOT_FOUND;
    if (is_loaded && profile.cells.count > 0) {
        wisp_output_confirm(&run->output);
        wisp_pull_missing_names(run->remote, &profile, run->call->is_quiet);
        if (!run->call->is_quiet)
            wisp_print_next_step(run->output.path);
    } else if (is_loaded && has_failed && !*wisp_overview_property(&profile.overview, WISP_PROPERTY_EXIT_STATUS)) {
        wisp_output_discard(&run->output);
    }
    wisp_profile_free(&profile);
}

static bool conclude(struct run *run, int *status)
{
    struct wisp_finding *finding = &run->error.finding;
    bool has_exited = wisp_remote_finish(run->remote, &run->error);
    struct wisp_remote_outcome outcome = wisp_remote_outcome(run->remote);
    if (run->output.fd >= 0 && close(wisp_take_fd(&run->output.fd)) != 0 && !outcome.write_failure)
        outcome.write_failure = errno;
    if (outcome.write_failure) {
        wisp_finding_init(finding, WISP_WRITE_FAILED, "cannot write %s: %s", run->call->output_path,
                          strerror(outcome.write_failure));
        return false;
    }
    if (outcome.bytes == 0)
        wisp_output_discard(&run->output);
    if (!has_exited && run->output.created) {
        size_t length = strlen(finding->message);
        snprintf(finding->message + length, sizeof(finding->message) - length, "; %s holds the %s that arrived",
                 run->output.path, wisp_format_size(outcome.bytes).text);
    }
    *status = outcome.exit_status;
    if (has_exited && run->output.created) {
        sigprocmask(SIG_SETMASK, &run->mask_before, NULL); /* the recording is safe, and pulling may take long */
        complete_recording(run, *status);
    }
    return has_exited;
}

int wisp_run_remotely(const struct wisp_remote_call *call)
{
    if (call->kind == WISP_REMOTE_TOP)
        return wisp_run_top(call->arguments, &wisp_remote_top_engine, call);
    struct run run = {.call = call, .output.fd = -1};
    int status = 0;
    run.remote = wisp_remote_connect(&call->address, &run.error);
    bool succeeded = run.remote && open_output(&run) && start(&run);
    if (succeeded) {
        watch(&run);
        succeeded = conclude(&run, &status);
    } else {
        wisp_output_discard(&run.output);
    }
    wisp_output_confirm(&run.output);
    wisp_remote_close(run.remote);
    return succeeded ? status : wisp_complain(&run.error, wisp_remote_failure_status(call->kind));
}
