/* `record`: runs the target and the recorder side by side. */
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/record_summary.h"
#include "cli/remote_call.h"
#include "recording/output.h"
#include "target/supervise.h"

#define TICK (100 * WISP_NS_PER_MS)
#define PROGRESS_INTERVAL (500 * WISP_NS_PER_MS)

struct run {
    struct wisp_record_options options;
    struct wisp_command command;
    struct wisp_live *live;
    struct wisp_output output;
    struct wisp_supervisor supervisor;
    struct wisp_live_result result;
};

static void watch(struct run *run)
{
    struct wisp_supervisor *supervisor = &run->supervisor;
    uint64_t start = wisp_now();
    uint64_t next_progress = run->options.quiet ? WISP_NEVER : start + PROGRESS_INTERVAL;
    struct wisp_progress_line line = {.shares_terminal = run->options.command != NULL};
    if (run->options.duration)
        supervisor->deadline = start + run->options.duration;
    for (uint64_t now = start; !wisp_supervisor_is_done(supervisor) && !wisp_live_has_failed(run->live);
         now = wisp_now()) {
        if (now >= next_progress) {
            struct wisp_tally tally = wisp_live_tally(run->live);
            wisp_show_progress(&line, now - start, &tally, run->options.request.sampling.stacks != WISP_STACKS_NONE);
            next_progress = now + PROGRESS_INTERVAL;
        }
        wisp_supervisor_wait(supervisor, WISP_MIN(supervisor->deadline - now, TICK));
    }
    wisp_live_stop(run->live);
    wisp_clear_progress(&line);
}

static void explain_write_failure(const struct run *run, int cause, struct wisp_finding *finding)
{
    const char *path = run->options.output_path;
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
    bool command_ended = run->options.command && wisp_command_has_ended(&run->command);
    if (command_ended)
        wisp_command_reap(&run->command);
    wisp_live_finish(run->live, command_ended ? &run->command : NULL, result);
    wisp_live_close(run->live);
    if (close(wisp_take_fd(&run->output.fd)) != 0 && !result->write_failure)
        result->write_failure = errno;
    if (result->write_failure) {
        struct wisp_finding finding;
        explain_write_failure(run, result->write_failure, &finding);
        wisp_findings_add(&result->findings, &finding);
    }

    wisp_findings_print(stderr, &result->findings);
    if (!run->options.quiet && !result->write_failure)
        wisp_print_summary(result, run->output.created ? run->output.path : NULL);
    return !result->write_failure;
}

static void let_command_finish(struct run *run)
{
    if (!wisp_command_has_ended(&run->command) && !run->options.quiet)
        fputs("wisprof: the recording is over; waiting for the command to end\n", stderr);
    wisp_supervisor_finish(&run->supervisor);
}

/* Returns 0 once the target runs and is being recorded, or else the exit status. */
static int begin(struct run *run, struct wisp_error *error)
{
    struct wisp_record_options *options = &run->options;
    struct wisp_target *target = &options->request.sampling.target;
    bool records_to_stdout = strcmp(options->output_path, "-") == 0 || strcmp(options->output_path, "/dev/stdout") == 0;
    if (options->command && !wisp_command_prepare(&run->command, options->command, records_to_stdout, error))
        return WISP_EXIT_OWN_FAILURE;
    if (target->kind == WISP_TARGET_COMMAND)
        target->pid = (uint32_t)run->command.pid;
    wisp_supervisor_init(&run->supervisor, target, options->command ? &run->command : NULL);

    run->live = wisp_live_open(&options->request, error);
    if (!run->live || !wisp_output_open(&run->output, options->output_path, error))
        return WISP_EXIT_OWN_FAILURE;
    /* Not earlier: opening a FIFO waits for its reader, and Ctrl-C must be able to end that. */
    wisp_supervisor_hold_signals(&run->supervisor);
    if (!wisp_live_start(run->live, run->output.fd, error))
        return WISP_EXIT_OWN_FAILURE;
    return !options->command || wisp_command_release(&run->command, error) ? 0 : run->command.exit_status;
}

int wisp_record_command(char *const *arguments)
{
    int status = 0;
    if (wisp_divert_remote_call(WISP_REMOTE_RECORD, &wisp_record_syntax, arguments, &status))
        return status;
    struct run run = {.output.fd = -1, .command = {.release_fd = -1, .failure_fd = -1}};
    enum wisp_parse_result parsed = wisp_parse_record_options(arguments, &run.options);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_OWN_FAILURE;

    struct wisp_error error;
    int failure_status = begin(&run, &error);
    if (failure_status) {
        wisp_live_close(run.live);
        wisp_command_cancel(&run.command);
        wisp_output_discard(&run.output);
        return wisp_complain(&error, failure_status);
    }
    watch(&run);
    bool is_written = conclude(&run);
    let_command_finish(&run);
    return is_written ? run.command.exit_status : WISP_EXIT_OWN_FAILURE;
}
