/* `oprofiled`: the daemon's own command line. opcontrol starts it through this too. */
#include <getopt.h>

#include "oprofile/collector.h"
#include "oprofile/commands.h"
#include "oprofile/daemon.h"
#include "oprofile/daemonrc.h"
#include "oprofile/events.h"

enum {
    SETTING = 256, /* whose key is in `keys` */
    SESSION_DIR,
    NO_VMLINUX,
    PAUSED,
    HELP,
    IGNORED
};

static const char *const keys[] = {"SEPARATE_LIB", "SEPARATE_KERNEL", "SEPARATE_THREAD",
                                   "SEPARATE_CPU", "IMAGE_FILTER",    "CALLGRAPH"};

static const struct option options[] = {
    {"separate-lib", required_argument, NULL, SETTING},
    {"separate-kernel", required_argument, NULL, SETTING},
    {"separate-thread", required_argument, NULL, SETTING},
    {"separate-cpu", required_argument, NULL, SETTING},
    {"image", required_argument, NULL, SETTING},
    {"callgraph", required_argument, NULL, SETTING},
    {"session-dir", required_argument, NULL, SESSION_DIR},
    {"vmlinux", required_argument, NULL, 'k'},
    {"no-vmlinux", no_argument, NULL, NO_VMLINUX},
    {"events", required_argument, NULL, 'e'},
    {"paused", no_argument, NULL, PAUSED},
    {"kernel-range", required_argument, NULL, IGNORED},
    {"xen-image", required_argument, NULL, IGNORED},
    {"xen-range", required_argument, NULL, IGNORED},
    {"ext-feature", required_argument, NULL, 'x'},
    {"verbose", required_argument, NULL, IGNORED},
    {"version", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, HELP},
    {"usage", no_argument, NULL, HELP},
    {0},
};

static const char usage[] =
    "usage: oprofiled [--session-dir=DIR] [--events=NAME:number:counter:count:mask:kernel:user,...]\n"
    "                 [--vmlinux=FILE | --no-vmlinux] [--image=PATH,...] [--callgraph=DEPTH]\n"
    "                 [--separate-{lib,kernel,thread,cpu}=0|1] [--paused]\n"
    "Samples the whole system in the background. It is usually started by opcontrol.\n"
    "\nexamples:\n"
    "  oprofiled --no-vmlinux --callgraph=16\n";

/* The number and the counter are dropped: the name decides. An empty list means the timer. */
static bool take_events(struct wisp_op_settings *settings, char *list, struct wisp_error *error)
{
    settings->event_count = 0;
    if (!*list)
        return wisp_op_add_events(settings, WISP_OP_TIMER, true, error);
    for (char *text = NULL; (text = strsep(&list, ",")) && *text;) {
        char *number = strchr(text, ':');
        char *counter = number ? strchr(number + 1, ':') : NULL;
        char *count = counter ? strchr(counter + 1, ':') : NULL;
        if (!count)
            return wisp_fail(error, "oprofiled: malformed events passed on the command line");
        memmove(number, count, strlen(count) + 1);
        if (!wisp_op_add_events(settings, text, true, error))
            return false;
    }
    return true;
}

static bool take(struct wisp_op_settings *settings, int id, int index, struct wisp_error *error)
{
    switch (id) {
    case SETTING:
        return wisp_op_settings_set(settings, keys[index], optarg, error);
    case SESSION_DIR:
        return wisp_op_absolute_path(optarg, settings->session_dir) || wisp_fail_errno(error, "oprofiled: %s", optarg);
    case 'k':
    case NO_VMLINUX:
        wisp_op_take_vmlinux(settings, id == 'k' ? optarg : WISP_OP_NONE);
        return true;
    case 'e':
        return take_events(settings, optarg, error);
    case 'x':
        return wisp_fail(error, "oprofiled: extended features such as IBS are not supported");
    default:
        return true;
    }
}

int wisp_oprofiled_command(int count, char **arguments)
{
    struct wisp_op_settings settings;
    struct wisp_error error;
    bool is_paused = false;
    wisp_daemonrc_defaults(&settings);
    for (int id = 0, index = 0; (id = getopt_long(count, arguments, "k:r:e:x:V:v", options, &index)) != -1;) {
        if (id == 'v' || id == HELP || id == '?')
            return wisp_op_help_or_version("oprofiled", id == 'v', usage, id == '?');
        is_paused = is_paused || id == PAUSED;
        if (!take(&settings, id, index, &error))
            return wisp_op_complain(&error);
    }
    if (geteuid() != 0) {
        fputs("oprofiled: only root can run the daemon; a user can profile a program with operf COMMAND\n", stderr);
        return EXIT_FAILURE;
    }
    return wisp_daemon_launch(&settings, is_paused) ? EXIT_SUCCESS : EXIT_FAILURE;
}
