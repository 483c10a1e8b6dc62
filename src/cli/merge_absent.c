#include "cli/commands.h"

int wisp_merge_command(char *const *arguments)
{
    (void)arguments;
    struct wisp_error error;
    wisp_fail(&error, "this lean build cannot merge; on the workstation, run: wisprof merge -o FILE INPUT...");
    return wisp_complain(&error, WISP_EXIT_FAILURE);
}
