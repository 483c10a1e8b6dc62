#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "cli/boot.h"
#include "cli/commands.h"
#include "oprofile/commands.h"
#include "remote/agent.h"

static const struct {
    const char *name;
    int (*run)(char *const *arguments);
    const char *summary;
} commands[] = {
    {"record", wisp_record_command, "profile a command, a process or the whole system"},
    {"report", wisp_report_command, "show where the time went"},
    {"annotate", wisp_annotate_command, "show it for each source line or instruction of a function"},
    {"top", wisp_top_command, "show the hottest functions live"},
    {"view", wisp_view_command, "open a flame graph and a timeline in the browser"},
    {"diff", wisp_diff_command, "compare two recordings, or two folders of repeated runs"},
    {"doctor", wisp_doctor_command, "find out what this machine can sample, and how to mend the rest"},
    {"stat", wisp_stat_command, "count events, such as cycles and cache misses"},
    {"export", wisp_export_command, "write a recording for another tool"},
    {"import", wisp_import_command, "copy a recording, and store the names found for it"},
    {"merge", wisp_merge_command, "make one recording of many, from any devices"},
    {"events", wisp_events_command, "list the cores, and the events that they can count"},
};

static void print_usage(FILE *out)
{
    fputs("wisprof tells you where a Linux system spends its time.\n\nusage: wisprof COMMAND [OPTIONS]\n\n", out);
    for (size_t i = 0; i < WISP_COUNT_OF(commands); i++)
        fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\nOProfile's commands:\n ", out);
    for (const struct wisp_op_command *command = wisp_op_commands; command->name; command++)
        fprintf(out, " %s", command->name);
    fputs("\n\nStart with:  wisprof record -- ./your-program && wisprof report\n"
          "More on one: wisprof COMMAND --help\n",
          out);
}

/* The first argument is the command's name. */
static int run_command(int count, char **arguments)
{
    const char *name = arguments[0];
    const struct wisp_op_command *of_oprofile = wisp_op_command_named(name);
    if (of_oprofile)
        return of_oprofile->run(count, arguments);

    struct wisp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < WISP_COUNT_OF(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(arguments + 1);
        wisp_suggest(&suggestion, commands[i].name);
    }
    struct wisp_error error;
    if (suggestion.best)
        wisp_fail(&error, "unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    else
        wisp_fail(&error, "unknown %s '%s'; try: wisprof --help", name[0] == '-' ? "option" : "command", name);
    return wisp_complain(&error, WISP_EXIT_WRONG_CALL);
}

/* A closed standard stream's number must not go to a recording. The stand-ins close again when a command is run. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_RDONLY | O_CLOEXEC) < 0)
            return;
}

int main(int count, char **arguments)
{
    static char error_buffer[BUFSIZ];
    setvbuf(stderr, error_buffer, _IOLBF, sizeof(error_buffer)); /* whole lines, among a command's own */
    reserve_standard_descriptors();
    if (count > 0 && wisp_is_started_as_init())
        return wisp_boot(arguments);
    const struct wisp_op_command *linked = count ? wisp_op_command_named(wisp_base_name(arguments[0])) : NULL;
    if (linked)
        return linked->run(count, arguments);
    if (count < 2) {
        print_usage(stderr);
        return WISP_EXIT_WRONG_CALL;
    }

    const char *name = arguments[1];
    if (strcmp(name, "help") == 0 && count > 2)
        return run_command(2, (char *[]){arguments[2], (char[]){"--help"}, NULL});
    if (strcmp(name, "agent") == 0) /* the far end of --ssh and --adb */
        return wisp_serve_as_agent(run_command);
    if (strcmp(name, "--version") == 0)
        puts("wisprof " WISPROF_VERSION);
    else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        print_usage(stdout);
    else
        return run_command(count - 1, arguments + 1);
    return EXIT_SUCCESS;
}
