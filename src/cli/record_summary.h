/* What `record` tells on standard error: a line of progress on a terminal, and a summary at the end. */
#pragma once

#include "pipeline/live.h"

/* Set the first field, and zero the rest. */
struct wisp_progress_line {
    bool shares_terminal; /* with a command */
    size_t length;        /* of what is on the screen */
};

/* Draws nothing unless standard error is a terminal on which wisprof is in the foreground. */
void wisp_show_progress(struct wisp_progress_line *line, uint64_t elapsed, const struct wisp_tally *tally,
                        bool has_stacks);
/* The same for a remote run. */
void wisp_show_transfer(struct wisp_progress_line *line, uint64_t elapsed, uint64_t bytes);
void wisp_clear_progress(struct wisp_progress_line *line);

void wisp_print_summary(const struct wisp_live_result *result, const struct wisp_shelf *shelf);
/* Its last line: the command that shows the recording. */
void wisp_print_next_step(const char *path);
