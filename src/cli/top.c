/* `top`: records into a pipe, and shows what comes out of it. */
#include "base/text.h"
#include "cli/top_engine.h"
#include "recording/output.h"
#include "view/terminal.h"

enum {
    TICK_MS = 100,
    SNAPSHOT_WIDTH = 80
};

struct top {
    struct wisp_top_run run;
    const struct wisp_top_engine *engine;
    void *state; /* the engine's */
    struct wisp_output output;
    struct wisp_terminal terminal;
    bool is_over;
};

static size_t rows_of_screen(const struct top *top)
{
    return WISP_MAX(top->terminal.lines, WISP_TOP_LINES_AROUND_ROWS + 1) - WISP_TOP_LINES_AROUND_ROWS;
}

/* It is laid out in memory first, so that a slow line holds up no other thread. */
static void show(struct top *top, bool ends_interval)
{
    struct wisp_top_view *view = &top->run.view;
    WISP_SCOPED_MEMORY char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    pthread_mutex_lock(&top->run.feed.lock);
    wisp_top_print(out, view, &top->run.feed.tally, view->is_screen ? top->terminal.columns : SNAPSHOT_WIDTH,
                   view->is_screen ? rows_of_screen(top) : (size_t)top->run.options.row_limit);
    if (ends_interval)
        wisp_top_next_interval(&top->run.feed.tally);
    pthread_mutex_unlock(&top->run.feed.lock);
    if (fclose(out) != 0)
        return;
    if (view->is_screen)
        wisp_terminal_show(&top->terminal, text);
    else if (puts(text) < 0 || fflush(stdout) != 0)
        top->is_over = true;
}

static void save(struct top *top)
{
    struct wisp_top_view *view = &top->run.view;
    const struct wisp_history *history = &top->run.feed.history;
    struct wisp_output output;
    struct wisp_error error;
    if (top->output.path) {
        snprintf(view->notice, sizeof(view->notice), "all of the run goes to %s", top->output.path);
        return;
    }
    if (top->engine->flush)
        top->engine->flush(top->state);
    if (wisp_output_begin(&output, WISP_DEFAULT_RECORDING, &error)) {
        pthread_mutex_lock(&top->run.feed.lock);
        bool is_written = wisp_history_save(history, output.fd);
        const char *part = history->lacks_end     ? "an earlier part of "
                           : history->lacks_start ? "the latest part of "
                                                  : "";
        pthread_mutex_unlock(&top->run.feed.lock);
        if (is_written && (fdatasync(output.fd) == 0 || errno == EINVAL) && close(wisp_take_fd(&output.fd)) == 0) {
            wisp_output_confirm(&output);
            snprintf(view->notice, sizeof(view->notice), "saved %sthe run to " WISP_DEFAULT_RECORDING, part);
            return;
        }
        wisp_fail_errno(&error, "cannot write " WISP_DEFAULT_RECORDING);
    }
    wisp_output_discard(&output);
    wisp_copy_text(view->notice, sizeof(view->notice), error.finding.message);
}

static void press(struct top *top, int key)
{
    pthread_mutex_lock(&top->run.feed.lock);
    bool is_used = wisp_top_press(&top->run.view, &top->run.feed.tally, key, rows_of_screen(top));
    pthread_mutex_unlock(&top->run.feed.lock);
    if (is_used)
        return;
    if (key == 'w')
        save(top);
    else if (key == WISP_CONTROL('L'))
        wisp_terminal_take(&top->terminal);
    else if (key == WISP_CONTROL('Z'))
        kill(0, SIGTSTP);
    else if (key == 'q' || key == WISP_CONTROL('C') || key == WISP_CONTROL('\\') || key == WISP_KEY_HUNG_UP)
        top->is_over = true;
}

/* The terminal is given back before wisprof is suspended, and taken again once it is in the foreground. */
static void mind_screen(struct top *top)
{
    int key = wisp_terminal_key(&top->terminal, TICK_MS);
    if (key != WISP_KEY_NONE)
        press(top, key);
    sigset_t pending;
    sigpending(&pending);
    if (sigismember(&pending, SIGTSTP))
        wisp_terminal_give_back(&top->terminal);
    if (sigismember(&pending, SIGINT) || sigismember(&pending, SIGQUIT))
        top->is_over = true;
    wisp_supervisor_wait(&top->run.supervisor, 0);
    bool takes_again = !top->terminal.is_taken || sigismember(&pending, SIGCONT);
    if (takes_again)
        wisp_terminal_take(&top->terminal);
    if (takes_again || key != WISP_KEY_NONE)
        show(top, false);
}

