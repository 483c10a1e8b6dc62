/* The command line of `top`. */
#pragma once

#include "cli/record_options.h"
#include "view/top.h"

struct wisp_top_options {
    struct wisp_record_options record; /* its output path is NULL unless one was given */
    const char *filter, *callers_of;
    unsigned order;
    uint64_t interval, row_limit;
    uint64_t refreshes; /* 0: no limit */
    bool wants_plain;
};

/* Prints the help or an error itself. */
enum wisp_parse_result wisp_parse_top_options(char *const *arguments, struct wisp_top_options *options);
