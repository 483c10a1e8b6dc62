/* opannotate */
#include <inttypes.h>

#include "oprofile/annotate.h"
#include "oprofile/report_commands.h"
#include "oprofile/report_text.h"
#include "profile/lines.h"

enum {
    COUNT_WIDTH = 14,
    EXTRA_CLASS_WIDTH = 2
};

#define FLAG(...) WISP_OP_FLAG(struct wisp_op_annotation, __VA_ARGS__)

static const struct wisp_op_flag flags[] = {
    FLAG(wants_source, 's', "source", NULL, "annotate source files"),
    FLAG(wants_assembly, 'a', "assembly", NULL, "annotate objdump's listing; with --source, both mixed"),
    FLAG(output_folder, 'o', "output-dir", "DIR", "write each source file under there"),
    FLAG(search_folders, 'd', "search-dirs", "DIRS", "where else to look for source files"),
    FLAG(base_folders, 'b', "base-dirs", "DIRS", "what to take off their paths before that"),
    FLAG(included_files, 0, "include-file", "GLOBS", "only these source files"),
    FLAG(excluded_files, 0, "exclude-file", "GLOBS", "all but these source files"),
    FLAG(objdump_options, 0, "objdump-params", "WORDS", "more options for objdump"),
    {0},
};

void wisp_op_print_banner(FILE *out, struct wisp_op_annotation *annotation)
{
    fputs("/* \n * Command line: ", out);
    wisp_text_print(out, annotation->query.command_line);
    fputs("\n * \n * Interpretation of command line:\n * Output annotated ", out);
    if (annotation->wants_assembly)
        fputs("assembly listing with samples\n", out);
    else if (annotation->query.threshold > 0)
        fprintf(out, "source file with samples\n * Output files where samples count reach %g%% of the samples\n",
                annotation->query.threshold);
    else
        fputs("source file with samples\n * Output all files\n", out);
    fputs(" * \n", out);
    wisp_op_print_header(out, " * ", &annotation->data);
    fputs(" */\n", out);
}

void wisp_op_print_counts(FILE *out, const struct wisp_op_table *table, const uint64_t *counts)
{
    for (size_t class = 0; class < table->data->classes.count; class ++)
        fprintf(out, "%6" PRIu64 " %s", counts[class],
                wisp_op_format_percent(wisp_percent(counts[class], table->totals[class]), false).text);
}

void wisp_op_print_margin(FILE *out, const struct wisp_op_table *table, const uint64_t *counts)
{
    int classes = (int)table->data->classes.count;
    if (counts)
        wisp_op_print_counts(out, table, counts);
    fprintf(out, "%*s :", (counts ? 0 : classes * COUNT_WIDTH) + (classes - 1) * EXTRA_CLASS_WIDTH, "");
}

void wisp_op_print_totals(FILE *out, const struct wisp_op_table *table, struct wisp_op_row *const *rows, size_t count)
{
    uint64_t *sums = wisp_op_allocate(table->data->query, table->data->classes.count, sizeof(*sums));
    fputs(" /* ", out);
    for (size_t i = 0; i < count; i++) {
        wisp_text_print(out, rows[i]->symbol->shown);
        fputc(' ', out);
        if (count > 1) {
            wisp_op_print_counts(out, table, rows[i]->counts);
            fputs(", ", out);
        }
        for (size_t class = 0; class < table->data->classes.count; class ++)
            sums[class] += rows[i]->counts[class];
    }
    fputs("total: ", out);
    wisp_op_print_counts(out, table, sums);
    fputs(" */", out);
}

static bool flags_agree(const struct wisp_op_annotation *annotation)
{
    struct wisp_error error;
    if (!annotation->wants_source && !annotation->wants_assembly)
        return wisp_op_say("you must specify at least --source or --assembly");
    if (annotation->output_folder && annotation->wants_assembly)
        return wisp_op_say("--output-dir is meaningless with --assembly");
    if (annotation->objdump_options && !annotation->wants_assembly)
        return wisp_op_say("--objdump-params is meaningless without --assembly");
    if (annotation->base_folders && !annotation->search_folders)
        return wisp_op_say(
            "--base-dirs is useless unless you specify an alternative source location with --search-dirs");
    return annotation->wants_assembly || wisp_require_lines("opannotate --source", &error) ||
           wisp_op_say("opannotate error: %s", error.finding.message);
}

static bool run(struct wisp_op_annotation *annotation)
{
    struct wisp_op_query *query = &annotation->query;
    struct wisp_op_order order = {0};
    if (!flags_agree(annotation) || !wisp_op_query_settle(query) || !wisp_op_spec_parse_one(query, &annotation->spec) ||
        !wisp_op_data_load(&annotation->data) || !wisp_op_data_classify(&annotation->data, false) ||
        !wisp_op_order_parse(query, NULL, &order))
        return false;
    annotation->table.wants_lines = !annotation->wants_assembly;
    wisp_op_table_build(&annotation->table);
    wisp_op_table_sort(&annotation->table, &order);
    bool is_done =
        annotation->wants_assembly ? wisp_op_annotate_assembly(annotation) : wisp_op_annotate_source(annotation);
    is_done = wisp_op_finish_output(query, stdout, NULL) && is_done;
    wisp_op_data_print_findings(&annotation->data);
    return is_done;
}

int wisp_opannotate_command(int count, char **arguments)
{
    static const struct wisp_op_flag *const tables[] = {flags, wisp_op_symbol_flags, wisp_op_data_flags, NULL};
    struct wisp_op_annotation annotation = {
        .query = {.tool = "opannotate", .example = "--source ./app", .merge = WISP_OP_MERGE_LIB},
        .data = {.query = &annotation.query, .spec = &annotation.spec},
        .table = {.data = &annotation.data, .wants_spots = true}};
    int status = wisp_op_query_parse(&annotation.query, tables, "[SPECIFICATION...]", count, arguments);
    if (status == WISP_OP_GO_ON)
        status = run(&annotation) ? EXIT_SUCCESS : EXIT_FAILURE;
    wisp_op_table_free(&annotation.table);
    wisp_op_data_free(&annotation.data);
    wisp_op_query_free(&annotation.query);
    return status;
}
