#include "pipeline/merge.h"

#include <signal.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "cli/recording_list.h"

enum {
    DEVICE = WISP_FIRST_LONG_OPTION,
    DEVICE_FROM,
    SKIP_UNREADABLE
};

static const char *const namings[] = {
    [WISP_NAME_BY_HOST] = "host", [WISP_NAME_BY_FILE] = "file", [WISP_NAME_BY_FOLDER] = "folder", NULL};

static const struct wisp_option options[] = {
    {'o', "output", "FILE", "the recording to write; - is standard output"},
    {DEVICE_FROM, "device-from", "WHAT", "name devices by host (default), file or folder"},
    {DEVICE, "device", "NAME", "the device of the inputs that follow"},
    {SKIP_UNREADABLE, "skip-unreadable", NULL, "leave out inputs that are no recordings"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "merge",
    .usage = "-o FILE [OPTIONS] INPUT...",
    .description = "Makes one recording of many, from any devices and builds. An input may be a\n"
                   "folder of recordings. Each sample keeps its device, for --device and --by.",
    .examples = "  wisprof merge -o fleet.wisp recordings/\n"
                "  wisprof merge -o fleet.wisp --device-from folder */profile.wisp\n"
                "  wisprof report fleet.wisp --by device\n",
    .tables = {options, wisp_symbol_options},
};

struct command {
    struct wisp_input input;
    struct wisp_merge merge;
    unsigned naming;
    const char *device;
    bool is_device_unused;
    WISP_VECTOR(struct wisp_merge_input) operands;
    struct wisp_recording_list paths;
};

static bool check_device_was_used(const struct command *command, struct wisp_error *error)
{
    return !command->is_device_unused ||
           wisp_fail(error, "no input follows --device %s; put it before that device's files", command->device);
}

static bool take_device(struct command *command, const char *name, struct wisp_error *error)
{
    if (!*name || strlen(name) > NAME_MAX)
        return wisp_fail(error, "--device needs a name of 1 to %d bytes", NAME_MAX);
    if (!check_device_was_used(command, error))
        return false;
    command->device = name;
    command->is_device_unused = true;
    return true;
}

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct command *command = context;
    switch (argument->id) {
    case 'o':
        command->merge.output_path = argument->value;
        return true;
    case DEVICE:
        return take_device(command, argument->value, error);
    case DEVICE_FROM:
        return wisp_parse_choice(argument, namings, &command->naming, error);
    case SKIP_UNREADABLE:
        command->merge.skips_unreadable = true;
        return true;
    case WISP_OPERAND:
        command->is_device_unused = false;
        return WISP_PUSH(&command->operands, (struct wisp_merge_input){argument->value, command->device}) ||
               wisp_fail_memory(error);
    default:
        return wisp_input_take(&command->input, argument, error);
    }
}

static bool check_call(const struct command *command, struct wisp_error *error)
{
    const char *path = command->merge.output_path;
    if (!path || command->operands.count == 0)
        return wisp_fail(error, "merge needs an output and inputs; try: wisprof merge -o fleet.wisp a.wisp b.wisp");
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return wisp_fail(error, "a recording is not for a terminal; redirect it, or name a file with -o");
    return check_device_was_used(command, error);
}

static bool list_inputs(struct command *command, struct wisp_error *error)
{
    WISP_FOR_EACH (operand, &command->operands) {
        if (!wisp_list_recordings(&command->paths, operand->path, error))
            return false;
        for (size_t i = command->merge.inputs.count; i < command->paths.count; i++)
            if (!WISP_PUSH(&command->merge.inputs, (struct wisp_merge_input){command->paths.items[i], operand->device}))
                return wisp_fail_memory(error);
    }
    return true;
}

static void print_events(const struct wisp_merge *merge)
{
    fputs("wisprof: the samples are of several events, which a report shows one at a time (-e):", stderr);
    WISP_FOR_EACH (event, &merge->events) {
        fputs(event == merge->events.items ? " " : "; ", stderr);
        wisp_text_print(stderr, event->name);
        fprintf(stderr, " %s", wisp_format_count(event->samples).text);
    }
    fputc('\n', stderr);
}

static void print_summary(const struct command *command)
{
    const struct wisp_merge *merge = &command->merge;
    size_t inputs = merge->inputs.count - merge->skipped;
    size_t devices = merge->devices.entries.count;
    wisp_findings_print(stderr, &merge->findings);
    fprintf(stderr, "wisprof: wrote %s samples of %zu recording%s from %zu device%s to ",
            wisp_format_count(merge->tally.samples).text, inputs, inputs == 1 ? "" : "s", devices,
            devices == 1 ? "" : "s");
    wisp_text_print(stderr, strcmp(merge->output_path, "-") == 0 ? "standard output" : merge->output_path);
    fprintf(stderr, " (%s)", wisp_format_size(merge->tally.bytes).text);
    if (merge->skipped > 0)
        fprintf(stderr, "; %zu skipped", merge->skipped);
    fputc('\n', stderr);
    if (merge->events.count > 1)
        print_events(merge);
    if (devices > 0 && devices < inputs && merge->naming == WISP_NAME_BY_HOST && !command->device)
        fputs("wisprof: if devices share a host name, tell them apart with --device-from file or folder\n", stderr);
}

static int run(struct command *command, char *const *arguments)
{
    struct wisp_error error;
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, command);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;
    if (!check_call(command, &error))
        return wisp_complain(&error, WISP_EXIT_WRONG_CALL);
    command->merge.naming = command->naming;
    command->merge.symbol_paths = &command->input.symbol_paths;

    signal(SIGXFSZ, SIG_IGN); /* a limit on the file's size is then a failed write like any other */
    if (!list_inputs(command, &error) || !wisp_merge(&command->merge, &error))
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    print_summary(command);
    return EXIT_SUCCESS;
}

int wisp_merge_command(char *const *arguments)
{
    struct command command = {0};
    int status = run(&command, arguments);
    wisp_merge_free(&command.merge);
    WISP_FREE_VECTOR(&command.operands);
    wisp_recording_list_free(&command.paths);
    return status;
}
