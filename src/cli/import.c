#include "pipeline/import.h"

#include <signal.h>

#include "cli/commands.h"
#include "cli/input.h"

static const struct wisp_option options[] = {
    {'o', "output", "FILE", "the recording to write; - is standard output"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "import",
    .usage = "INPUT -o FILE [OPTIONS]",
    .description = "Copies a recording, or converts perf.data or folded stacks, and stores all the\n"
                   "names that are found.\n"
                   "The copy then reads the same anywhere, without the files that gave them.",
    .examples = "  wisprof import board.wisp --sysroot build/staging -o named.wisp\n",
    .tables = {options, wisp_symbol_options},
};

struct command {
    struct wisp_input input;
    struct wisp_import import;
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct command *command = context;
    if (argument->id != 'o')
        return wisp_input_take(&command->input, argument, error);
    command->import.output_path = argument->value;
    return true;
}

static bool check_call(const struct wisp_import *import, struct wisp_error *error)
{
    if (!import->input_path || !import->output_path)
        return wisp_fail(error, "import needs an input and an output; try: wisprof import board.wisp -o named.wisp");
    if (strcmp(import->output_path, "-") == 0 && isatty(STDOUT_FILENO))
        return wisp_fail(error, "a recording is not for a terminal; redirect it, or name a file with -o");
    return true;
}

/* Before the build tree goes, its owner should know what still has no name. */
static void add_missing_names(struct command *command)
{
    struct wisp_input *result = &command->input;
    struct wisp_error ignored;
    result->load.to = UINT64_MAX;
    if (wisp_load_file(&result->profile, command->import.output_path, &result->load, NULL, &ignored) &&
        wisp_select(&result->selection, &result->profile, &result->filters, &ignored))
        for (size_t i = 0; i < result->selection.findings.count; i++)
            if (wisp_finding_is(&result->selection.findings.items[i], WISP_NO_SYMBOLS))
                wisp_findings_add(&command->import.findings, &result->selection.findings.items[i]);
    wisp_selection_free(&result->selection);
    wisp_profile_free(&result->profile);
}

static void print_summary(const struct wisp_import *import)
{
    const struct wisp_import_tally *tally = &import->tally;
    wisp_findings_print(stderr, &import->findings);
    fprintf(stderr, "wisprof: wrote %s samples to ", wisp_format_count(tally->samples).text);
    wisp_text_print(stderr, strcmp(import->output_path, "-") == 0 ? "standard output" : import->output_path);
    fprintf(stderr, " (%s), with new names for %s frames", wisp_format_size(tally->bytes).text,
            wisp_format_count(tally->frames_named).text);
    if (tally->stacks_improved)
        fprintf(stderr, " and better stacks for %s samples", wisp_format_count(tally->stacks_improved).text);
    fputc('\n', stderr);
}

int wisp_import_command(char *const *arguments)
{
    struct command command = {0};
    struct wisp_error error;
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &command);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;
    command.import.input_path = command.input.path;
    command.import.symbol_paths = &command.input.symbol_paths;
    if (!check_call(&command.import, &error))
        return wisp_complain(&error, WISP_EXIT_WRONG_CALL);

    signal(SIGXFSZ, SIG_IGN); /* a limit on the file's size is then a failed write like any other */
    if (!wisp_import(&command.import, &error))
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    if (command.import.made_file && !command.import.has_judged_names)
        add_missing_names(&command);
    print_summary(&command.import);
    return EXIT_SUCCESS;
}