static void watch(struct top *top)
{
    const struct wisp_top_options *options = &top->run.options;
    uint64_t start = wisp_now();
    uint64_t next_refresh = start + options->interval;
    if (options->record.duration)
        top->run.supervisor.deadline = start + options->record.duration;
    for (uint64_t refreshes = 0; !top->is_over && !wisp_supervisor_is_done(&top->run.supervisor) &&
                                 top->engine->follow(top->state, &top->run);) {
        if (top->run.view.is_screen)
            mind_screen(top);
        else
            wisp_supervisor_wait(&top->run.supervisor, TICK_MS * WISP_NS_PER_MS);
        uint64_t now = wisp_now();
        if (now < next_refresh)
            continue;
        next_refresh += ((now - next_refresh) / options->interval + 1) * options->interval;
        top->run.view.elapsed = now - start;
        show(top, true);
        top->is_over = top->is_over || ++refreshes == options->refreshes;
    }
    top->run.view.elapsed = wisp_now() - start;
}

static void set_up_view(struct wisp_top_run *run)
{
    struct wisp_top_view *view = &run->view;
    view->finding = &run->feed.latest_finding;
    view->interval = run->options.interval;
    view->intervals = view->is_screen ? WISP_TOP_RECENT_INTERVALS : 1;
    view->order = run->options.order;
    wisp_copy_text(view->filter, sizeof(view->filter), run->options.filter);
    wisp_top_set_focus(&run->feed.tally, run->options.callers_of);
}

static bool begin(struct top *top, struct wisp_error *error)
{
    struct wisp_top_run *run = &top->run;
    const char *path = run->options.record.output_path;
    run->view.is_screen = !run->options.wants_plain && wisp_terminal_open(&top->terminal);
    if (!top->engine->open(top->state, run, error) || (path && !wisp_output_begin(&top->output, path, error)))
        return false;
    set_up_view(run);
    wisp_supervisor_hold_signals(&run->supervisor);
    if (!wisp_top_feed_start(&run->feed, top->output.fd))
        return wisp_fail_errno(error, "cannot start a thread");
    return top->engine->start(top->state, run, error);
}

static void show_whole_run(struct top *top)
{
    struct wisp_top_view *view = &top->run.view;
    if (view->is_screen) /* callers were counted for a part of the run only */
        wisp_top_set_focus(&top->run.feed.tally, NULL);
    view->is_screen = false;
    view->intervals = 0;
    show(top, false);
}

static bool conclude(struct top *top, struct wisp_error *error)
{
    bool has_recording = top->engine->stop(top->state, &top->run);
    if (has_recording)
        show_whole_run(top);
    else
        wisp_output_discard(&top->output);
    wisp_output_confirm(&top->output);
    if (!top->engine->conclude(top->state, &top->run, error))
        return false;

    int failure = has_recording ? top->run.feed.failure : 0;
    if (!failure && top->output.fd >= 0 &&
        ((fdatasync(top->output.fd) != 0 && errno != EINVAL) || close(wisp_take_fd(&top->output.fd)) != 0))
        failure = errno;
    if (failure)
        wisp_finding_init(&error->finding, WISP_WRITE_FAILED, "cannot write the recording: %s", strerror(failure));
    return !failure && (!ferror(stdout) || wisp_fail(error, "cannot write the result"));
}

static bool run_to_end(struct top *top, struct wisp_error *error)
{
    bool has_begun = begin(top, error);
    if (has_begun && !top->run.call) /* else the target has yet to say whether its command runs */
        wisp_output_confirm(&top->output);
    if (has_begun)
        watch(top);
    wisp_terminal_close(&top->terminal);
    if (has_begun)
        return conclude(top, error);
    top->engine->cancel(top->state);
    wisp_top_feed_stop(&top->run.feed);
    wisp_output_discard(&top->output);
    return false;
}

int wisp_run_top(char *const *arguments, const struct wisp_top_engine *engine, const struct wisp_remote_call *call)
{
    struct top top = {.run.call = call, .engine = engine, .output.fd = -1, .terminal.keeper_fd = -1};
    enum wisp_parse_result parsed = wisp_parse_top_options(arguments, call != NULL, &top.run.options);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;

    struct wisp_error error;
    WISP_SCOPED_MEMORY void *state = calloc(1, engine->state_size);
    top.state = state;
    bool succeeded = state ? run_to_end(&top, &error) : wisp_fail_memory(&error);
    bool had_samples = top.run.feed.tally.samples.of[WISP_TOP_WHOLE_RUN] > 0;
    wisp_top_feed_free(&top.run.feed);
    if (!succeeded)
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    return had_samples ? EXIT_SUCCESS : EXIT_FAILURE;
}

int wisp_top_command(char *const *arguments)
{
    int status = 0;
    if (wisp_divert_remote_call(WISP_REMOTE_TOP, &wisp_top_syntax, arguments, &status))
        return status;
    return wisp_run_top(arguments, &wisp_local_top_engine, NULL);
}
