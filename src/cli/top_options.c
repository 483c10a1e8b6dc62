#include "cli/top_options.h"

#include "cli/remote_call.h"

/* The recorder hands over its samples a little more often than this. */
#define SHORTEST_INTERVAL (500 * WISP_NS_PER_MS)

enum {
    DEFAULT_ROWS = 15
};

enum {
    OF_RECORD = WISP_FIRST_LONG_OPTION,
    INTERVAL,
    SORT,
    FILTER,
    CALLERS,
    PLAIN,
    LIMIT
};

static const struct wisp_option top_options[] = {
    {'p', "pid", "PID", "profile a running process"},
    {'a', "all-cpus", NULL, "profile the whole system (default)"},
    {'d', "duration", "SECONDS", "stop after this long"},
    {'n', "refreshes", "COUNT", "stop after this many"},
    {INTERVAL, "interval", "SECONDS", "refresh this often (default: 1)"},
    {SORT, "sort", "BY", "self (default), total or name"},
    {FILTER, "filter", "TEXT", "only functions or images with this text"},
    {CALLERS, "callers", "FUNCTION", "show who calls it"},
    {PLAIN, "plain", NULL, "print snapshots, even on a terminal"},
    {LIMIT, "limit", "ROWS", "of a snapshot (default: 15)"},
    {'o', "output", "FILE", "also record all of the run here"},
    {'e', "event", "EVENT", "as for record"},
    {'F', "frequency", "HZ", "as for record"},
    {OF_RECORD, "source", "NAME", "as for record"},
    {OF_RECORD, "stacks", "HOW", "as for record"},
    {0},
};

const struct wisp_syntax wisp_top_syntax = {
    .command = "top",
    .usage = "[OPTIONS] [-p PID | -a | -- COMMAND...]",
    .description = "Shows the hottest functions live. The last line of the screen lists the keys.",
    .examples = "  sudo wisprof top\n"
                "  wisprof top -p 1234 -n 3 >top.txt\n",
    .tables = {top_options, wisp_remote_options},
    .ends_with_command = true,
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct wisp_top_options *options = context;
    switch (argument->id) {
    case 'n':
        return wisp_parse_whole_number(argument, 1, UINT32_MAX, &options->refreshes, error);
    case LIMIT:
        return wisp_parse_whole_number(argument, 1, UINT32_MAX, &options->row_limit, error);
    case INTERVAL:
        return wisp_parse_seconds(argument, &options->interval, error) &&
               (options->interval >= SHORTEST_INTERVAL || wisp_fail(error, "--interval needs 0.5 seconds or more"));
    case SORT:
        return wisp_parse_choice(argument, wisp_top_order_names, &options->order, error);
    case FILTER:
        options->filter = argument->value;
        return strlen(argument->value) < WISP_TOP_FILTER_SIZE ||
               wisp_fail(error, "--filter takes at most %d bytes", WISP_TOP_FILTER_SIZE - 1);
    case CALLERS:
        options->callers_of = argument->value;
        return true;
    case PLAIN:
        options->wants_plain = true;
        return true;
    default:
        if (options->is_remote && argument->id != 'o' && argument->id != 'd')
            return true;
        return wisp_take_record_option(&options->record, argument, error);
    }
}

static bool complete(struct wisp_record_options *record, struct wisp_error *error)
{
    struct wisp_sampling *sampling = &record->request.sampling;
    if (sampling->event_count > 1)
        return wisp_fail(error, "top shows one event; record takes several");
    if (record->output_path &&
        (strcmp(record->output_path, "-") == 0 || strcmp(record->output_path, "/dev/stdout") == 0))
        return wisp_fail(error, "top needs standard output itself; give -o a file");
    if (sampling->target.kind == WISP_TARGET_COMMAND && !record->command)
        sampling->target.kind = WISP_TARGET_SYSTEM;
    return wisp_complete_record_request(record, error);
}

enum wisp_parse_result wisp_parse_top_options(char *const *arguments, bool is_remote, struct wisp_top_options *options)
{
    *options = (struct wisp_top_options){
        .is_remote = is_remote, .filter = "", .interval = WISP_NS_PER_SECOND, .row_limit = DEFAULT_ROWS};
    enum wisp_parse_result result = wisp_parse_arguments(&wisp_top_syntax, arguments, take, options);
    struct wisp_error error;
    if (result != WISP_PARSED || complete(&options->record, &error))
        return result;
    wisp_finding_print(stderr, &error.finding);
    return WISP_WRONG_CALL;
}
