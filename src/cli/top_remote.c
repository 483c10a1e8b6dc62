/* The target records, and the samples are shown here, with demangled names and at no further cost to it. */
#include "base/text.h"
#include "cli/top_engine.h"
#include "remote/remote.h"

#define TIME_TO_END (10 * WISP_NS_PER_SECOND)
#define PAUSE (100 * WISP_NS_PER_MS)

struct state {
    struct wisp_remote *remote;
    FILE *held_errors; /* while the screen is taken */
    char target[WISP_KIB];
    bool has_exited, was_stopped;
    struct wisp_error link_error;
};

static void describe(struct state *state, struct wisp_top_run *run)
{
    const struct wisp_remote_call *call = run->call;
    const char *subject = call->address.app;
    if (!subject && call->command && !call->has_target)
        subject = call->command[0];
    snprintf(state->target, sizeof(state->target), "%s%s%s", subject ? subject : "", subject ? " on " : "",
             wisp_address_name(&call->address));
    run->view.target = state->target;
    run->view.event = run->feed.event;
    run->view.source = run->feed.source;
    wisp_copy_text(run->feed.event, sizeof(run->feed.event), "any event");
    wisp_copy_text(run->feed.source, sizeof(run->feed.source), "none has arrived");
}

static bool open_remote(void *context, struct wisp_top_run *run, struct wisp_error *error)
{
    struct state *state = context;
    state->remote = wisp_remote_connect(&run->call->address, error);
    if (!state->remote)
        return false;
    wisp_supervisor_init(&run->supervisor, &(struct wisp_target){.kind = WISP_TARGET_SYSTEM}, NULL);
    describe(state, run);
    if (!run->view.is_screen || !isatty(STDERR_FILENO))
        return true;
    state->held_errors = tmpfile();
    return state->held_errors || wisp_fail_errno(error, "cannot make a temporary file");
}

static bool start(void *context, struct wisp_top_run *run, struct wisp_error *error)
{
    struct state *state = context;
    const struct wisp_remote_call *call = run->call;
    struct wisp_remote_job job = {
        .words = {call->words.data, call->words.size},
        .sinks = {state->held_errors ? -1 : STDERR_FILENO,
                  state->held_errors ? fileno(state->held_errors) : STDERR_FILENO, run->feed.input_fd},
        .passes_input = call->command && !run->view.is_screen,
    };
    return wisp_remote_start(state->remote, &job, error);
}

static bool follow(void *context, struct wisp_top_run *run)
{
    struct state *state = context;
    pthread_mutex_lock(&run->feed.lock);
    run->view.lost = run->feed.lost;
    pthread_mutex_unlock(&run->feed.lock);
    return !wisp_remote_has_ended(state->remote) && !wisp_remote_outcome(state->remote).write_failure;
}

static bool stop(void *context, struct wisp_top_run *run)
{
    struct state *state = context;
    state->was_stopped = !wisp_remote_has_ended(state->remote);
    wisp_remote_signal(state->remote, SIGTERM);
    for (uint64_t deadline = wisp_now() + TIME_TO_END; !wisp_remote_has_ended(state->remote) && wisp_now() < deadline;)
        wisp_supervisor_wait(&run->supervisor, PAUSE);
    if (!wisp_remote_has_ended(state->remote))
        wisp_remote_abandon(state->remote);
    state->has_exited = wisp_remote_finish(state->remote, &state->link_error);
    wisp_top_feed_stop(&run->feed);
    follow(state, run);
    return wisp_remote_outcome(state->remote).bytes > 0;
}

static void cancel(void *context)
{
    struct state *state = context;
    wisp_remote_close(state->remote);
    wisp_drop_stream(&state->held_errors);
}

static bool conclude(void *context, struct wisp_top_run *run, struct wisp_error *error)
{
    struct state *state = context;
    struct wisp_remote_outcome outcome = wisp_remote_outcome(state->remote);
    if (state->held_errors && fseek(state->held_errors, 0, SEEK_SET) == 0)
        for (int byte = 0; (byte = getc(state->held_errors)) != EOF;)
            fputc(byte, stderr);
    cancel(state);
    if (!state->has_exited) {
        *error = state->link_error;
        return false;
    }
    if (run->call->command && outcome.exit_status && outcome.bytes > 0 && !state->was_stopped)
        fprintf(stderr, "wisprof: the command ended with status %d\n", outcome.exit_status);
    return true;
}

const struct wisp_top_engine wisp_remote_top_engine = {
    sizeof(struct state), open_remote, start, follow, NULL, stop, conclude, cancel,
};
