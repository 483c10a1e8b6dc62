/* `ocount`: `stat`, with OProfile's flags and layout. */
#include <getopt.h>
#include <inttypes.h>

#include "base/text.h"
#include "oprofile/commands.h"
#include "oprofile/events.h"
#include "stat/session.h"
#include "target/command.h"

#define LONGEST_INTERVAL_MS INT32_MAX

enum {
    EVENT_PADDING = 8,
    SITE_WIDTH = 10,
    COUNT_WIDTH = 25
};

static const struct option options[] = {
    {"events", required_argument, NULL, 'e'},
    {"system-wide", no_argument, NULL, 's'},
    {"process-list", required_argument, NULL, 'p'},
    {"thread-list", required_argument, NULL, 'r'},
    {"cpu-list", required_argument, NULL, 'C'},
    {"separate-cpu", no_argument, NULL, 'c'},
    {"separate-thread", no_argument, NULL, 't'},
    {"output-file", required_argument, NULL, 'f'},
    {"time-interval", required_argument, NULL, 'i'},
    {"brief-format", no_argument, NULL, 'b'},
    {"verbose", no_argument, NULL, 'V'},
    {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},
    {"usage", no_argument, NULL, 'u'},
    {0},
};

static const char usage[] =
    "usage: ocount [ options ] [ --system-wide | -p <pids> | -r <tids> | -C <cpus> | [ command [ args ] ] ]\n"
    "  -e, --events=NAME[:mask[:kernel[:user]]],...  as ophelp lists them\n"
    "  -i, --time-interval=MS[:N]  show each interval, and stop after N\n"
    "  -f, --output-file=FILE\n"
    "  -b, --brief-format\n"
    "  -t, --separate-thread\n"
    "  -c, --separate-cpu\n"
    "\nexamples:\n"
    "  ocount -e CPU_CYCLES ./app\n";

/* The printers have no other way to it. */
static struct {
    struct wisp_stat_options options;
    struct wisp_op_settings events;
    const char *subject; /* of the heading; NULL for a command */
    bool is_brief, has_counted;
} * call;

static int event_width(const struct wisp_stat_context *context)
{
    size_t longest = 0;
    for (size_t i = 0; i < context->request.event_count; i++)
        longest = WISP_MAX(longest, strlen(context->names[i]));
    return (int)longest + EVENT_PADDING;
}

static bool is_scaled(const struct wisp_stat_context *context, const struct wisp_table *table)
{
    for (size_t i = 0; i < context->request.event_count; i++)
        if (table->items[0].cells[i].has_value && table->items[0].cells[i].coverage < 1)
            return true;
    return false;
}

static void print_heading(const struct wisp_printer *printer, const struct wisp_table *table)
{
    enum wisp_split split = printer->context->request.split;
    FILE *out = printer->out;
    fprintf(out, "Event counts (%s) for ", is_scaled(printer->context, table) ? "scaled" : "actual");
    wisp_text_print(out, call->subject ? call->subject : printer->target_text);
    fprintf(out, ":\n\t%-*s", event_width(printer->context), "Event");
    if (split != WISP_NO_SPLIT)
        fprintf(out, "%-*s", SITE_WIDTH, split == WISP_BY_CPU ? "CPU" : "Task ID");
    fprintf(out, "%-*s%% time counted\n", COUNT_WIDTH, "Count");
}

/* A count that could not be made shows its finding's id, never a 0. */
static void print_row(const struct wisp_printer *printer, const struct wisp_table_row *row, size_t event)
{
    const struct wisp_stat_context *context = printer->context;
    const struct wisp_stat_cell *cell = &row->cells[event];
    bool is_split = context->request.split != WISP_NO_SPLIT;
    long site = context->request.split == WISP_BY_CPU ? row->site.cpu : (long)row->site.tid;
    uint64_t value = wisp_spread_mean(&cell->value);
    double percent = cell->has_value ? 100 * cell->coverage : 0;
    struct wisp_short_text count = wisp_format_count(value);
    if (!cell->has_value)
        snprintf(count.text, sizeof(count.text), "[%s]", cell->status);
    else if (call->is_brief)
        snprintf(count.text, sizeof(count.text), "%" PRIu64, value);
    call->has_counted = call->has_counted || cell->has_value;

    if (call->is_brief) {
        if (is_split)
            fprintf(printer->out, "%ld,", site);
        fprintf(printer->out, "%s,%s,%.2f\n", context->names[event], count.text, percent);
        return;
    }
    fprintf(printer->out, "\t%-*s", event_width(context), context->names[event]);
    if (is_split)
        fprintf(printer->out, "%-*ld", SITE_WIDTH, site);
    fprintf(printer->out, "%-*s%.2f\n", COUNT_WIDTH, count.text, percent);
}

