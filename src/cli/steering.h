/* What steers `record` from outside while it runs: SIGUSR1, SIGUSR2, the end of a delay, and markers. */
#pragma once

#include "cli/marker_pipe.h"
#include "cli/record_options.h"
#include "target/supervise.h"

/* Start with `.markers.fd = -1`. */
struct wisp_steering {
    const struct wisp_record_options *options;
    struct wisp_marker_pipe markers;
    bool is_paused;
    uint64_t resume_at; /* WISP_NEVER unless a delay is running */
    unsigned catches;
};

/* After the command's fork. */
bool wisp_steering_open(struct wisp_steering *steering, const struct wisp_record_options *options,
                        struct wisp_supervisor *supervisor, struct wisp_error *error);
void wisp_steering_start(struct wisp_steering *steering, uint64_t now);
/* Of those of the flight recorder's catches so far that are news. */
void wisp_steering_tell_catches(struct wisp_steering *steering, unsigned catches);
/* `signal` is what wisp_supervisor_wait returned. */
void wisp_steer(struct wisp_steering *steering, struct wisp_live *live, int signal);
