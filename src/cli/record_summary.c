#include "cli/record_summary.h"

#include <sys/ioctl.h>

#include "base/text.h"
#include "cli/commands.h"

enum {
    LINE_SIZE = 80
};

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define MOVE_RIGHT "\033[%zuC"

static bool may_draw(void)
{
    const char *terminal = getenv("TERM");
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           (foreground <= 0 || foreground == getpgrp());
}

/* A command may be in the middle of a line or a prompt. So the text goes to the right margin, and the cursor back. */
static void draw_beside_command(struct wisp_progress_line *line, const char *text)
{
    struct winsize terminal = {0};
    size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal) == 0 && terminal.ws_col ? terminal.ws_col : LINE_SIZE;
    size_t length = WISP_MAX(line->length, strlen(text));
    if (length + 1 < width)
        fprintf(stderr, SAVE_CURSOR "\r" MOVE_RIGHT "%*s" RESTORE_CURSOR, width - length - 1, (int)length, text);
}

static void draw(struct wisp_progress_line *line, const char *text)
{
    if (line->shares_terminal)
        draw_beside_command(line, text);
    else
        fprintf(stderr, "\r%-*s\r", (int)line->length, text);
    fflush(stderr);
    line->length = strlen(text);
}

static double percent_whole(const struct wisp_tally *tally)
{
    return wisp_percent(tally->endings[WISP_ENDING_WHOLE] + tally->whole_wait_samples,
                        tally->samples + tally->wait_samples);
}

void wisp_show_progress(struct wisp_progress_line *line, uint64_t elapsed, const struct wisp_tally *tally,
                        bool has_stacks)
{
    if (!may_draw())
        return;
    char text[LINE_SIZE];
    snprintf(text, sizeof(text), "wisprof: %.1f s, %.26s samples", wisp_seconds(elapsed),
             wisp_format_count(tally->samples + tally->wait_samples).text);
    if (has_stacks && tally->samples > 0)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), ", %.0f%% whole", percent_whole(tally));
    if (tally->lost > 0)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), ", %.26s lost", wisp_format_count(tally->lost).text);
    draw(line, text);
}

void wisp_show_transfer(struct wisp_progress_line *line, uint64_t elapsed, uint64_t bytes)
{
    char text[LINE_SIZE];
    snprintf(text, sizeof(text), "wisprof: %.1f s, %.26s received", wisp_seconds(elapsed),
             wisp_format_size(bytes).text);
    if (may_draw())
        draw(line, text);
}

void wisp_clear_progress(struct wisp_progress_line *line)
{
    if (line->length > 0 && may_draw())
        draw(line, "");
}

static void print_event(const struct wisp_live_result *result, size_t source)
{
    const struct wisp_event *event = &result->sampling.events[source - 1];
    uint64_t samples = result->tally.samples_of[source];
    fprintf(stderr, "wisprof: %s sample%s of %s%s%s", wisp_format_count(samples).text, samples == 1 ? "" : "s",
            wisp_event_is_clock(event) ? "CPU time (" : "", event->name, wisp_event_is_clock(event) ? ")" : "");
    if (samples > 1 && result->cpu_time > 0)
        fprintf(stderr, ", %.0f Hz over %s on a CPU", (double)samples / wisp_seconds(result->cpu_time),
                wisp_format_duration(result->cpu_time).text);
    else
        fprintf(stderr, " in %s", wisp_format_duration(result->duration).text);
    fputc('\n', stderr);
}

static void print_quality(const struct wisp_live_result *result)
{
    const struct wisp_tally *tally = &result->tally;
    fputs("  ", stderr);
    if (result->sampling.stacks != WISP_STACKS_NONE && tally->samples > 0)
        fprintf(stderr, "%.1f%% whole stacks, ", percent_whole(tally));
    if (tally->joined > 0)
        fprintf(stderr, "%.1f%% joined, ", wisp_percent(tally->joined, tally->samples));
    if (tally->throttled > 0)
        fprintf(stderr, "throttled %s times, ", wisp_format_count(tally->throttled).text);
    fprintf(stderr, "%s lost; %s written\n", wisp_format_count(tally->lost).text, wisp_format_size(result->bytes).text);
}

/* As one word for a shell. */
static void print_quoted(const char *path)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,";
    const char *quote = path[strspn(path, plain)] ? "'" : "";
    WISP_SCOPED_MEMORY char *copy = strdup(path);
    fprintf(stderr, " %s%s", quote, path[0] == '-' ? "./" : "");
    for (char *rest = copy; rest;) {
        wisp_text_print(stderr, strsep(&rest, "'"));
        if (rest)
            fputs("'\\''", stderr);
    }
    fputs(quote, stderr);
}

static void print_states(const struct wisp_live_result *result)
{
    const struct wisp_tally *tally = &result->tally;
    uint64_t running = tally->weight_of[WISP_WALL_SOURCE] + tally->time_in[WISP_STATE_RUNNING];
    fprintf(stderr, "wisprof: in %s, threads were running for %s, runnable for %s and blocked for %s\n",
            wisp_format_duration(result->duration).text, wisp_format_duration(running).text,
            wisp_format_duration(tally->time_in[WISP_STATE_RUNNABLE]).text,
            wisp_format_duration(tally->time_in[WISP_STATE_BLOCKED]).text);
}

static void print_command(const char *path, const char *flags)
{
    fprintf(stderr, "  next: wisprof report%s", flags);
    if (strcmp(path, WISP_DEFAULT_RECORDING) != 0)
        print_quoted(path);
    fputc('\n', stderr);
}

static void print_files(const struct wisp_live_result *result, const struct wisp_shelf *shelf)
{
    if (shelf->plan.flight_time && result->catches == 0)
        fprintf(stderr, "  nothing triggered the flight recorder, so %s\n",
                shelf->had_files ? "no file was added" : "the file has the last seconds of the run");
    else if (shelf->series.path)
        fprintf(stderr, "  it wrote %s numbered file%s\n", wisp_format_count(shelf->files).text,
                shelf->files == 1 ? "" : "s");
}

void wisp_print_summary(const struct wisp_live_result *result, const struct wisp_shelf *shelf)
{
    for (size_t source = 1; source <= result->sampling.event_count; source++) {
        if (result->sampling.wall && source == WISP_WALL_SOURCE)
            print_states(result);
        else
            print_event(result, source);
    }
    print_quality(result);
    print_files(result, shelf);
    if (shelf->output.created && result->tally.samples + result->tally.wait_samples > 0)
        print_command(shelf->output.path, result->sampling.wall ? " --waits" : "");
}

void wisp_print_next_step(const char *path)
{
    print_command(path, "");
}