static void print_table(const struct wisp_printer *printer, const struct wisp_table *table)
{
    bool is_split = printer->context->request.split != WISP_NO_SPLIT;
    if (!call->is_brief)
        print_heading(printer, table);
    for (size_t event = 0; event < printer->context->request.event_count; event++)
        for (size_t row = is_split ? 1 : 0; row < table->count; row++)
            print_row(printer, &table->items[row], event);
}

static void print_interval(struct wisp_printer *printer, const struct wisp_table *table)
{
    fprintf(printer->out, "\n%s%" PRIu64 "\n", call->is_brief ? "timestamp," : "Current time (seconds since epoch): ",
            wisp_clock_ns(CLOCK_REALTIME) / WISP_NS_PER_SECOND);
    print_table(printer, table);
}

static void print_totals(struct wisp_printer *printer, const struct wisp_table *table,
                         const struct wisp_findings *findings)
{
    (void)findings; /* they go to standard error */
    if (table->count == 0 || call->options.interval)
        return;
    uint64_t elapsed = wisp_spread_mean(&table->elapsed);
    fputc('\n', printer->out);
    if (!call->is_brief && elapsed < WISP_NS_PER_SECOND)
        fprintf(printer->out, "Events were actively counted for %" PRIu64 " nanoseconds.\n", elapsed);
    else if (!call->is_brief)
        fprintf(printer->out, "Events were actively counted for %.1f seconds.\n", wisp_seconds(elapsed));
    print_table(printer, table);
}

static bool take_tasks(struct wisp_stat_request *request, char *list, struct wisp_error *error)
{
    for (const char *text = NULL; (text = strsep(&list, ","));) {
        uint64_t id = 0;
        uint32_t pid = wisp_op_parse_number(text, INT32_MAX, &id) ? wisp_process_of_thread((uint32_t)id) : 0;
        if (!pid)
            return wisp_fail(error, "ocount: there is no process or thread %s", text);
        request->target.pid = request->tasks_are_threads ? (uint32_t)id : pid;
        WISP_FOR_EACH (known, &request->tasks)
            if (*known == request->target.pid)
                return wisp_fail(error, "ocount: %s is listed twice", text);
        if (!WISP_PUSH(&request->tasks, request->target.pid))
            return wisp_fail_memory(error);
    }
    return true;
}

static bool take_cpus(struct wisp_stat_request *request, const char *list, struct wisp_error *error)
{
    struct wisp_cpu_set present;
    wisp_cpu_set_present(&present);
    bool is_list = wisp_cpu_set_parse(&request->cpus, list);
    wisp_cpu_set_intersect(&present, &request->cpus);
    unsigned count = wisp_cpu_set_count(&present);
    return (is_list && count > 0 && count == wisp_cpu_set_count(&request->cpus)) ||
           wisp_fail(error, "ocount: %s is not a list of this machine's CPUs, such as 0,2-3", list);
}

static bool take_target(struct wisp_stat_request *request, int id, struct wisp_error *error)
{
    if (call->subject)
        return wisp_fail(error, "ocount: give only one of -s, -p, -r and -C");
    if (id == 's' || id == 'C') {
        call->subject = id == 's' ? "the whole system" : "the specified CPU(s)";
        request->target.kind = WISP_TARGET_SYSTEM;
        return id == 's' || take_cpus(request, optarg, error);
    }
    call->subject = id == 'p' ? "the specified process(es)" : "the specified thread(s)";
    request->target.kind = WISP_TARGET_PROCESS;
    request->tasks_are_threads = id == 'r';
    return take_tasks(request, optarg, error);
}

