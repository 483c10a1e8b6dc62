#include "cli/stat_options.h"

#include "base/text.h"
#include "cli/remote_call.h"
#include "cli/target_options.h"
#include "pmu/count_findings.h"

#define MOST_RUNS 1000000
#define SHORTEST_INTERVAL (10 * WISP_NS_PER_MS)
/* With cycles, the hardware events fit a core with three event counters, so none has to take turns. */
#define DEFAULT_EVENTS "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

enum {
    PER_CPU = WISP_FIRST_LONG_OPTION,
    PER_THREAD,
    JSON,
    CSV
};

static const struct wisp_option stat_options[] = {
    {'e', "event", "EVENT", "count this event; repeat it, or give a list"},
    {'p', "pid", "PID", "count a running process"},
    {'a', "all-cpus", NULL, "count the whole system"},
    {'d', "duration", "SECONDS", "stop counting after this long"},
    {'I', "interval", "SECONDS", "also show the counts of each interval"},
    {'r', "repeat", "RUNS", "show the mean and spread of several runs"},
    {PER_CPU, "per-cpu", NULL, "also show each CPU"},
    {PER_THREAD, "per-thread", NULL, "also show each thread"},
    {JSON, "json", NULL, "write JSON to standard output"},
    {CSV, "csv", NULL, "write CSV to standard output"},
    {'o', "output", "FILE", "write here instead; - is standard output"},
    {0},
};

const struct wisp_syntax wisp_stat_syntax = {
    .command = "stat",
    .usage = "[OPTIONS] (-- COMMAND... | -p PID | -a)",
    .description = "Counts events, and shows them on standard error. Each has a count or a reason.\n"
                   "With -p or -a, a command only sets how long to count. `wisprof events` lists\n"
                   "the names; add :u for user code only or :k for the kernel only.",
    .examples = "  wisprof stat -- python3 script.py\n"
                "  wisprof stat -r 10 -e cycles,cache-references,cache-misses -- ./program\n"
                "  sudo wisprof stat -a --per-cpu -I 1 -d 10\n",
    .tables = {stat_options, wisp_remote_options},
    .ends_with_command = true,
};

static void add_event(struct wisp_stat_options *options, const char *text, size_t length)
{
    struct wisp_stat_context *context = &options->context;
    size_t index = context->request.event_count++;
    struct wisp_error error;
    wisp_copy_trimmed(options->names[index], sizeof(options->names[index]), text, length);
    context->names[index] = options->names[index];
    if (!wisp_event_parse(context->names[index], &context->request.events[index], &error))
        options->has_unknown_name |= wisp_explain_bad_name(&error, &context->refusals[index]);
}

static bool add_events(struct wisp_stat_options *options, const char *list, struct wisp_error *error)
{
    for (const char *next = list;; next++) {
        size_t length = wisp_event_list_span(next);
        if (options->context.request.event_count == WISP_MAX_COUNTERS)
            return wisp_fail(error, "at most %d events can be counted at once", WISP_MAX_COUNTERS);
        add_event(options, next, length);
        next += length;
        if (!*next)
            return true;
    }
}

static bool set_split(struct wisp_stat_request *request, enum wisp_split split, struct wisp_error *error)
{
    bool is_free = request->split == WISP_NO_SPLIT || request->split == split;
    request->split = split;
    return is_free || wisp_fail(error, "give either --per-cpu or --per-thread, not both");
}

static bool set_format(struct wisp_stat_options *options, const struct wisp_stat_format *format,
                       struct wisp_error *error)
{
    bool is_free = options->format == &wisp_stat_text || options->format == format;
    options->format = format;
    return is_free || wisp_fail(error, "give either --json or --csv, not both");
}

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct wisp_stat_options *options = context;
    switch (argument->id) {
    case WISP_OPERAND:
        options->command = argument->rest;
        return true;
    case 'o':
        options->output_path = argument->value;
        return true;
    case 'e':
        return add_events(options, argument->value, error);
    case 'd':
        return wisp_take_duration(argument, &options->duration, error);
    case 'I':
        return wisp_parse_seconds(argument, &options->interval, error) &&
               (options->interval >= SHORTEST_INTERVAL || wisp_fail(error, "-I needs at least 0.01 seconds"));
    case 'r':
        return wisp_parse_whole_number(argument, 1, MOST_RUNS, &options->runs, error);
    case PER_CPU:
    case PER_THREAD:
        return set_split(&options->context.request, argument->id == PER_CPU ? WISP_BY_CPU : WISP_BY_THREAD, error);
    case JSON:
    case CSV:
        return set_format(options, argument->id == JSON ? &wisp_stat_json : &wisp_stat_csv, error);
    default:
        return wisp_take_target(&options->context.request.target, argument, error);
    }
}

static bool complete(struct wisp_stat_options *options, struct wisp_error *error)
{
    const struct wisp_stat_request *request = &options->context.request;
    bool is_system = request->target.kind == WISP_TARGET_SYSTEM;
    if (request->target.kind == WISP_TARGET_COMMAND && !options->command)
        return wisp_fail(error, "nothing to count; give a command (wisprof stat -- ./program), -p PID or -a");
    if (is_system && request->split == WISP_BY_THREAD)
        return wisp_fail(error, "-a counts CPUs, not threads; use --per-thread with a command or -p");
    if (options->runs > 1 && !options->command && !options->duration)
        return wisp_fail(error, "-r needs runs that end; give a command or -d");
    if (options->runs > 1 && (options->interval || request->split == WISP_BY_THREAD))
        return wisp_fail(error, "-r cannot be combined with %s, which differ from run to run",
                         options->interval ? "intervals" : "threads");
    if (!wisp_settle_target(&options->context.request.target, error))
        return false;
    wisp_describe_target(&request->target, options->command, options->target_text, sizeof(options->target_text));
    return request->event_count > 0 ||
           add_events(options, is_system ? "cpu-clock," DEFAULT_EVENTS : "task-clock," DEFAULT_EVENTS, error);
}

enum wisp_parse_result wisp_parse_stat_options(char *const *arguments, struct wisp_stat_options *options)
{
    options->format = &wisp_stat_text;
    options->runs = 1;
    enum wisp_parse_result result = wisp_parse_arguments(&wisp_stat_syntax, arguments, take, options);
    struct wisp_error error;
    if (result != WISP_PARSED || complete(options, &error))
        return result;
    wisp_finding_print(stderr, &error.finding);
    return WISP_WRONG_CALL;
}
