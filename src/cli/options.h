/*
 * Command-line options, from tables that also make the help. A long option is never abbreviated, so that adding one
 * breaks no script. Every mistake becomes a one-line error.
 */
#pragma once

#include "base/error.h"

struct wisp_option {
    int id;            /* its letter, or a number from WISP_FIRST_LONG_OPTION up */
    const char *name;  /* without the dashes; NULL ends a table */
    const char *value; /* what to call its value; NULL if it takes none. "[=NAME]" may be left out */
    const char *help;
};

enum {
    WISP_OPERAND = 1,
    WISP_FIRST_LONG_OPTION = 256,
    WISP_MAX_OPTION_TABLES = 4
};

struct wisp_syntax {
    const char *command;
    const char *usage, *description, *examples;
    const struct wisp_option *tables[WISP_MAX_OPTION_TABLES];
    bool ends_with_command; /* its first operand starts a command line, which is left alone */
};

struct wisp_argument {
    int id; /* an option's, or WISP_OPERAND */
    const char *value;
    const struct wisp_option *option;
    char *const *rest; /* this operand and all that follows */
};

typedef bool wisp_argument_taker(void *context, const struct wisp_argument *argument, struct wisp_error *error);

enum wisp_parse_result {
    WISP_PARSED,
    WISP_HELP_SHOWN,
    WISP_WRONG_CALL
};

/* `arguments` are those after the command's name. It prints the help or the error itself. */
enum wisp_parse_result wisp_parse_arguments(const struct wisp_syntax *syntax, char *const *arguments,
                                            wisp_argument_taker *take, void *context);

/* Each parses an option's value. */
bool wisp_parse_whole_number(const struct wisp_argument *argument, uint64_t least, uint64_t most, uint64_t *number,
                             struct wisp_error *error);
/* With an optional K or M. */
bool wisp_parse_size(const struct wisp_argument *argument, size_t least, size_t most, size_t *size,
                     struct wisp_error *error);
bool wisp_parse_seconds(const struct wisp_argument *argument, uint64_t *nanoseconds, struct wisp_error *error);
/* FROM..TO, in seconds; either may be left out. */
bool wisp_parse_time_range(const struct wisp_argument *argument, uint64_t *from, uint64_t *to,
                           struct wisp_error *error);
/* `choices` ends with NULL. */
bool wisp_parse_choice(const struct wisp_argument *argument, const char *const *choices, unsigned *index,
                       struct wisp_error *error);
