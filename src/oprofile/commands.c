#include "oprofile/commands.h"

#include <string.h>

const struct wisp_op_command wisp_op_commands[] = {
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
