/* The options of `record` that steer a long run: the flight recorder, rotation, pauses and markers. */
#pragma once

#include "cli/options.h"
#include "pipeline/live.h"

struct wisp_long_run_options {
    struct wisp_shelf_plan plan;
    const char *markers_path;
    uint64_t delay;
    bool has_after, takes_signals;
};

extern const struct wisp_option wisp_long_run_options[];

enum {
    WISP_FIRST_LONG_RUN_OPTION = 2 * WISP_FIRST_LONG_OPTION
};

bool wisp_take_long_run_option(struct wisp_long_run_options *options, struct wisp_live_request *request,
                               const struct wisp_argument *argument, struct wisp_error *error);
/* After the last option: checks them against each other, and fills in the defaults. */
bool wisp_complete_long_run(struct wisp_long_run_options *options, struct wisp_live_request *request,
                            const char *output_path, struct wisp_error *error);
