/* In the lean build, opreport is the only command that reads sessions. */
#include "base/util.h"
#include "oprofile/report_commands.h"

static int refuse(const char *name)
{
    fprintf(stderr,
            "%s error: this lean build has only opreport; copy the session directory to the workstation, and there "
            "run: wisprof %s\n",
            name, name);
    return EXIT_FAILURE;
}

#define ABSENT_COMMAND(name)                               \
    int wisp_##name##_command(int count, char **arguments) \
    {                                                      \
        (void)count;                                       \
        (void)arguments;                                   \
        return refuse(#name);                              \
    }

ABSENT_COMMAND(opannotate)
ABSENT_COMMAND(opgprof)
ABSENT_COMMAND(oparchive)
ABSENT_COMMAND(opimport)
