#include "cli/record_options.h"

#include <signal.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/remote_call.h"
#include "cli/target_options.h"

/*
 * Just off a round number, so as not to sample in step with a program's own timers. On a 32-bit machine, the highest
 * such rate that takes under 3% of a 600 MHz core.
 */
#define DEFAULT_FREQUENCY (sizeof(void *) == 4 ? 499 : 999)
#define HIGHEST_FREQUENCY 1000000
#define HIGHEST_PERIOD UINT64_C(1000000000000)
#define HIGHEST_PRIORITY 99
#define SMALLEST_BUFFER (16 * WISP_KIB)
#define LARGEST_BUFFER (1024 * WISP_MIB)

enum {
    STACKS = WISP_FIRST_LONG_OPTION,
    SOURCE,
    STRICT,
    WALL,
    NO_WAKERS,
    BUFFER_SIZE,
    REALTIME,
    SYNC
};

static const struct wisp_option record_options[] = {
    {'o', "output", "FILE", "write here; - is standard output"},
    {'p', "pid", "PID|NAME", "profile a process; by name, once it appears"},
    {'a', "all-cpus", NULL, "profile the whole system"},
    {'d', "duration", "SECONDS", "stop recording after this long"},
    {'e', "event", "EVENT", "sample this event; repeat it for several"},
    {'F', "frequency", "HZ", "samples a second (default: 999; 32-bit: 499)"},
    {'c', "count", "COUNT", "sample once in this many events instead"},
    {STACKS, "stacks", "HOW", "auto (default), fp, raw or none"},
    {WALL, "wall", NULL, "where threads wait as well as where they run"},
    {NO_WAKERS, "no-wakers", NULL, "with --wall: watch no other process"},
    {SOURCE, "source", "NAME", "pmu, clock, pmu-polled, oprofilefs or ptrace"},
    {STRICT, "strict", NULL, "never let CPU time stand in for -e cycles"},
    {BUFFER_SIZE, "buffer-size", "SIZE", "the kernel's buffer for each CPU, such as 4M"},
    {REALTIME, "realtime", "PRIORITY", "run the recorder in real time, from 1 to 99"},
    {SYNC, "sync", "SECONDS", "sync this often (default: 1; 0: at the end)"},
    {'q', "quiet", NULL, "print findings only"},
    {0},
};

const struct wisp_syntax wisp_record_syntax = {
    .command = "record",
    .usage = "[OPTIONS] (-- COMMAND... | -p PID | -a)",
    .description = "Samples whole call stacks into " WISP_DEFAULT_RECORDING
                   ", and keeps the previous file as\n" WISP_DEFAULT_RECORDING
                   ".old. With -p or -a, a command only sets how long to record.\n"
                   "`wisprof events` lists the events; add :u for user code only or :k for the\n"
                   "kernel only.",
    .examples = "  wisprof record -- python3 script.py\n"
                "  wisprof record -p 1234 -d 10\n"
                "  wisprof record --wall -- ./app && wisprof report --waits\n"
                "  sudo wisprof record -p player --trigger-thread audio --trigger-wait 30ms\n"
                "  wisprof record --ssh root@board -- ./app\n"
                "  sudo wisprof record -a -d 5 -o system.wisp\n",
    .tables = {record_options, wisp_long_run_options, wisp_remote_options},
    .ends_with_command = true,
};

static bool add_events(struct wisp_sampling *sampling, const char *list, struct wisp_error *error)
{
    for (const char *next = list;; next++) {
        char name[2 * WISP_EVENT_NAME_SIZE];
        size_t length = wisp_event_list_span(next);
        wisp_copy_text(name, WISP_MIN(length + 1, sizeof(name)), next);
        if (sampling->event_count == WISP_MAX_EVENTS)
            return wisp_fail(error, "at most %d events can be sampled at once", WISP_MAX_EVENTS);
        if (!wisp_event_parse(name, &sampling->events[sampling->event_count++], error))
            return false;
        next += length;
        if (!*next)
            return true;
    }
}

static bool take_tuning(struct wisp_live_request *request, const struct wisp_argument *argument,
                        struct wisp_error *error)
{
    static const char *const sources[] = {WISP_SOURCE_PMU,        WISP_SOURCE_CLOCK,  WISP_SOURCE_POLLED,
                                          WISP_SOURCE_OPROFILEFS, WISP_SOURCE_PTRACE, NULL};
    unsigned choice = 0;
    uint64_t number = 0;
    bool is_valid = true;
    switch (argument->id) {
    case STACKS:
        is_valid = wisp_parse_choice(argument, wisp_stack_mode_names, &choice, error);
        request->sampling.stacks = choice;
        break;
    case SOURCE:
        is_valid = wisp_parse_choice(argument, sources, &choice, error);
        request->wishes.source = sources[choice];
        break;
    case STRICT:
        request->wishes.strict = true;
        break;
    case WALL:
        request->sampling.wall = true;
        break;
    case NO_WAKERS:
        request->sampling.no_wakers = true;
        break;
    case BUFFER_SIZE:
        return wisp_parse_size(argument, SMALLEST_BUFFER, LARGEST_BUFFER, &request->sampling.buffer_size, error);
    case REALTIME:
        is_valid = wisp_parse_whole_number(argument, 1, HIGHEST_PRIORITY, &number, error);
        request->realtime_priority = (unsigned)number;
        break;
    default:
        return wisp_parse_seconds(argument, &request->sync_interval, error);
    }
    return is_valid;
}

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct wisp_record_options *options = context;
    struct wisp_sampling *sampling = &options->request.sampling;
    switch (argument->id) {
    case WISP_OPERAND:
        options->command = argument->rest;
        return true;
    case 'o':
        options->output_path = argument->value;
        return true;
    case 'q':
        options->quiet = true;
        return true;
    case 'p':
    case 'a':
        return wisp_take_target(&sampling->target, argument, error);
    case 'd':
        return wisp_take_duration(argument, &options->duration, error);
    case 'e':
        return add_events(sampling, argument->value, error);
    case 'F':
        return wisp_parse_whole_number(argument, 1, HIGHEST_FREQUENCY, &sampling->frequency, error);
    case 'c':
        return wisp_parse_whole_number(argument, 1, HIGHEST_PERIOD, &sampling->period, error);
    default:
        if (argument->id >= WISP_FIRST_LONG_RUN_OPTION)
            return wisp_take_long_run_option(&options->long_run, &options->request, argument, error);
        return take_tuning(&options->request, argument, error);
    }
}

