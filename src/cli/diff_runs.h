/* Loads one side of a comparison: a recording, or each recording in a folder. */
#pragma once

#include "cli/input.h"
#include "cli/recording_list.h"
#include "profile/compare.h"

/* Zero-initialise. */
struct wisp_loaded_runs {
    struct wisp_recording_list paths;
    struct wisp_input *inputs; /* one for each path */
    WISP_VECTOR(struct wisp_compared_run) runs;
};

/* Each is loaded as `settings` says, and must have samples. Their findings are added. Free them even after a failure.
 */
bool wisp_load_runs(struct wisp_loaded_runs *loaded, const char *path, const struct wisp_input *settings,
                    struct wisp_findings *findings, struct wisp_error *error);
void wisp_loaded_runs_free(struct wisp_loaded_runs *loaded);
