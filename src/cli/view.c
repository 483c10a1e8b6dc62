/* `view`: writes the web page of a recording, and opens it. */
#include <limits.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/result_file.h"
#include "cli/view_browser.h"
#include "view/html.h"

enum {
    NO_SOURCE = WISP_FIRST_LONG_OPTION
};

static const struct wisp_option options[] = {
    {'o', "output", "OUT", "write the page here (default: FILE's name and .html)"},
    {NO_SOURCE, "no-source", NULL, "put no source text into the page"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "view",
    .usage = "[FILE] [OPTIONS]",
    .description = "Writes a recording (default: " WISP_DEFAULT_RECORDING ") as one web page, with a flame graph,\n"
                   "a timeline and the hot source lines, and opens it with $BROWSER or xdg-open.",
    .examples = "  wisprof view\n"
                "  wisprof view board.wisp --sysroot staging --source-dir src\n",
    .tables = {options, wisp_input_options, wisp_symbol_options, wisp_source_options},
};

struct view {
    struct wisp_input input;
    const char *output_path;
    bool omits_source;
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct view *view = context;
    if (argument->id == NO_SOURCE)
        view->omits_source = true;
    else if (argument->id != 'o')
        return wisp_input_take(&view->input, argument, error);
    else if (strcmp(argument->value, "-") == 0)
        return wisp_fail(error, "a browser needs a file; for standard output, use: wisprof export --format html");
    else
        view->output_path = argument->value;
    return true;
}

static const char *recording_of(const struct view *view)
{
    return view->input.path ? view->input.path : WISP_DEFAULT_RECORDING;
}

static bool write_page(const struct view *view, const char *path, struct wisp_error *error)
{
    FILE *out = wisp_result_check(path, recording_of(view), error) ? wisp_result_open(path, error) : NULL;
    const struct wisp_source_paths *sources = view->omits_source ? NULL : &view->input.source_paths;
    return out && wisp_result_close(out, path, wisp_write_html(out, &view->input.selection, sources), error);
}

/* Having no browser is no failure: the page is there. */
static bool show(const struct view *view, struct wisp_error *error)
{
    /* In the current folder, since browsers in a sandbox cannot read /tmp. */
    char usual_path[PATH_MAX];
    const char *name = wisp_base_name(recording_of(view));
    snprintf(usual_path, sizeof(usual_path), "%s.html",
             *name && strcmp(name, "-") != 0 ? name : WISP_DEFAULT_RECORDING);
    const char *path = view->output_path ? view->output_path : usual_path;
    if (!write_page(view, path, error))
        return false;
    fputs("wisprof: wrote ", stderr);
    wisp_text_print(stderr, path);
    fputc('\n', stderr);
    if (!wisp_open_in_browser(path, error))
        wisp_finding_print(stderr, &error->finding);
    return true;
}

int wisp_view_command(char *const *arguments)
{
    struct view view = {.input.load = {.keeps_moments = true, .keeps_waits = true}};
    struct wisp_error error;
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &view);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;
    bool succeeded =
        wisp_input_load(&view.input, &error) && (view.input.selection.total.samples == 0 || show(&view, &error));
    return wisp_input_conclude(&view.input, stdout, succeeded ? NULL : &error);
}
