#include "cli/commands.h"
#include "cli/input.h"
#include "cli/result_file.h"
#include "view/folded.h"
#include "view/html.h"
#include "view/svg.h"

enum {
    FORMAT = WISP_FIRST_LONG_OPTION,
    NO_SOURCE
};

enum format {
    FOLDED,
    HTML,
    SVG,
    FORMAT_COUNT
};

static const char *const format_names[FORMAT_COUNT + 1] = {[FOLDED] = "folded", [HTML] = "html", [SVG] = "svg"};

static const struct wisp_option options[] = {
    {FORMAT, "format", "NAME", "html (a web page), svg (a flame graph) or folded"},
    {'o', "output", "OUT", "write to this file (default: standard output)"},
    {NO_SOURCE, "no-source", NULL, "put no source text into a web page"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "export",
    .usage = "--format NAME [-o OUT] [FILE] [OPTIONS]",
    .description = "Writes a recording (default: " WISP_DEFAULT_RECORDING ") for another tool.",
    .examples = "  wisprof export --format html -o profile.html\n"
                "  wisprof export --format folded -o stacks.txt\n",
    .tables = {options, wisp_input_options, wisp_symbol_options, wisp_source_options},
};

struct export
{
    struct wisp_input input;
    bool has_format, omits_source;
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
    if (argument->id == NO_SOURCE) {
        export->omits_source = true;
        return true;
    }
    if (argument->id != 'o')
        return wisp_input_take(&export->input, argument, error);
    export->output_path = strcmp(argument->value, "-") == 0 ? NULL : argument->value;
    return true;
}

static bool write_format(FILE *out, const struct export *export)
{
    const struct wisp_input *input = &export->input;
    switch (export->format) {
    case HTML:
        return wisp_write_html(out, &input->selection, export->omits_source ? NULL : &input->source_paths);
    case SVG:
        return wisp_write_svg(out, &input->selection);
    default:
        return wisp_write_folded(out, &input->selection);
    }
}

static bool write_export(const struct export *export, struct wisp_error *error)
{
    const char *path = export->output_path;
    if (!wisp_result_check(path, export->input.path ? export->input.path : WISP_DEFAULT_RECORDING, error))
        return false;
    FILE *out = wisp_result_open(path, error);
    return out && wisp_result_close(out, path, write_format(out, export), error);
}

static bool check_build(const struct export *export, struct wisp_error *error)
{
    if (export->format == HTML)
        return wisp_require_pages("export --format html -o profile.html FILE", error);
    return export->format != SVG || wisp_require_pages("export --format svg -o profile.svg FILE", error);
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
    if (!check_build(&export, &error))
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    export.input.load.keeps_moments = export.format == HTML;
    bool succeeded = wisp_input_load(&export.input, &error) &&
                     (export.input.selection.total.samples == 0 || write_export(&export, &error));
    return wisp_input_conclude(&export.input, stdout, succeeded ? NULL : &error);
}
