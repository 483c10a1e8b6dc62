/* The command line of `stat`. */
#pragma once

#include "cli/options.h"
#include "stat/print.h"

struct wisp_stat_options {
    struct wisp_stat_context context;
    char names[WISP_MAX_COUNTERS][2 * WISP_EVENT_NAME_SIZE];
    bool has_unknown_name; /* its refusal says which */
    char *const *command;  /* NULL if there is none */
    char target_text[256];
    uint64_t duration, interval; /* 0: none */
    uint64_t runs;
    const struct wisp_stat_format *format;
    const char *output_path; /* NULL for the format's own stream */
};

/* `options` is zeroed. It prints the help or the error itself. */
enum wisp_parse_result wisp_parse_stat_options(char *const *arguments, struct wisp_stat_options *options);
