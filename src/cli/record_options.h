/* The command line of `record`. */
#pragma once

#include "cli/long_run_options.h"

struct wisp_record_options {
    struct wisp_live_request request; /* all but a command's pid */
    char *const *command;             /* NULL if there is none */
    const char *output_path;
    uint64_t duration; /* 0: no limit */
    struct wisp_long_run_options long_run;
    int ready_fd; /* closed once the recording has begun; 0 if none */
    bool quiet;
    char target_text[WISP_KIB];
};

extern const struct wisp_syntax wisp_record_syntax;

/* Prints the help or an error itself. */
enum wisp_parse_result wisp_parse_record_options(char *const *arguments, struct wisp_record_options *options);

/* For another command that records: takes its operand, or an option that has the name of one of record's. */
bool wisp_take_record_option(struct wisp_record_options *options, const struct wisp_argument *argument,
                             struct wisp_error *error);
/* After the last of those: fills in the defaults, and waits for a process that was named. */
bool wisp_complete_record_request(struct wisp_record_options *options, struct wisp_error *error);
