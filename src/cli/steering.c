#include "cli/steering.h"

bool wisp_steering_open(struct wisp_steering *steering, const struct wisp_record_options *options,
                        struct wisp_supervisor *supervisor, struct wisp_error *error)
{
    steering->options = options;
    steering->is_paused = options->request.starts_paused;
    /* A command gets these two, unless an option has asked for what they do. */
    if (!options->command || options->long_run.takes_signals) {
        wisp_supervisor_keep(supervisor, SIGUSR1);
        wisp_supervisor_keep(supervisor, SIGUSR2);
    }
    if (!options->long_run.markers_path)
        return true;
    wisp_supervisor_keep(supervisor, SIGIO);
    return wisp_marker_pipe_open(&steering->markers, options->long_run.markers_path, error);
}

static void tell(const struct wisp_steering *steering, const char *news)
{
    if (!steering->options->quiet)
        fprintf(stderr, "wisprof: %s\n", news);
}

void wisp_steering_start(struct wisp_steering *steering, uint64_t now)
{
    const struct wisp_long_run_options *long_run = &steering->options->long_run;
    steering->resume_at = long_run->delay ? now + long_run->delay : WISP_NEVER;
    if (steering->options->quiet)
        return;
    if (steering->is_paused && !long_run->delay)
        fprintf(stderr, "wisprof: paused; to resume, run: kill -USR1 %d\n", (int)getpid());
    if (long_run->plan.flight_time)
        fprintf(stderr, "wisprof: the flight recorder is on; to trigger it, run: kill -USR2 %d\n", (int)getpid());
}

static void toggle_pause(struct wisp_steering *steering, struct wisp_live *live)
{
    steering->is_paused = !steering->is_paused;
    steering->resume_at = WISP_NEVER;
    if (steering->is_paused)
        wisp_live_ask(live, WISP_REQUEST_PAUSE, WISP_PAUSE_MARKER);
    else
        wisp_live_ask(live, WISP_REQUEST_RESUME, WISP_RESUME_MARKER);
    tell(steering, steering->is_paused ? "paused" : "resumed");
}

void wisp_steering_tell_catches(struct wisp_steering *steering, unsigned catches)
{
    for (; steering->catches < catches; steering->catches++)
        tell(steering, "the flight recorder was triggered, and writes what it has");
}

void wisp_steer(struct wisp_steering *steering, struct wisp_live *live, int signal)
{
    const struct wisp_shelf_plan *plan = &steering->options->long_run.plan;
    wisp_marker_pipe_read(&steering->markers, live);
    if (signal == SIGUSR1 || wisp_now() >= steering->resume_at)
        toggle_pause(steering, live);
    if (signal == SIGUSR2 && wisp_plan_has_pieces(plan))
        wisp_live_ask(live, WISP_REQUEST_CUT, plan->flight_time ? WISP_TRIGGER_MARKER " SIGUSR2" : "");
    else if (signal == SIGUSR2)
        wisp_live_ask(live, WISP_REQUEST_MARK, "SIGUSR2");
    wisp_steering_tell_catches(steering, wisp_live_catches(live));
}
