#include "cli/long_run_options.h"

#include "base/text.h"
#include "cli/target_options.h"

#define DEFAULT_FLIGHT_TIME (10 * WISP_NS_PER_SECOND)
#define DEFAULT_FLIGHT_BYTES (sizeof(void *) == 4 ? 4 * WISP_MIB : 32 * WISP_MIB)
#define SHORTEST_PIECES (100 * WISP_NS_PER_MS)
#define SMALLEST_SIZE (16 * WISP_KIB)
#define LARGEST_SIZE (4095 * WISP_MIB)

enum {
    FLIGHT = WISP_FIRST_LONG_RUN_OPTION,
    FLIGHT_SIZE,
    TRIGGER_WAIT,
    TRIGGER_THREAD,
    AFTER,
    ROTATE_TIME,
    ROTATE_SIZE,
    KEEP,
    KEEP_SIZE,
    PAUSED,
    DELAY,
    MARKERS
};

const struct wisp_option wisp_long_run_options[] = {
    {FLIGHT, "flight", "SECONDS", "keep only this much, until SIGUSR2 or a trigger"},
    {FLIGHT_SIZE, "flight-size", "SIZE", "the memory for that (default: 32M; 32-bit: 4M)"},
    {TRIGGER_WAIT, "trigger-wait", "TIME", "trigger on a wait this long, such as 30ms"},
    {TRIGGER_THREAD, "trigger-thread", "WHO", "only on one of this thread, by name or number"},
    {AFTER, "after", "SECONDS", "go on this long after a trigger (default: 1)"},
    {ROTATE_TIME, "rotate-time", "SECONDS", "start a new numbered file this often"},
    {ROTATE_SIZE, "rotate-size", "SIZE", "start one when a file has this size"},
    {KEEP, "keep", "FILES", "keep only so many numbered files"},
    {KEEP_SIZE, "keep-size", "SIZE", "keep only so much of them"},
    {PAUSED, "paused", NULL, "start paused; SIGUSR1 resumes and pauses"},
    {DELAY, "delay", "SECONDS", "start paused, and resume after this long"},
    {MARKERS, "markers", "FIFO", "set a marker for each line written there"},
    {0},
};

static bool take_span(const struct wisp_argument *argument, uint64_t *span, struct wisp_error *error)
{
    return wisp_parse_seconds(argument, span, error) &&
           (*span >= SHORTEST_PIECES || wisp_fail(error, "--%s needs at least 0.1 seconds", argument->option->name));
}

static bool take_size(const struct wisp_argument *argument, size_t *size, struct wisp_error *error)
{
    return wisp_parse_size(argument, SMALLEST_SIZE, LARGEST_SIZE, size, error);
}

bool wisp_take_long_run_option(struct wisp_long_run_options *options, struct wisp_live_request *request,
                               const struct wisp_argument *argument, struct wisp_error *error)
{
    struct wisp_shelf_plan *plan = &options->plan;
    options->takes_signals |= argument->id != MARKERS;
    switch (argument->id) {
    case FLIGHT:
        return take_span(argument, &plan->flight_time, error);
    case FLIGHT_SIZE:
        return take_size(argument, &plan->flight_bytes, error);
    case TRIGGER_WAIT:
        return wisp_take_duration(argument, &request->trigger_wait, error);
    case TRIGGER_THREAD:
        request->trigger_thread = argument->value;
        return true;
    case AFTER:
        options->has_after = true;
        return wisp_parse_seconds(argument, &request->after_trigger, error);
    case ROTATE_TIME:
        return take_span(argument, &plan->rotation_time, error);
    case ROTATE_SIZE:
        return take_size(argument, &plan->rotation_bytes, error);
    case KEEP:
        return wisp_parse_whole_number(argument, 1, UINT32_MAX, &plan->most_files, error);
    case KEEP_SIZE:
        return take_size(argument, &plan->most_bytes, error);
    case PAUSED:
        request->starts_paused = true;
        return true;
    case DELAY:
        return wisp_parse_seconds(argument, &options->delay, error);
    default:
        options->markers_path = argument->value;
        return true;
    }
}

static bool check(const struct wisp_long_run_options *options, const struct wisp_live_request *request,
                  const char *output_path, struct wisp_error *error)
{
    const struct wisp_shelf_plan *plan = &options->plan;
    if (request->trigger_thread && !request->trigger_wait)
        return wisp_fail(error, "--trigger-thread needs --trigger-wait, which says how long a wait is too long");
    if (!plan->flight_time && (plan->flight_bytes || options->has_after))
        return wisp_fail(error, "--after and --flight-size are for a flight recorder; add --flight SECONDS");
    if (plan->flight_time && (plan->rotation_time || plan->rotation_bytes))
        return wisp_fail(error, "a flight recorder does not rotate; for a file for each catch, give it --keep");
    if (wisp_plan_has_series(plan) && !wisp_plan_has_pieces(plan))
        return wisp_fail(error, "--keep and --keep-size need --rotate-time, --rotate-size or --flight");
    if (wisp_plan_has_series(plan) && (strcmp(output_path, "-") == 0 || wisp_starts_with(output_path, "/dev/fd/") ||
                                       wisp_ends_with(output_path, "/") || strcmp(output_path, "/dev/stdout") == 0))
        return wisp_fail(error,
                         "numbered files need a name to be made from; run wisprof where they are to be, with -o FILE");
    return true;
}

bool wisp_complete_long_run(struct wisp_long_run_options *options, struct wisp_live_request *request,
                            const char *output_path, struct wisp_error *error)
{
    struct wisp_shelf_plan *plan = &options->plan;
    if (request->trigger_wait && !plan->flight_time)
        plan->flight_time = DEFAULT_FLIGHT_TIME;
    if (!check(options, request, output_path, error))
        return false;
    if (!plan->flight_bytes)
        plan->flight_bytes = DEFAULT_FLIGHT_BYTES;
    if (!options->has_after)
        request->after_trigger = WISP_NS_PER_SECOND;
    request->sampling.wall |= request->trigger_wait > 0;
    request->starts_paused |= options->delay > 0;
    return true;
}
