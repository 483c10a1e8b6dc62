/* `record`: runs the target and the recorder side by side, and minds the signals. */
#include <signal.h>

#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/record_summary.h"
#include "recording/output.h"
#include "target/command.h"

#define TICK (100 * WISP_NS_PER_MS)
#define PROGRESS_INTERVAL (500 * WISP_NS_PER_MS)
/* How long to go on recording a command that was told to end. */
#define GRACE WISP_NS_PER_SECOND
#define NEVER UINT64_MAX

struct run {
    struct wisp_record_options options;
    struct wisp_command command;
    struct wisp_live *live;
    struct wisp_output output;
    sigset_t signals;
    uint64_t deadline;
    struct wisp_live_result result;
};

/* Only after the fork, so that the command starts with the signals as wisprof got them. */
static void take_over_signals(struct run *run)
{
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    static const int passed_on[] = {SIGUSR1, SIGUSR2};
    sigemptyset(&run->signals);
    sigaddset(&run->signals, SIGCHLD);
    for (size_t i = 0; i < WISP_COUNT_OF(stopping); i++) {
        struct sigaction action;
        bool under_nohup =
            stopping[i] == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaddset(&run->signals, stopping[i]);
    }
    for (size_t i = 0; run->options.command && i < WISP_COUNT_OF(passed_on); i++)
        sigaddset(&run->signals, passed_on[i]);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN); /* these two become failed writes */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTTOU, SIG_IGN); /* an interactive command may keep the terminal for itself */
}

static void await_signal(struct run *run, uint64_t longest)
{
    struct timespec timeout = wisp_ns_timespec(longest);
    siginfo_t info;
    int number = sigtimedwait(&run->signals, &info, &timeout);
    if (number <= 0 || number == SIGCHLD)
        return;
    if (!run->command.pid) {
        run->deadline = 0;
        return;
    }
    /* What the terminal sends, the command gets itself. It may well go on after Ctrl-C, and then so does the recording.
     */
    bool from_terminal = info.si_code == SI_KERNEL && number != SIGHUP;
    if (!from_terminal && info.si_pid != run->command.pid)
        kill(run->command.pid, number);
    if (number == SIGTERM || number == SIGHUP)
        run->deadline = WISP_MIN(run->deadline, wisp_now() + GRACE);
}

static bool target_has_ended(const struct run *run)
{
    const struct wisp_target *target = &run->options.request.sampling.target;
    return (run->options.command && wisp_command_has_ended(&run->command)) ||
           (target->kind == WISP_TARGET_PROCESS && wisp_process_has_ended(target->pid));
}

static void watch(struct run *run)
{
    uint64_t start = wisp_now();
    uint64_t next_progress = run->options.quiet ? NEVER : start + PROGRESS_INTERVAL;
    struct wisp_progress_line line = {.shares_terminal = run->options.command != NULL};
    run->deadline = run->options.duration ? start + run->options.duration : NEVER;
    for (uint64_t now = start; now < run->deadline && !target_has_ended(run) && !wisp_live_has_failed(run->live);
         now = wisp_now()) {
        if (now >= next_progress) {
            struct wisp_tally tally = wisp_live_tally(run->live);
            wisp_show_progress(&line, now - start, &tally, run->options.request.sampling.stacks != WISP_STACKS_NONE);
            next_progress = now + PROGRESS_INTERVAL;
        }
        await_signal(run, WISP_MIN(run->deadline - now, TICK));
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
    while (!wisp_command_has_ended(&run->command))
        await_signal(run, WISP_NS_PER_SECOND);
    wisp_command_reap(&run->command);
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
    take_over_signals(run);

    run->live = wisp_live_open(&options->request, error);
    if (!run->live || !wisp_output_open(&run->output, options->output_path, error))
        return WISP_EXIT_OWN_FAILURE;
    /* Not earlier: opening a FIFO waits for its reader, and Ctrl-C must be able to end that. */
    sigprocmask(SIG_BLOCK, &run->signals, NULL);
    if (!wisp_live_start(run->live, run->output.fd, error))
        return WISP_EXIT_OWN_FAILURE;
    return !options->command || wisp_command_release(&run->command, error) ? 0 : run->command.exit_status;
}

int wisp_record_command(char *const *arguments)
{
    struct run run = {.output.fd = -1, .command = {.release_fd = -1, .failure_fd = -1}};
    enum wisp_parse_result parsed = wisp_parse_record_options(arguments, &run.options);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_OWN_FAILURE;

    struct wisp_error error;
    int failure_status = begin(&run, &error);
    if (failure_status) {
        wisp_command_cancel(&run.command);
        wisp_live_close(run.live);
        wisp_output_discard(&run.output);
        return wisp_complain(&error, failure_status);
    }
    watch(&run);
    bool is_written = conclude(&run);
    let_command_finish(&run);
    return is_written ? run.command.exit_status : WISP_EXIT_OWN_FAILURE;
}
