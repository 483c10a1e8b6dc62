#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "view/folded.h"

enum {
    FORMAT = WISP_FIRST_LONG_OPTION
};

static const char *const format_names[] = {"folded", NULL};
static bool (*const format_writers[])(FILE *out, const struct wisp_selection *selection) = {wisp_write_folded};

static const struct wisp_option options[] = {
    {FORMAT, "format", "NAME", "folded: one line for each stack, for flame graphs"},
    {'o', "output", "OUT", "write to this file (default: standard output)"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "export",
    .usage = "--format NAME [-o OUT] [FILE] [OPTIONS]",
    .description = "Writes a recording (default: " WISP_DEFAULT_RECORDING ") for another tool.",
    .examples = "  wisprof export --format folded -o stacks.txt\n",
    .tables = {options, wisp_input_options, wisp_symbol_options},
};

struct export
{
    struct wisp_input input;
    bool has_format;
    unsigned format;
    const char *output_path;
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct export *export = context;
    if (argument->id == FORMAT) {
        export->has_format = true;
        return wisp_parse_choice(argument, format_names, &export->format, error);
    }
    if (argument->id != 'o')
        return wisp_input_take(&export->input, argument, error);
    export->output_path = strcmp(argument->value, "-") == 0 ? NULL : argument->value;
    return true;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool write_export(const struct export *export, struct wisp_error *error)
{
    const char *path = export->output_path;
    if (path && is_same_file(path, export->input.path ? export->input.path : WISP_DEFAULT_RECORDING))
        return wisp_fail(error, "%s is the recording itself; give -o another name", path);
    FILE *out = path ? fopen(path, "we") : stdout;
    if (!out)
        return wisp_fail_errno(error, "cannot create %s", path);
    bool had_memory = format_writers[export->format](out, &export->input.selection);
    bool write_failed = ferror(out);
    if (path && (fclose(out) != 0 || write_failed))
        return wisp_fail_errno(error, "cannot write %s", path);
    return had_memory || wisp_fail_memory(error);
}

int wisp_export_command(char *const *arguments)
{
    struct export export = {0};
    struct wisp_error error;
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &export);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;
    if (!export.has_format) {
        wisp_fail(&error, "export needs a format; try: wisprof export --format folded");
        return wisp_complain(&error, WISP_EXIT_WRONG_CALL);
    }
    bool succeeded = wisp_input_load(&export.input, &error) &&
                     (export.input.selection.total.samples == 0 || write_export(&export, &error));
    return wisp_input_conclude(&export.input, stdout, succeeded ? NULL : &error);
}
