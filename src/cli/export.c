#include <strings.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/result_file.h"
#include "view/exports.h"
#include "view/folded.h"
#include "view/html.h"
#include "view/svg.h"

enum {
    FORMAT = WISP_FIRST_LONG_OPTION,
    NO_SOURCE
};

static const char *const format_names[WISP_EXPORT_FORMAT_COUNT + 1] = {
    [WISP_EXPORT_FOLDED] = "folded",
    [WISP_EXPORT_HTML] = "html",
    [WISP_EXPORT_SVG] = "svg",
    [WISP_EXPORT_PPROF] = "pprof",
    [WISP_EXPORT_SPEEDSCOPE] = "speedscope",
    [WISP_EXPORT_CALLGRIND] = "callgrind",
    [WISP_EXPORT_PERF_SCRIPT] = "perf-script",
    [WISP_EXPORT_GMON] = "gmon",
};

/* Besides a format's own name. */
static const struct {
    char text[15];
    uint8_t format;
} extensions[] = {
    {"collapsed", WISP_EXPORT_FOLDED},
    {"htm", WISP_EXPORT_HTML},
    {"pb.gz", WISP_EXPORT_PPROF},
    {"pprof.gz", WISP_EXPORT_PPROF},
    {"pb", WISP_EXPORT_PPROF},
    {"json", WISP_EXPORT_SPEEDSCOPE},
    {"perf", WISP_EXPORT_PERF_SCRIPT},
    {"perf.txt", WISP_EXPORT_PERF_SCRIPT},
    {"linux-perf.txt", WISP_EXPORT_PERF_SCRIPT},
};

static const struct wisp_option options[] = {
    {FORMAT, "format", "NAME", "one of the above (default: by the name of OUT)"},
    {'o', "output", "OUT", "write to this file (default: standard output)"},
    {NO_SOURCE, "no-source", NULL, "put no source text into a web page"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "export",
    .usage = "[--format NAME] [-o OUT] [FILE] [OPTIONS]",
    .description = "Writes a recording (default: " WISP_DEFAULT_RECORDING ") for another tool, as:\n"
                   "html (a web page), svg (a flame graph), folded, pprof (.pb.gz),\n"
                   "speedscope (.json), callgrind, gmon, or perf-script (.perf; Firefox Profiler).",
    .examples = "  wisprof export -o profile.html\n"
                "  wisprof export -o profile.pb.gz --thread worker\n"
                "  wisprof export --format folded -o stacks.txt\n",
    .tables = {options, wisp_input_options, wisp_symbol_options, wisp_source_options},
};

struct command {
    struct wisp_input input;
    bool has_format, omits_source;
    unsigned format;
    const char *output_path;
    FILE *out; /* once it is open */
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct command *export = context;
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

static bool has_extension(const char *name, const char *extension)
{
    for (const char *dot = strchr(name, '.'); dot; dot = strchr(dot + 1, '.'))
        if (strcasecmp(dot + 1, extension) == 0)
            return true;
    return false;
}

static bool infer_format(struct command *export, struct wisp_error *error)
{
    if (!export->output_path)
        return wisp_fail(error, "export needs a format; try: wisprof export --format folded");
    const char *name = wisp_base_name(export->output_path);
    for (export->format = 0; format_names[export->format]; export->format++)
        if (has_extension(name, format_names[export->format]))
            return true;
    for (size_t i = 0; i < WISP_COUNT_OF(extensions); i++) {
        export->format = extensions[i].format;
        if (has_extension(name, extensions[i].text))
            return true;
    }
    bool is_gmon = wisp_starts_with(name, "gmon.");
    export->format = is_gmon ? WISP_EXPORT_GMON : WISP_EXPORT_CALLGRIND;
    return is_gmon || wisp_starts_with(name, "callgrind.") ||
           wisp_fail(error, "the name %s tells no format; add --format NAME, as in: wisprof export --help", name);
}

static bool prepare(struct command *export, struct wisp_error *error)
{
    struct wisp_load_options *load = &export->input.load;
    load->keeps_moments = load->keeps_waits = export->format == WISP_EXPORT_HTML;
    bool has_only_names = export->format == WISP_EXPORT_FOLDED || export->format == WISP_EXPORT_SVG;
    load->no_debug_info = load->no_inline && has_only_names;
    load->unites_tasks = has_only_names;
    switch (export->format) {
    case WISP_EXPORT_FOLDED:
        return true;
    case WISP_EXPORT_HTML:
        return wisp_require_pages("export --format html -o profile.html FILE", error);
    case WISP_EXPORT_SVG:
        return wisp_require_pages("export --format svg -o profile.svg FILE", error);
    default:
        return wisp_prepare_export(export->format, format_names[export->format], export->output_path, load, error);
    }
}

static FILE *open_output(void *context, struct wisp_error *error)
{
    struct command *export = context;
    export->out = wisp_result_open(export->output_path, error);
    return export->out;
}

static bool write_own_format(FILE *out, const struct command *export)
{
    const struct wisp_input *input = &export->input;
    switch (export->format) {
    case WISP_EXPORT_HTML:
        return wisp_write_html(out, &input->selection, export->omits_source ? NULL : &input->source_paths);
    case WISP_EXPORT_SVG:
        return wisp_write_svg(out, &input->selection);
    default:
        return wisp_write_folded(out, &input->selection);
    }
}

static bool write_export(struct command *export, struct wisp_error *error)
{
    const char *path = export->output_path;
    if (!wisp_result_check(path, export->input.path ? export->input.path : WISP_DEFAULT_RECORDING, error))
        return false;
    if (export->format < WISP_EXPORT_PPROF)
        return open_output(export, error) &&
               wisp_result_close(export->out, path, write_own_format(export->out, export), error);
    struct wisp_export foreign = {export->format, &export->input.selection, stderr, open_output, export};
    bool is_written = wisp_write_export(&foreign, error);
    return export->out && wisp_result_close(export->out, path, true, error) && is_written;
}

int wisp_export_command(char *const *arguments)
{
    struct command export = {0};
    struct wisp_error error;
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &export);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;
    if (!export.has_format && !infer_format(&export, &error))
        return wisp_complain(&error, WISP_EXIT_WRONG_CALL);
    if (!prepare(&export, &error))
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    bool succeeded = wisp_input_load(&export.input, &error) &&
                     (export.input.selection.total.samples == 0 || write_export(&export, &error));
    return wisp_input_conclude(&export.input, stdout, succeeded ? NULL : &error);
}
