#include <sys/ioctl.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "profile/lineless.h"
#include "view/files.h"
#include "view/json_report.h"
#include "view/text_report.h"

#define LEAST_PERCENT_IN_TREE 0.5

enum {
    DEFAULT_WIDTH = 80,
    NARROWEST_WIDTH = 70,
    DEFAULT_ROWS = 15,
    FEWEST_ROWS = 8,
    MOST_ROWS = 40
};
/* The heading, the last line and the prompt; and a finding, whose cause may wrap. */
enum {
    LINES_AROUND_ROWS = 8,
    LINES_PER_FINDING = 4
};

enum {
    BY = WISP_FIRST_LONG_OPTION,
    TREE,
    CALLERS,
    FILES,
    JSON,
    LIMIT,
    ALL
};

static const struct wisp_option options[] = {
    {BY, "by", "WHAT", "function (default), line, image, thread, process, cpu, device"},
    {TREE, "tree", NULL, "the call tree, from the roots to the leaves"},
    {CALLERS, "callers", "FUNCTION", "who calls it; a part of its name is enough"},
    {FILES, "files", NULL, "the files used for each image, and those refused"},
    {JSON, "json", NULL, "one JSON object, with all rows"},
    {LIMIT, "limit", "ROWS", "show this many rows"},
    {ALL, "all", NULL, "show all rows and branches, and whole names"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "report",
    .usage = "[FILE] [OPTIONS]",
    .description = "Shows where the time went in a recording (default: " WISP_DEFAULT_RECORDING ").\n"
                   "\"self\" is the time in a function itself; \"total\" adds all that it calls.",
    .examples = "  wisprof report\n"
                "  wisprof report --by line --sysroot build\n"
                "  wisprof report --tree --thread worker\n"
                "  wisprof report --callers memcpy --time 2..5\n",
    .tables = {options, wisp_input_options, wisp_symbol_options},
};

struct report {
    struct wisp_input input;
    unsigned grouping;
    const char *callers_of;
    bool wants_tree, wants_files, wants_json, wants_all;
    uint64_t limit;

    struct wisp_rows rows;
    struct wisp_tree tree;
};

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct report *report = context;
    switch (argument->id) {
    case BY:
        return wisp_parse_choice(argument, wisp_grouping_names, &report->grouping, error);
    case TREE:
        report->wants_tree = true;
        return true;
    case CALLERS:
        report->callers_of = argument->value;
        return true;
    case FILES:
        report->wants_files = true;
        return true;
    case JSON:
        report->wants_json = true;
        return true;
    case LIMIT:
        return wisp_parse_whole_number(argument, 1, UINT32_MAX, &report->limit, error);
    case ALL:
        report->wants_all = true;
        return true;
    default:
        return wisp_input_take(&report->input, argument, error);
    }
}

static bool check_views(const struct report *report, struct wisp_error *error)
{
    if (report->wants_tree && report->callers_of)
        return wisp_fail(error, "--tree and --callers are two different views; choose one");
    bool is_tree = report->wants_tree || report->callers_of;
    if (report->wants_files && (is_tree || report->grouping > WISP_BY_IMAGE))
        return wisp_fail(error, "--files is a view of its own, and always by image");
    if (is_tree && report->grouping == WISP_BY_LINE)
        return wisp_fail(error, "a tree is always by function; for one function's lines: wisprof annotate FUNCTION");
    if (is_tree && report->grouping != WISP_BY_FUNCTION)
        return wisp_fail(error, "a tree is always by function; to narrow it, use a filter such as --%s",
                         wisp_grouping_names[report->grouping]);
    return true;
}

static bool load(struct report *report, struct wisp_error *error)
{
    struct wisp_input *input = &report->input;
    bool by_line = report->grouping == WISP_BY_LINE;
    bool needs_files = by_line || report->wants_files;
    input->load.unites_builds = !report->wants_files;
    if (report->wants_files)
        report->grouping = WISP_BY_IMAGE;
    if (report->grouping == WISP_BY_FUNCTION)
        input->load.no_debug_info = input->load.no_inline;
    else
        input->load.no_debug_info = !needs_files && !(report->grouping == WISP_BY_IMAGE && report->wants_json);
    if (!wisp_input_load(input, error))
        return false;
    if (!wisp_lines_are_supported())
        return !needs_files || wisp_require_lines(by_line ? "report --by line" : "report --files", error);
    return !by_line || wisp_judge_lines(&input->selection) || wisp_fail_memory(error);
}

static bool prepare(struct report *report, struct wisp_error *error)
{
    const struct wisp_selection *selection = &report->input.selection;
    if (selection->total.samples == 0)
        return true;
    bool is_tree = report->wants_tree || report->callers_of;
    if ((report->wants_json || !is_tree) && !wisp_make_rows(selection, report->grouping, &report->rows))
        return wisp_fail_memory(error);
    if (report->wants_tree)
        return wisp_make_call_tree(selection, false, &report->tree) || wisp_fail_memory(error);
    if (!report->callers_of)
        return true;
    const char *name = wisp_find_function(selection, report->callers_of, error);
    return name && (wisp_make_caller_tree(selection, name, &report->tree) || wisp_fail_memory(error));
}

static size_t row_limit(const struct report *report, size_t terminal_lines)
{
    if (report->limit)
        return (size_t)report->limit;
    if (report->wants_all)
        return SIZE_MAX;
    if (!terminal_lines)
        return DEFAULT_ROWS;
    size_t taken = LINES_AROUND_ROWS + LINES_PER_FINDING * report->input.selection.findings.count;
    return terminal_lines < taken + FEWEST_ROWS ? FEWEST_ROWS : WISP_MIN(terminal_lines - taken, MOST_ROWS);
}

static void print_text(struct report *report)
{
    struct winsize terminal = {0};
    bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0;
    struct wisp_page page = {
        .out = stdout,
        .width = terminal.ws_col ? WISP_MAX(terminal.ws_col, NARROWEST_WIDTH) : DEFAULT_WIDTH,
        .clips_names = is_terminal && !report->wants_all,
    };
    const struct wisp_selection *selection = &report->input.selection;
    if (report->wants_files && wisp_lines_are_supported())
        wisp_print_files(stdout, selection, &report->rows);
    else if (report->tree.count > 0)
        wisp_print_tree(&page, selection, &report->tree, report->callers_of != NULL,
                        report->wants_all ? 0 : LEAST_PERCENT_IN_TREE);
    else
        wisp_print_rows(&page, selection, report->grouping, &report->rows, row_limit(report, terminal.ws_row));
}

int wisp_report_command(char *const *arguments)
{
    struct report report = {0};
    struct wisp_error error;
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &report);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;
    if (!check_views(&report, &error))
        return wisp_complain(&error, WISP_EXIT_WRONG_CALL);

    bool succeeded = load(&report, &error) && prepare(&report, &error);
    if (report.wants_json)
        wisp_write_json_report(stdout, &report.input.selection, report.grouping, &report.rows,
                               report.callers_of ? "callers" : "tree",
                               succeeded && report.tree.count ? &report.tree : NULL, succeeded ? NULL : &error);
    else if (succeeded && report.input.selection.total.samples > 0)
        print_text(&report);
    WISP_FREE_VECTOR(&report.rows);
    WISP_FREE_VECTOR(&report.tree);
    return wisp_input_conclude(&report.input, stdout, succeeded ? NULL : &error);
}
