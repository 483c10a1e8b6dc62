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
    bool is_remote; /* then `record` holds only the output path and the duration */
};

extern const struct wisp_syntax wisp_top_syntax;

/* Prints the help or an error itself. */
enum wisp_parse_result wisp_parse_top_options(char *const *arguments, bool is_remote, struct wisp_top_options *options);
