#include "oprofile/commands.h"

#include <string.h>

#include "oprofile/report_commands.h"

const struct wisp_op_command wisp_op_commands[] = {
    {"opcontrol", wisp_opcontrol_command},
    {"oprofiled", wisp_oprofiled_command},
    {"operf", wisp_operf_command},
    {"ocount", wisp_ocount_command},
    {"ophelp", wisp_ophelp_command},
    {"opreport", wisp_opreport_command},
    {"opannotate", wisp_opannotate_command},
    {"opgprof", wisp_opgprof_command},
    {"oparchive", wisp_oparchive_command},
    {"opimport", wisp_opimport_command},
    {NULL, NULL},
};

const struct wisp_op_command *wisp_op_command_named(const char *name)
{
    for (const struct wisp_op_command *command = wisp_op_commands; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

void wisp_op_print_version(const char *name)
{
    printf("%s: oprofile " WISP_OPROFILE_VERSION " compiled on wisprof " WISPROF_VERSION "\n", name);
}

int wisp_op_help_or_version(const char *name, bool wants_version, const char *usage, bool help_fails)
{
    if (wants_version)
        wisp_op_print_version(name);
    else
        fputs(usage, help_fails ? stderr : stdout);
    return !wants_version && help_fails ? EXIT_FAILURE : EXIT_SUCCESS;
}

int wisp_op_complain(const struct wisp_error *error)
{
    fflush(stdout);
    if (*error->finding.id)
        fputs("wisprof: ", stderr);
    wisp_finding_print_bare(stderr, &error->finding);
    return EXIT_FAILURE;
}
