/* `top`: records into a pipe, and shows what comes out of it. */
#include <fcntl.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/top_options.h"
#include "pipeline/top_feed.h"
#include "recording/output.h"
#include "target/supervise.h"
#include "view/terminal.h"

enum {
    TICK_MS = 100,
    SNAPSHOT_WIDTH = 80
};

struct top {
    struct wisp_top_options options;
    struct wisp_command command;
    struct wisp_supervisor supervisor;
    struct wisp_live *live;
    struct wisp_live_result result;
    struct wisp_output output;
    struct wisp_top_feed feed;
    struct wisp_terminal terminal;
    struct wisp_top_view view;
    bool is_over;
};

static size_t rows_of_screen(const struct top *top)
{
    return WISP_MAX(top->terminal.lines, WISP_TOP_LINES_AROUND_ROWS + 1) - WISP_TOP_LINES_AROUND_ROWS;
}

/* It is laid out in memory first, so that a slow line holds up no other thread. */
static void show(struct top *top, bool ends_interval)
{
    struct wisp_top_view *view = &top->view;
    WISP_SCOPED_MEMORY char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    pthread_mutex_lock(&top->feed.lock);
    wisp_top_print(out, view, &top->feed.tally, view->is_screen ? top->terminal.columns : SNAPSHOT_WIDTH,
                   view->is_screen ? rows_of_screen(top) : (size_t)top->options.row_limit);
    if (ends_interval)
        wisp_top_next_interval(&top->feed.tally);
    pthread_mutex_unlock(&top->feed.lock);
    if (fclose(out) != 0)
        return;
    if (view->is_screen)
        wisp_terminal_show(&top->terminal, text);
    else if (puts(text) < 0 || fflush(stdout) != 0)
        top->is_over = true;
}

