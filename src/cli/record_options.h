/* The command line of `record`. */
#pragma once

#include "cli/options.h"
#include "pipeline/live.h"

struct wisp_record_options {
    struct wisp_live_request request; /* all but a command's pid */
    char *const *command;             /* NULL if there is none */
    const char *output_path;
    uint64_t duration; /* 0: no limit */
    bool quiet;
    char target_text[WISP_KIB];
};

/* Prints the help or an error itself. */
enum wisp_parse_result wisp_parse_record_options(char *const *arguments, struct wisp_record_options *options);
