#include "cli/commands.h"

int wisp_diff_command(char *const *arguments)
{
    (void)arguments;
    struct wisp_error error;
    wisp_fail(&error, "this lean build cannot compare; on the workstation, run: wisprof diff OLD NEW");
    return wisp_complain(&error, WISP_EXIT_FAILURE);
}