static bool take_interval(char *text, struct wisp_error *error)
{
    uint64_t length = 0;
    uint64_t count = 0;
    if (!wisp_op_parse_number(strsep(&text, ":"), LONGEST_INTERVAL_MS, &length) || !length ||
        (text && !wisp_op_parse_number(text, INT64_MAX / WISP_NS_PER_MS / length, &count)))
        return wisp_fail(error, "ocount: write the interval as MILLISECONDS or MILLISECONDS:NUMBER");
    call->options.interval = length * WISP_NS_PER_MS;
    call->options.duration = count * call->options.interval;
    return true;
}

static bool take(int id, struct wisp_error *error)
{
    struct wisp_stat_request *request = &call->options.context.request;
    if (id == 'e')
        return wisp_op_add_events(&call->events, optarg, false, error);
    if (id == 'i')
        return take_interval(optarg, error);
    if (strchr("sprC", id))
        return take_target(request, id, error);
    if (id == 'c' || id == 't')
        request->split = id == 'c' ? WISP_BY_CPU : WISP_BY_THREAD;
    if (id == 'f')
        call->options.output_path = optarg;
    call->is_brief = call->is_brief || id == 'b';
    return true;
}

/* As the shell would find it. */
static void name_command(const char *name, char *text, size_t size)
{
    const char *folders = strchr(name, '/') ? NULL : getenv("PATH");
    char candidate[PATH_MAX];
    while (folders && *folders) {
        size_t length = strcspn(folders, ":");
        snprintf(candidate, sizeof(candidate), "%.*s/%s", (int)length, folders, name);
        folders += length + (folders[length] == ':');
        if (access(candidate, X_OK) == 0) {
            wisp_copy_text(text, size, candidate);
            return;
        }
    }
    wisp_copy_text(text, size, strchr(name, '/') && realpath(name, candidate) ? candidate : name);
}

static bool complete(struct wisp_error *error)
{
    struct wisp_stat_context *context = &call->options.context;
    if (context->request.target.kind == WISP_TARGET_SYSTEM && context->request.split == WISP_BY_THREAD)
        return wisp_fail(error, "ocount: --separate-thread needs a command, -p or -r");
    if (call->events.event_count == 0 && !wisp_op_add_events(&call->events, "default", false, error))
        return false;
    context->request.event_count = call->events.event_count;
    for (size_t i = 0; i < call->events.event_count; i++) {
        context->names[i] = call->events.events[i].name;
        if (!wisp_op_resolve_event(&call->events.events[i], &context->request.events[i], error))
            return false;
    }
    if (call->options.command)
        name_command(*call->options.command, call->options.target_text, sizeof(call->options.target_text));
    else if (!call->options.duration)
        fprintf(stderr, "ocount: Press Ctl-c or 'kill -SIGINT %d' to stop counting\n", (int)getpid());
    return true;
}

int wisp_ocount_command(int count, char **arguments)
{
    static const struct wisp_stat_format format = {print_interval, print_totals};
    struct wisp_error error;
    call = calloc(1, sizeof(*call));
    if (!call)
        return EXIT_FAILURE;
    call->options.format = &format;
    call->options.runs = 1;
    call->options.shares_stdout = true;
    for (int id = 0; (id = getopt_long(count, arguments, "+e:sp:r:C:ctf:i:bVvhu", options, NULL)) != -1;) {
        if (strchr("vhu?", id))
            return wisp_op_help_or_version("ocount", id == 'v', usage, true);
        if (!take(id, &error))
            return wisp_op_complain(&error);
    }
    call->options.command = optind < count ? arguments + optind : NULL;
    if (!call->options.command && !call->subject)
        return wisp_op_help_or_version("ocount", false, usage, true);
    if (!complete(&error))
        return wisp_op_complain(&error);
    return wisp_stat_run(&call->options) != WISP_EXIT_OWN_FAILURE && call->has_counted ? EXIT_SUCCESS : EXIT_FAILURE;
}
