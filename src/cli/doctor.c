/* `doctor`: what this machine can sample, and how to mend what it cannot. */
#include "ladder/doctor.h"

#include <signal.h>

#include "cli/remote_call.h"

enum {
    JSON = WISP_FIRST_LONG_OPTION
};

static const struct wisp_option options[] = {
    {JSON, "json", NULL, "print JSON"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "doctor",
    .usage = "[OPTIONS]",
    .description = "Tries this machine's means to sample, on each CPU, and changes no setting.\n"
                   "Ends with the source that record will use, and the fix for whatever is wrong.",
    .examples = "  wisprof doctor\n  sudo wisprof doctor --json\n",
    .tables = {options, wisp_remote_options},
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    bool *wants_json = context;
    *wants_json = true;
    return argument->id == JSON || wisp_fail(error, "doctor takes no argument such as '%s'", argument->value);
}

int wisp_doctor_command(char *const *arguments)
{
    int status = 0;
    if (wisp_divert_remote_call(WISP_REMOTE_DOCTOR, &syntax, arguments, &status))
        return status;
    bool wants_json = false;
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &wants_json);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;

    signal(SIGCHLD, SIG_DFL); /* some trials wait for a child */
    struct wisp_diagnosis diagnosis = {0};
    wisp_diagnose(&diagnosis);
    wisp_cores_add_findings(wisp_cores_here(), &diagnosis.findings);
    (wants_json ? wisp_diagnosis_write_json : wisp_diagnosis_print)(stdout, &diagnosis, wisp_cores_here());

    struct wisp_error error;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        wisp_fail_errno(&error, "cannot write the diagnosis");
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    }
    return diagnosis.source ? EXIT_SUCCESS : WISP_EXIT_FAILURE;
}
