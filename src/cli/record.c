/* `record`: runs the target and the recorder side by side. */
#include "cli/record.h"

#include "cli/commands.h"
#include "cli/record_summary.h"
#include "cli/remote_call.h"
#include "cli/steering.h"

#define TICK (100 * WISP_NS_PER_MS)
#define PROGRESS_INTERVAL (500 * WISP_NS_PER_MS)

struct run {
    struct wisp_record_options *options;
    struct wisp_command command;
    struct wisp_live *live;
    struct wisp_shelf shelf;
    struct wisp_steering steering;
    struct wisp_supervisor supervisor;
    struct wisp_live_result result;
};

static bool is_over(const struct run *run)
{
    return wisp_supervisor_is_done(&run->supervisor) || wisp_live_has_failed(run->live) || wisp_live_is_done(run->live);
}

static void watch(struct run *run)
{
    struct wisp_supervisor *supervisor = &run->supervisor;
    uint64_t start = wisp_now();
    uint64_t next_progress = run->options->quiet ? WISP_NEVER : start + PROGRESS_INTERVAL;
    struct wisp_progress_line line = {.shares_terminal = run->options->command != NULL};
    if (run->options->duration)
        supervisor->deadline = start + run->options->long_run.delay + run->options->duration;
    wisp_steering_start(&run->steering, start);
    for (uint64_t now = start; !is_over(run); now = wisp_now()) {
        if (now >= next_progress) {
            struct wisp_tally tally = wisp_live_tally(run->live);
            wisp_show_progress(&line, now - start, &tally, run->options->request.sampling.stacks != WISP_STACKS_NONE);
            next_progress = now + PROGRESS_INTERVAL;
        }
        uint64_t wake_at = WISP_MAX(WISP_MIN(supervisor->deadline, run->steering.resume_at), now);
        wisp_steer(&run->steering, run->live, wisp_supervisor_wait(supervisor, WISP_MIN(wake_at - now, TICK)));
    }
    wisp_steer(&run->steering, run->live, 0);
    wisp_marker_pipe_flush(&run->steering.markers, run->live);
    wisp_live_stop(run->live);
    wisp_clear_progress(&line);
}

static void explain_write_failure(const struct run *run, int cause, struct wisp_finding *finding)
{
    const char *path = run->shelf.output.path;
    wisp_finding_init(finding, WISP_WRITE_FAILED, "cannot write %s: %s",
                      strcmp(path, "-") == 0 ? "the recording" : path, strerror(cause));
    if (cause == EFBIG)
        wisp_finding_set_fix(finding, "raise ulimit -f, or record to another place with -o");
    else if (cause == EPIPE)
        wisp_finding_set_fix(finding, "keep the program that reads the pipe running");
    else if (cause == ENOMEM)
        wisp_finding_set_fix(finding, "free some memory, or record with --stacks none or a smaller --buffer-size");
}

/* False if the recording could not be written whole. */
static bool conclude(struct run *run)
{
    struct wisp_live_result *result = &run->result;
    bool command_ended = run->options->command && wisp_command_has_ended(&run->command);
    if (command_ended)
        wisp_command_reap(&run->command);
    wisp_live_finish(run->live, command_ended ? &run->command : NULL, result);
    wisp_live_close(run->live);
    if (run->shelf.output.fd >= 0 && close(wisp_take_fd(&run->shelf.output.fd)) != 0 && !result->write_failure)
        result->write_failure = errno;
    if (result->write_failure) {
        struct wisp_finding finding;
        explain_write_failure(run, result->write_failure, &finding);
        wisp_findings_add(&result->findings, &finding);
    }

    wisp_steering_tell_catches(&run->steering, result->catches);
    wisp_findings_print(stderr, &result->findings);
    if (!run->options->quiet && !result->write_failure)
        wisp_print_summary(result, &run->shelf);
    return !result->write_failure;
}

static void let_command_finish(struct run *run)
{
    if (!wisp_command_has_ended(&run->command) && !run->options->quiet)
        fputs("wisprof: the recording is over; waiting for the command to end\n", stderr);
    /* A command that writes markers must not be held up, or killed, because nobody reads them. */
    while (run->steering.markers.fd >= 0 && !wisp_command_has_ended(&run->command)) {
        wisp_supervisor_wait(&run->supervisor, TICK);
        wisp_marker_pipe_read(&run->steering.markers, NULL);
    }
    wisp_marker_pipe_close(&run->steering.markers);
    wisp_supervisor_finish(&run->supervisor);
}

/* Returns 0 once the target runs and is being recorded, or else the exit status. */
static int begin(struct run *run, struct wisp_error *error)
{
    struct wisp_record_options *options = run->options;
    struct wisp_target *target = &options->request.sampling.target;
    bool records_to_stdout = strcmp(options->output_path, "-") == 0 || strcmp(options->output_path, "/dev/stdout") == 0;
    if (options->command && !wisp_command_prepare(&run->command, options->command, records_to_stdout, error))
        return WISP_EXIT_OWN_FAILURE;
    if (target->kind == WISP_TARGET_COMMAND)
        target->pid = (uint32_t)run->command.pid;
    wisp_supervisor_init(&run->supervisor, target, options->command ? &run->command : NULL);
    if (!wisp_steering_open(&run->steering, options, &run->supervisor, error))
        return WISP_EXIT_OWN_FAILURE;

    options->request.shelf = wisp_plan_has_pieces(&options->long_run.plan) ? &run->shelf : NULL;
    options->request.sampling.is_unhurried =
        options->command && !options->long_run.takes_signals && !options->long_run.markers_path;
    run->live = wisp_live_open(&options->request, error);
    if (!run->live || !wisp_shelf_open(&run->shelf, &options->long_run.plan, options->output_path, error))
        return WISP_EXIT_OWN_FAILURE;
    /* Not earlier: opening a FIFO waits for its reader, and Ctrl-C must be able to end that. */
    wisp_supervisor_hold_signals(&run->supervisor);
    if (!wisp_live_start(run->live, wisp_shelf_first_fd(&run->shelf), error))
        return WISP_EXIT_OWN_FAILURE;
    if (options->ready_fd)
        close(options->ready_fd);
    return !options->command || wisp_command_release(&run->command, error) ? 0 : run->command.exit_status;
}

int wisp_record(struct wisp_record_options *options)
{
    struct run run = {.options = options,
                      .shelf.output.fd = -1,
                      .steering.markers.fd = -1,
                      .command = {.release_fd = -1, .failure_fd = -1}};
    struct wisp_error error;
    int failure_status = begin(&run, &error);
    if (failure_status) {
        wisp_live_close(run.live);
        wisp_command_cancel(&run.command);
        wisp_output_discard(&run.shelf.output);
        wisp_marker_pipe_close(&run.steering.markers);
        return wisp_complain(&error, failure_status);
    }
    wisp_output_confirm(&run.shelf.output);
    watch(&run);
    bool is_written = conclude(&run);
    let_command_finish(&run);
    return is_written ? run.command.exit_status : WISP_EXIT_OWN_FAILURE;
}

int wisp_record_command(char *const *arguments)
{
    int status = 0;
    if (wisp_divert_remote_call(WISP_REMOTE_RECORD, &wisp_record_syntax, arguments, &status))
        return status;
    struct wisp_record_options options;
    enum wisp_parse_result parsed = wisp_parse_record_options(arguments, &options);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_OWN_FAILURE;
    return wisp_record(&options);
}
