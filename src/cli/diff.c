/* `diff`: compares two recordings or folders of them, and is the gate for CI. */
#include "view/diff.h"

#include <math.h>
#include <sys/ioctl.h>

#include "cli/commands.h"
#include "cli/diff_runs.h"
#include "cli/result_file.h"
#include "view/html.h"

enum {
    EXIT_REGRESSION = 3,
    DEFAULT_WIDTH = 80,
    NARROWEST_WIDTH = 72,
    DEFAULT_ROWS = 12
};

enum {
    BY = WISP_FIRST_LONG_OPTION,
    TOTAL,
    FAIL_OVER,
    JUDGE,
    JSON,
    HTML,
    NO_SOURCE,
    LIMIT,
    ALL
};

static const struct wisp_option options[] = {
    {BY, "by", "WHAT", "function (default), line or image"},
    {TOTAL, "total", NULL, "count in each row all that it calls"},
    {FAIL_OVER, "fail-over", "PERCENT", "exit with 3 for a regression larger than this"},
    {JUDGE, "judge", "WHAT", "time, for runs of the same work; share; or auto"},
    {JSON, "json", NULL, "one JSON object, with all rows"},
    {HTML, "html", "FILE", "also write a page with a differential flame graph"},
    {NO_SOURCE, "no-source", NULL, "put no source text into that page"},
    {LIMIT, "limit", "ROWS", "show this many rows"},
    {ALL, "all", NULL, "show all rows, and whole names"},
    {0},
};

static const struct wisp_syntax syntax = {
    .command = "diff",
    .usage = "OLD NEW [OPTIONS]",
    .description = "Shows what changed between two recordings, and marks what is beyond noise.\n"
                   "Either may be a folder of repeated runs, whose spread is then the noise.\n"
                   "PERCENT is of the whole old run.",
    .examples = "  wisprof diff profile.wisp.old profile.wisp\n"
                "  wisprof diff runs/main runs/branch --fail-over 5\n",
    .tables = {options, wisp_input_options, wisp_symbol_options, wisp_source_options},
};

struct diff {
    struct wisp_input settings;
    bool wants_json, wants_all, has_gate;
    const char *page_path;
    bool omits_source;
    double gate_percent;
    uint64_t limit;

    struct wisp_loaded_runs loaded[WISP_SIDE_COUNT];
    struct wisp_findings findings;
    struct wisp_comparison comparison;
};

static bool take_percent(const struct wisp_argument *argument, double *percent, struct wisp_error *error)
{
    const char *text = argument->value;
    const char *end = NULL;
    *percent = wisp_parse_decimal(text, &end);
    bool is_plain = end > text && strspn(text, "0123456789.") == (size_t)(end - text) && isfinite(*percent);
    return (is_plain && (!*end || strcmp(end, "%") == 0)) ||
           wisp_fail(error, "--fail-over needs a percentage such as 5 or 2.5, not '%s'", text);
}

static bool take_operand(struct wisp_runs *sides, const char *path, struct wisp_error *error)
{
    if (sides[WISP_NEW].path)
        return wisp_fail(error, "'%s' is a third recording; put repeated runs in two folders, and name those", path);
    sides[sides[WISP_OLD].path ? WISP_NEW : WISP_OLD].path = path;
    return true;
}

static bool take(void *context, const struct wisp_argument *argument, struct wisp_error *error)
{
    struct diff *diff = context;
    unsigned choice = 0;
    bool is_valid = true;
    switch (argument->id) {
    case WISP_OPERAND:
        return take_operand(diff->comparison.sides, argument->value, error);
    case BY:
        is_valid = wisp_parse_choice(argument, wisp_compared_by_names, &choice, error);
        diff->comparison.by = choice;
        return is_valid;
    case JUDGE:
        is_valid = wisp_parse_choice(argument, wisp_basis_names, &choice, error);
        diff->comparison.basis = choice;
        return is_valid;
    case TOTAL:
        diff->comparison.is_inclusive = true;
        return true;
    case FAIL_OVER:
        diff->has_gate = true;
        return take_percent(argument, &diff->gate_percent, error);
    case JSON:
        diff->wants_json = true;
        return true;
    case HTML:
        diff->page_path = argument->value;
        return strcmp(diff->page_path, "-") != 0 || wisp_fail(error, "--html needs the name of a file");
    case NO_SOURCE:
        diff->omits_source = true;
        return true;
    case LIMIT:
        return wisp_parse_whole_number(argument, 1, UINT32_MAX, &diff->limit, error);
    case ALL:
        diff->wants_all = true;
        return true;
    default:
        return wisp_input_take(&diff->settings, argument, error);
    }
}

