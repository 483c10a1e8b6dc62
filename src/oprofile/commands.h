/* OProfile's commands. Each takes main's arguments, the first being its own name, and returns the exit status. */
#pragma once

#include "base/error.h"

/* The release whose behaviour they follow, as their --version gives it. */
#define WISP_OPROFILE_VERSION "0.9.9"

struct wisp_op_command {
    const char *name;
    int (*run)(int count, char **arguments);
};

/* Ends with a NULL name. cmake/OProfile.cmake lists the names that get a link. */
extern const struct wisp_op_command wisp_op_commands[];

/* NULL if there is none of that name. */
const struct wisp_op_command *wisp_op_command_named(const char *name);
void wisp_op_print_version(const char *name);
/* Prints one of the two, and returns the exit status. */
int wisp_op_help_or_version(const char *name, bool wants_version, const char *usage, bool help_fails);
/* Prints the error, and returns 1. One that is no finding starts its line, as OProfile's messages do. */
int wisp_op_complain(const struct wisp_error *error);

int wisp_opcontrol_command(int count, char **arguments);
int wisp_oprofiled_command(int count, char **arguments);
int wisp_operf_command(int count, char **arguments);
int wisp_ocount_command(int count, char **arguments);
int wisp_ophelp_command(int count, char **arguments);
