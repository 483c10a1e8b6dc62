/* wisprof's commands. Each takes the arguments after its name, and returns the exit status. */
#pragma once

#include "base/error.h"
#include "target/command.h"

enum {
    WISP_EXIT_FAILURE = 1,
    WISP_EXIT_WRONG_CALL = 2
};

#define WISP_DEFAULT_RECORDING "profile.wisp"

int wisp_record_command(char *const *arguments);
int wisp_stat_command(char *const *arguments);
int wisp_report_command(char *const *arguments);
int wisp_diff_command(char *const *arguments);
int wisp_top_command(char *const *arguments);
int wisp_view_command(char *const *arguments);
int wisp_annotate_command(char *const *arguments);
int wisp_doctor_command(char *const *arguments);
int wisp_export_command(char *const *arguments);
int wisp_import_command(char *const *arguments);
int wisp_merge_command(char *const *arguments);
int wisp_events_command(char *const *arguments);

/* Prints the error, and returns the status. */
static inline int wisp_complain(const struct wisp_error *error, int status)
{
    wisp_finding_print(stderr, &error->finding);
    return status;
}