static void save(struct top *top)
{
    struct wisp_top_view *view = &top->view;
    const struct wisp_history *history = &top->feed.history;
    struct wisp_output output;
    struct wisp_error error;
    if (top->output.path) {
        snprintf(view->notice, sizeof(view->notice), "all of the run goes to %s", top->output.path);
        return;
    }
    wisp_live_flush(top->live);
    if (wisp_output_open(&output, WISP_DEFAULT_RECORDING, &error)) {
        pthread_mutex_lock(&top->feed.lock);
        bool is_written = wisp_history_save(history, output.fd);
        const char *part = history->lacks_end     ? "an earlier part of "
                           : history->lacks_start ? "the latest part of "
                                                  : "";
        pthread_mutex_unlock(&top->feed.lock);
        if (is_written && (fdatasync(output.fd) == 0 || errno == EINVAL) && close(wisp_take_fd(&output.fd)) == 0) {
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
    pthread_mutex_lock(&top->feed.lock);
    bool is_used = wisp_top_press(&top->view, &top->feed.tally, key, rows_of_screen(top));
    pthread_mutex_unlock(&top->feed.lock);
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
    wisp_supervisor_wait(&top->supervisor, 0);
    bool takes_again = !top->terminal.is_taken || sigismember(&pending, SIGCONT);
    if (takes_again)
        wisp_terminal_take(&top->terminal);
    if (takes_again || key != WISP_KEY_NONE)
        show(top, false);
}

static void watch(struct top *top)
{
    const struct wisp_top_options *options = &top->options;
    uint64_t start = wisp_now();
    uint64_t next_refresh = start + options->interval;
    if (options->record.duration)
        top->supervisor.deadline = start + options->record.duration;
    for (uint64_t refreshes = 0;
         !top->is_over && !wisp_supervisor_is_done(&top->supervisor) && !wisp_live_has_failed(top->live);) {
        if (top->view.is_screen)
            mind_screen(top);
        else
            wisp_supervisor_wait(&top->supervisor, TICK_MS * WISP_NS_PER_MS);
        uint64_t now = wisp_now();
        if (now < next_refresh)
            continue;
        next_refresh += ((now - next_refresh) / options->interval + 1) * options->interval;
        top->view.elapsed = now - start;
        top->view.lost = wisp_live_tally(top->live).lost;
        show(top, true);
        top->is_over = top->is_over || ++refreshes == options->refreshes;
    }
}

/* A command must neither read the keys nor write on the screen. What was sent elsewhere stays so. */
static bool prepare_command(struct top *top, struct wisp_error *error)
{
    int kept[] = {-1, -1, -1};
    WISP_SCOPED_FD nowhere = top->view.is_screen ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    for (int fd = STDIN_FILENO; nowhere >= 0 && fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && (kept[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) >= 0)
            dup2(nowhere, fd);
    bool is_prepared = wisp_command_prepare(&top->command, top->options.record.command, true, error);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (kept[fd] >= 0)
            dup2(kept[fd], fd);
        wisp_drop_fd(&kept[fd]);
    }
    return is_prepared;
}

static void describe(struct top *top)
{
    struct wisp_top_view *view = &top->view;
    const struct wisp_sampling *sampling = wisp_live_sampling(top->live);
    view->target = top->options.record.target_text;
    view->event = sampling->events[0].name;
    view->source = wisp_source_name(sampling, &sampling->events[0]);
    view->finding = &top->feed.latest_finding;
    view->interval = top->options.interval;
    view->intervals = view->is_screen ? WISP_TOP_RECENT_INTERVALS : 1;
    view->order = top->options.order;
    wisp_copy_text(view->filter, sizeof(view->filter), top->options.filter);
    wisp_top_set_focus(&top->feed.tally, top->options.callers_of);
}

static bool begin(struct top *top, struct wisp_error *error)
{
    struct wisp_record_options *options = &top->options.record;
    struct wisp_target *target = &options->request.sampling.target;
    top->view.is_screen = !top->options.wants_plain && wisp_terminal_open(&top->terminal);
    if (options->command && !prepare_command(top, error))
        return false;
    if (target->kind == WISP_TARGET_COMMAND)
        target->pid = (uint32_t)top->command.pid;
    wisp_supervisor_init(&top->supervisor, target, options->command ? &top->command : NULL);

    top->live = wisp_live_open(&options->request, error);
    if (!top->live || (options->output_path && !wisp_output_open(&top->output, options->output_path, error)))
        return false;
    describe(top);
    wisp_supervisor_hold_signals(&top->supervisor);
    if (!wisp_top_feed_start(&top->feed, top->output.fd))
        return wisp_fail_errno(error, "cannot start a thread");
    return wisp_live_start(top->live, top->feed.input_fd, error) &&
           (!options->command || wisp_command_release(&top->command, error));
}

static void end_command(struct top *top)
{
    if (top->command.pid) {
        kill(top->command.pid, SIGTERM);
        kill(top->command.pid, SIGCONT);
        usleep(TICK_MS * WISP_NS_PER_MS / WISP_NS_PER_US);
        if (!wisp_command_has_ended(&top->command))
            fputs("wisprof: waiting for the command to end\n", stderr);
        wisp_supervisor_finish(&top->supervisor);
    } else if (top->command.exit_status) {
        fprintf(stderr, "wisprof: the command ended with status %d\n", top->command.exit_status);
    }
}

/* Completes the recording, and leaves a snapshot of the whole run. */
static bool conclude(struct top *top, struct wisp_error *error)
{
    struct wisp_live_result *result = &top->result;
    wisp_live_stop(top->live);
    bool command_ended = top->options.record.command && wisp_command_has_ended(&top->command);
    if (command_ended)
        wisp_command_reap(&top->command);
    wisp_live_finish(top->live, command_ended ? &top->command : NULL, result);
    wisp_top_feed_stop(&top->feed);

    struct wisp_top_view *view = &top->view;
    if (view->is_screen) /* callers were counted for a part of the run only */
        wisp_top_set_focus(&top->feed.tally, NULL);
    view->is_screen = false;
    view->intervals = 0;
    view->elapsed = result->duration;
    view->lost = result->tally.lost;
    show(top, false);
    wisp_live_close(top->live);
    wisp_findings_print(stderr, &result->findings);
    end_command(top);

    int failure = top->feed.failure ? top->feed.failure : result->write_failure;
    if (!failure && top->output.fd >= 0 &&
        ((fdatasync(top->output.fd) != 0 && errno != EINVAL) || close(wisp_take_fd(&top->output.fd)) != 0))
        failure = errno;
    if (failure)
        wisp_finding_init(&error->finding, WISP_WRITE_FAILED, "cannot write the recording: %s", strerror(failure));
    return !failure && (!ferror(stdout) || wisp_fail(error, "cannot write the result"));
}

int wisp_top_command(char *const *arguments)
{
    struct top top = {.output.fd = -1, .terminal.keeper_fd = -1, .command = {.release_fd = -1, .failure_fd = -1}};
    enum wisp_parse_result parsed = wisp_parse_top_options(arguments, &top.options);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;

    struct wisp_error error;
    bool succeeded = begin(&top, &error);
    if (succeeded)
        watch(&top);
    wisp_terminal_close(&top.terminal);
    if (succeeded) {
        succeeded = conclude(&top, &error);
    } else {
        wisp_live_close(top.live);
        wisp_command_cancel(&top.command);
        wisp_top_feed_stop(&top.feed);
        wisp_output_discard(&top.output);
    }
    wisp_top_feed_free(&top.feed);
    if (!succeeded)
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    return top.result.tally.samples > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
