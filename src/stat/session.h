/* Counts events on a target, once or several times, and prints the counts and the findings. For the main thread. */
#pragma once

#include "stat/print.h"

struct wisp_stat_options {
    struct wisp_stat_context context;
    char names[WISP_MAX_COUNTERS][2 * WISP_EVENT_NAME_SIZE];
    bool has_unknown_name; /* its refusal says which */
    char *const *command;  /* NULL if there is none */
    bool shares_stdout;    /* the command keeps its standard output, even if the counts go there */
    char target_text[256];
    uint64_t duration, interval; /* 0: none */
    uint64_t runs;
    const struct wisp_stat_format *format;
    const char *output_path; /* NULL for the format's own stream; "-" for standard output */
};

/* Returns the exit status that `stat` gives. */
int wisp_stat_run(struct wisp_stat_options *options);