bool wisp_take_record_option(struct wisp_record_options *options, const struct wisp_argument *argument,
                             struct wisp_error *error)
{
    struct wisp_argument own = *argument;
    for (const struct wisp_option *option = record_options; own.id != WISP_OPERAND && option->name; option++)
        if (strcmp(option->name, argument->option->name) == 0)
            own.id = option->id;
    return take(options, &own, error);
}

/* These signals have nothing to steer until the process is there. A command must not inherit their being ignored. */
static bool await_target(struct wisp_record_options *options, struct wisp_error *error)
{
    void (*first)(int) = signal(SIGUSR1, SIG_IGN);
    void (*second)(int) = signal(SIGUSR2, SIG_IGN);
    bool is_there = wisp_settle_target(&options->request.sampling.target, error);
    if (options->command) {
        signal(SIGUSR1, first);
        signal(SIGUSR2, second);
    }
    return is_there;
}

bool wisp_complete_record_request(struct wisp_record_options *options, struct wisp_error *error)
{
    struct wisp_sampling *sampling = &options->request.sampling;
    if (!sampling->period && !sampling->frequency)
        sampling->frequency = DEFAULT_FREQUENCY;
    if (sampling->target.name && !await_target(options, error))
        return false;
    wisp_describe_target(&sampling->target, options->command, options->target_text, sizeof(options->target_text));
    options->request.target_text = options->target_text;
    return true;
}

/* It is the CPU clock under another name, and comes first. */
static bool add_wall_clock(struct wisp_live_request *request, struct wisp_error *error)
{
    struct wisp_sampling *sampling = &request->sampling;
    const char *source = request->wishes.source;
    if (!sampling->wall)
        return !sampling->no_wakers || wisp_fail(error, "--no-wakers is for --wall; add that, or leave it out");
    if (source && strcmp(source, WISP_SOURCE_CLOCK) != 0 && strcmp(source, WISP_SOURCE_PTRACE) != 0)
        return wisp_fail(error, "--wall needs the source clock or ptrace, not %s", source);
    if (sampling->event_count == 1 && strcmp(sampling->events[0].name, "cpu-clock") == 0)
        sampling->event_count = 0;
    if (!add_events(sampling, "cpu-clock", error))
        return false;
    struct wisp_event clock = sampling->events[sampling->event_count - 1];
    wisp_copy_text(clock.name, sizeof(clock.name), WISP_WALL_CLOCK);
    memmove(sampling->events + 1, sampling->events, (sampling->event_count - 1) * sizeof(clock));
    sampling->events[0] = clock;
    return true;
}

static bool complete(struct wisp_record_options *options, struct wisp_error *error)
{
    struct wisp_sampling *sampling = &options->request.sampling;
    if (sampling->target.kind == WISP_TARGET_COMMAND && !options->command)
        return wisp_fail(error, "nothing to record; give a command (wisprof record -- ./program), -p PID or -a");
    if (sampling->frequency && sampling->period)
        return wisp_fail(error, "-F and -c both set the rate; give one of them");
    if (strcmp(options->output_path, "-") == 0 && isatty(STDOUT_FILENO))
        return wisp_fail(error, "a recording is no text for a terminal; send -o - to a file or a pipe");
    options->request.ties_clocks = true;
    return wisp_complete_long_run(&options->long_run, &options->request, options->output_path, error) &&
           add_wall_clock(&options->request, error) && wisp_complete_record_request(options, error);
}

enum wisp_parse_result wisp_parse_record_options(char *const *arguments, struct wisp_record_options *options)
{
    *options = (struct wisp_record_options){.request.sync_interval = WISP_NS_PER_SECOND,
                                            .output_path = WISP_DEFAULT_RECORDING};
    enum wisp_parse_result result = wisp_parse_arguments(&wisp_record_syntax, arguments, take, options);
    struct wisp_error error;
    if (result != WISP_PARSED || complete(options, &error))
        return result;
    wisp_finding_print(stderr, &error.finding);
    return WISP_WRONG_CALL;
}
