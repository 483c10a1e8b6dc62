#include "cli/commands.h"
#include "view/html.h"

int wisp_view_command(char *const *arguments)
{
    (void)arguments;
    struct wisp_error error;
    wisp_require_pages("view FILE", &error);
    return wisp_complain(&error, WISP_EXIT_FAILURE);
}
