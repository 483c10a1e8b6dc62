#include <sys/ioctl.h>

#include "cli/commands.h"
#include "cli/input.h"
#include "profile/lineless.h"
#include "view/files.h"
#include "view/json_report.h"
#include "view/text_waits.h"

#define LEAST_PERCENT_IN_TREE 0.5

enum {
    DEFAULT_WIDTH = 80,
    NARROWEST_WIDTH = 70,
    DEFAULT_ROWS = 15,
    DEFAULT_WAITS = 5,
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
    WAITS,
    MARKERS,
    FILES,
    JSON,
    LIMIT,
    ALL
};

static const struct wisp_option options[] = {
    {BY, "by", "WHAT", "function, line, image, thread, process, cpu, device"},
    {TREE, "tree", NULL, "the call tree, from the roots to the leaves"},
    {CALLERS, "callers", "FUNCTION", "who calls it; a part of its name is enough"},
    {WAITS, "waits", NULL, "the longest waits, and who ended them"},
    {MARKERS, "markers", NULL, "the markers, with their times"},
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
                "  wisprof report --waits --thread audio --clock kernel\n"
                "  wisprof report --callers memcpy --time 2..5\n",
    .tables = {options, wisp_input_options, wisp_symbol_options},
};

struct report {
    struct wisp_input input;
    unsigned grouping;
    const char *callers_of;
    bool wants_tree, wants_waits, wants_markers, wants_files, wants_json, wants_all;
    bool lacks_view; /* there are samples, but nothing of what was asked for */
    uint64_t limit;

    struct wisp_rows rows;
    struct wisp_tree tree;
    struct wisp_waits_list waits;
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
    case WAITS:
        report->wants_waits = report->input.load.keeps_waits = true;
        return true;
    case MARKERS:
        report->wants_markers = true;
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
    bool has_other_view = is_tree || report->wants_files || report->grouping != WISP_BY_FUNCTION;
    if (!report->wants_json && report->wants_waits + report->wants_markers + has_other_view > 1)
        return wisp_fail(error, "--%s is a view of its own", report->wants_waits ? "waits" : "markers");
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
    input->filters.prefers_wall = report->wants_waits;
    input->load.unites_builds = !report->wants_files;
    if (report->wants_files)
        report->grouping = WISP_BY_IMAGE;
    input->load.unites_tasks = true;
    input->load.sums_tasks = report->grouping >= WISP_BY_THREAD;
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

static bool list_waits(struct report *report, struct wisp_error *error)
{
    const struct wisp_selection *selection = &report->input.selection;
    if (!wisp_list_waits(selection, &report->waits))
        return wisp_fail_memory(error);
    if (report->waits.count > 0)
        return true;
    struct wisp_finding finding;
    bool is_wall = wisp_event_is_wall(&selection->profile->events.items[selection->event]);
    bool has_waiting = selection->weight_in[WISP_STATE_RUNNING] < selection->total.weight;
    wisp_finding_init(&finding, WISP_NO_MATCH,
                      !is_wall      ? "these samples do not say when threads waited"
                      : has_waiting ? "no selected thread waited for as long as one sampling period"
                                    : "the selected samples are all of running threads");
    wisp_finding_set_consequence(&finding, "there are no waits to list");
    wisp_finding_set_fix(&finding, !is_wall      ? "record with --wall"
                                   : has_waiting ? "to list briefer waits, record with a higher -F"
                                                 : "drop any filter that leaves out waits, such as --state or --image");
    wisp_findings_add(&report->input.selection.findings, &finding);
    report->lacks_view = true;
    return true;
}

static void check_markers(struct report *report)
{
    struct wisp_finding finding;
    report->lacks_view = report->input.profile.markers.count == 0;
    wisp_finding_init(&finding, WISP_NO_MATCH, "this recording has no markers");
    wisp_finding_set_consequence(&finding, "there is nothing to list");
    wisp_finding_set_fix(&finding, "record with --markers FIFO, and write lines to that");
    if (report->lacks_view)
        wisp_findings_add(&report->input.selection.findings, &finding);
}

static bool prepare(struct report *report, struct wisp_error *error)
{
    const struct wisp_selection *selection = &report->input.selection;
    if (report->wants_markers)
        check_markers(report);
    if (selection->total.samples == 0)
        return true;
    if (report->wants_waits && !list_waits(report, error))
        return false;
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
    if (report->wants_waits)
        return DEFAULT_WAITS;
    if (!terminal_lines)
        return DEFAULT_ROWS;
    size_t taken = LINES_AROUND_ROWS + LINES_PER_FINDING * report->input.selection.findings.count;
    return terminal_lines < taken + FEWEST_ROWS ? FEWEST_ROWS : WISP_MIN(terminal_lines - taken, MOST_ROWS);
}

static bool print_rows(const struct report *report, const struct wisp_page *page, size_t limit)
{
    wisp_print_rows(page, &report->input.selection, report->grouping, &report->rows, limit);
    return report->grouping != WISP_BY_FUNCTION || wisp_print_wait_sites(page, &report->input.selection);
}

static bool print_json(const struct report *report, const struct wisp_error *error)
{
    struct wisp_json_parts parts = {
        .grouping = report->grouping,
        .rows = &report->rows,
        .tree_key = report->callers_of ? "callers" : "tree",
        .tree = !error && report->tree.count ? &report->tree : NULL,
        .waits = report->wants_waits ? &report->waits : NULL,
    };
    return wisp_write_json_report(stdout, &report->input.selection, &parts, error);
}

static bool print_text(struct report *report)
{
    struct winsize terminal = {0};
    bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0;
    struct wisp_page page = {
        .out = stdout,
        .width = terminal.ws_col ? WISP_MAX(terminal.ws_col, NARROWEST_WIDTH) : DEFAULT_WIDTH,
        .clips_names = is_terminal && !report->wants_all,
    };
    const struct wisp_selection *selection = &report->input.selection;
    size_t limit = row_limit(report, terminal.ws_row);
    if (report->wants_waits)
        return wisp_print_waits(&page, selection, &report->waits, limit, report->input.clock, report->wants_all);
    if (report->wants_files && wisp_lines_are_supported())
        wisp_print_files(stdout, selection, &report->rows);
    else if (report->tree.count > 0)
        wisp_print_tree(&page, selection, &report->tree, report->callers_of != NULL,
                        report->wants_all ? 0 : LEAST_PERCENT_IN_TREE);
    else
        return print_rows(report, &page, limit);
    return true;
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
        succeeded = print_json(&report, succeeded ? NULL : &error) ? succeeded : wisp_fail_memory(&error);
    else if (succeeded && report.wants_markers)
        wisp_print_markers(stdout, &report.input.profile, report.input.clock);
    else if (succeeded && report.input.selection.total.samples > 0 && !report.lacks_view)
        succeeded = print_text(&report) || wisp_fail_memory(&error);
    WISP_FREE_VECTOR(&report.rows);
    WISP_FREE_VECTOR(&report.tree);
    WISP_FREE_VECTOR(&report.waits);
    int status = wisp_input_conclude(&report.input, stdout, succeeded ? NULL : &error);
    return report.lacks_view ? WISP_EXIT_FAILURE : status;
}
