/* `top` on this machine: a live run that writes into the feed. */
#include <fcntl.h>

#include "cli/top_engine.h"

#define TIME_TO_END (100 * WISP_NS_PER_MS)

struct state {
    struct wisp_command command;
    struct wisp_live *live;
    struct wisp_live_result result;
};

/* A command must neither read the keys nor write on the screen. What was sent elsewhere stays so. */
static bool prepare_command(struct state *state, const struct wisp_top_run *run, struct wisp_error *error)
{
    int kept[] = {-1, -1, -1};
    WISP_SCOPED_FD nowhere = run->view.is_screen ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    for (int fd = STDIN_FILENO; nowhere >= 0 && fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && (kept[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0)
            dup2(nowhere, fd);
    bool is_prepared = wisp_command_prepare(&state->command, run->options.record.command, true, error);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (kept[fd] >= 0)
            dup2(kept[fd], fd);
        wisp_drop_fd(&kept[fd]);
    }
    return is_prepared;
}

static bool open_live(void *context, struct wisp_top_run *run, struct wisp_error *error)
{
    struct state *state = context;
    struct wisp_record_options *options = &run->options.record;
    struct wisp_target *target = &options->request.sampling.target;
    state->command = (struct wisp_command){.release_fd = -1, .failure_fd = -1};
    if (options->command && !prepare_command(state, run, error))
        return false;
    if (target->kind == WISP_TARGET_COMMAND)
        target->pid = (uint32_t)state->command.pid;
    wisp_supervisor_init(&run->supervisor, target, options->command ? &state->command : NULL);

    state->live = wisp_live_open(&options->request, error);
    if (!state->live)
        return false;
    const struct wisp_sampling *sampling = wisp_live_sampling(state->live);
    run->view.target = options->target_text;
    run->view.event = sampling->events[0].name;
    run->view.source = wisp_source_name(sampling, &sampling->events[0]);
    return true;
}

static bool start(void *context, struct wisp_top_run *run, struct wisp_error *error)
{
    struct state *state = context;
    return wisp_live_start(state->live, run->feed.input_fd, error) &&
           (!run->options.record.command || wisp_command_release(&state->command, error));
}

static bool follow(void *context, struct wisp_top_run *run)
{
    struct state *state = context;
    run->view.lost = wisp_live_tally(state->live).lost;
    return !wisp_live_has_failed(state->live);
}

static void flush(void *context)
{
    struct state *state = context;
    wisp_live_flush(state->live);
}

static bool stop(void *context, struct wisp_top_run *run)
{
    struct state *state = context;
    wisp_live_stop(state->live);
    bool command_ended = run->options.record.command && wisp_command_has_ended(&state->command);
    if (command_ended)
        wisp_command_reap(&state->command);
    wisp_live_finish(state->live, command_ended ? &state->command : NULL, &state->result);
    wisp_top_feed_stop(&run->feed);
    run->view.elapsed = state->result.duration;
    run->view.lost = state->result.tally.lost;
    if (!run->feed.failure)
        run->feed.failure = state->result.write_failure;
    return true;
}

static void end_command(struct wisp_command *command, struct wisp_supervisor *supervisor)
{
    if (command->pid) {
        kill(command->pid, SIGTERM);
        kill(command->pid, SIGCONT);
        usleep(TIME_TO_END / WISP_NS_PER_US);
        if (!wisp_command_has_ended(command))
            fputs("wisprof: waiting for the command to end\n", stderr);
        wisp_supervisor_finish(supervisor);
    } else if (command->exit_status) {
        fprintf(stderr, "wisprof: the command ended with status %d\n", command->exit_status);
    }
}

static bool conclude(void *context, struct wisp_top_run *run, struct wisp_error *error)
{
    struct state *state = context;
    (void)error;
    wisp_live_close(state->live);
    wisp_findings_print(stderr, &state->result.findings);
    end_command(&state->command, &run->supervisor);
    return true;
}

static void cancel(void *context)
{
    struct state *state = context;
    wisp_live_close(state->live);
    wisp_command_cancel(&state->command);
}

const struct wisp_top_engine wisp_local_top_engine = {
    sizeof(struct state), open_live, start, follow, flush, stop, conclude, cancel,
};