static bool compare(struct diff *diff, struct wisp_error *error)
{
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++) {
        struct wisp_runs *runs = &diff->comparison.sides[side];
        if (!wisp_load_runs(&diff->loaded[side], runs->path, &diff->settings, &diff->findings, error))
            return false;
        runs->items = diff->loaded[side].runs.items;
        runs->count = diff->loaded[side].runs.count;
    }
    return wisp_compare(&diff->comparison, error);
}

static void print_text(const struct diff *diff)
{
    struct winsize terminal = {0};
    bool is_terminal = ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0;
    struct wisp_page page = {
        .out = stdout,
        .width = terminal.ws_col ? WISP_MAX(terminal.ws_col, NARROWEST_WIDTH) : DEFAULT_WIDTH,
        .clips_names = is_terminal && !diff->wants_all,
    };
    size_t usual_limit = diff->wants_all ? SIZE_MAX : WISP_MAX(diff->comparison.marked_count, DEFAULT_ROWS);
    wisp_print_comparison(&page, &diff->comparison, diff->limit ? (size_t)diff->limit : usual_limit);
}

static bool write_page(const struct diff *diff, struct wisp_error *error)
{
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        WISP_FOR_EACH (run, &diff->loaded[side].runs)
            if (!wisp_result_check(diff->page_path, run->path, error))
                return false;
    FILE *out = wisp_result_open(diff->page_path, error);
    const struct wisp_source_paths *sources = diff->omits_source ? NULL : &diff->settings.source_paths;
    bool had_memory = out && wisp_write_html_comparison(out, &diff->comparison, &diff->findings, sources);
    return out && wisp_result_close(out, diff->page_path, had_memory, error);
}

static int apply_gate(const struct diff *diff)
{
    const struct wisp_comparison *comparison = &diff->comparison;
    const struct wisp_compared_row *row = NULL;
    double percent = 100 * wisp_worst_regression(comparison, &row);
    bool by_time = comparison->basis == WISP_BASIS_TIME;
    if (percent <= diff->gate_percent) {
        double noise = 100 * comparison->whole.noise / comparison->whole.value[WISP_OLD];
        fprintf(stderr, "wisprof: no regression over %g%%", diff->gate_percent);
        if (!by_time)
            fputs(" in the shares; if the runs did the same work, add --judge time", stderr);
        else if (noise > diff->gate_percent)
            fprintf(stderr, ", but noise could hide %.0f%%; more runs would lessen that", noise);
        fputc('\n', stderr);
        return EXIT_SUCCESS;
    }
    fputs("wisprof: regression: ", stderr);
    if (row)
        wisp_print_compared_name(stderr, &row->key);
    fprintf(stderr,
            !row      ? "the whole run grew by %.1f%%"
            : by_time ? " grew by %.1f%% of the old run"
                      : " grew by %.1f points of share",
            percent);
    if (!row && comparison->rows.items[0].regression > 0) {
        fputs(", most in ", stderr);
        wisp_print_compared_name(stderr, &comparison->rows.items[0].key);
    }
    fprintf(stderr, "; the limit is %g\n", diff->gate_percent);
    return EXIT_REGRESSION;
}

static int run(struct diff *diff)
{
    struct wisp_error error;
    bool succeeded = compare(diff, &error);
    struct wisp_findings *findings = &diff->findings;
    if (diff->wants_json) {
        struct wisp_findings with_error = *findings;
        if (!succeeded && *error.finding.id)
            wisp_findings_add(&with_error, &error.finding);
        wisp_write_json_comparison(stdout, &diff->comparison, &with_error, succeeded ? NULL : &error);
    } else if (succeeded) {
        print_text(diff);
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && succeeded)
        succeeded = wisp_fail_errno(&error, "cannot write the result");
    succeeded = succeeded && (!diff->page_path || write_page(diff, &error));
    wisp_findings_print(stderr, findings);
    if (!succeeded)
        return wisp_complain(&error, WISP_EXIT_FAILURE);
    return diff->has_gate ? apply_gate(diff) : EXIT_SUCCESS;
}

int wisp_diff_command(char *const *arguments)
{
    struct diff diff = {0};
    enum wisp_parse_result parsed = wisp_parse_arguments(&syntax, arguments, take, &diff);
    if (parsed != WISP_PARSED)
        return parsed == WISP_HELP_SHOWN ? EXIT_SUCCESS : WISP_EXIT_WRONG_CALL;
    if (!diff.comparison.sides[WISP_NEW].path) {
        struct wisp_error error;
        wisp_fail(&error, "give two recordings or folders, such as: wisprof diff profile.wisp.old profile.wisp");
        return wisp_complain(&error, WISP_EXIT_WRONG_CALL);
    }
    int status = run(&diff);
    wisp_comparison_free(&diff.comparison);
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        wisp_loaded_runs_free(&diff.loaded[side]);
    return status;
}
