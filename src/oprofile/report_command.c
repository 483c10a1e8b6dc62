/* opreport */
#include "base/text_file.h"
#include "oprofile/report_commands.h"
#include "oprofile/report_text.h"
#include "profile/lines.h"

struct report {
    struct wisp_op_query query;
    struct wisp_op_layout layout;
    bool wants_symbols, wants_graph, wants_xml;
    const char *sort_text, *output_path;

    struct wisp_op_order order;
    /* Of a differential report, the old side comes first. */
    size_t side_count;
    struct wisp_op_spec specs[2];
    struct wisp_op_data *data;
    struct wisp_op_table tables[2];
};

#define FLAG(...) WISP_OP_FLAG(struct report, __VA_ARGS__)

static const struct wisp_op_flag flags[] = {
    FLAG(wants_symbols, 'l', "symbols", NULL, "list symbols, not images"),
    FLAG(layout.shows_details, 'd', "details", NULL, "and each address in them"),
    FLAG(wants_graph, 'c', "callgraph", NULL, "and their callers and callees"),
    FLAG(layout.shows_lines, 'g', "debug-info", NULL, "show source files and lines"),
    FLAG(layout.shows_address, 'w', "show-address", NULL, "show addresses"),
    FLAG(layout.accumulates, 'a', "accumulated", NULL, "show running totals"),
    FLAG(layout.is_global, '%', "global-percent", NULL, "make all percentages shares of the whole"),
    FLAG(query.has_long_names, 'f', "long-filenames", NULL, "show whole paths"),
    FLAG(layout.hides_header, 'n', "no-header", NULL, "print only the rows"),
    FLAG(sort_text, 's', "sort", "KEYS", "sample, image, app-name, symbol, debug, vma"),
    FLAG(layout.is_reversed, 'r', "reverse-sort", NULL, "reverse the order"),
    FLAG(wants_xml, 'X', "xml", NULL, "write XML"),
    FLAG(output_path, 'o', "output-file", "FILE", "write there"),
    {0},
};

/* Prints every objection, not only the first. */
static bool flags_agree(const struct report *report)
{
    const struct wisp_op_layout *layout = &report->layout;
    const struct wisp_op_query *query = &report->query;
    bool compares = report->side_count == 2;
    bool is_summary = !report->wants_symbols;
    const struct {
        bool applies;
        const char *text;
    } objections[] = {
        {report->wants_graph && layout->shows_details, "--callgraph is incompatible with --details"},
        {compares && report->wants_graph, "differential profiles are incompatible with --callgraph"},
        {compares && layout->shows_details, "differential profiles are incompatible with --details"},
        {compares && report->wants_xml, "differential profiles are incompatible with --xml"},
        {report->wants_xml && layout->accumulates, "--accumulated is incompatible with --xml"},
        {report->wants_xml && layout->is_global, "--global_percent is incompatible with --xml"},
        {is_summary && compares, "different profiles are meaningless without --symbols"},
        {is_summary && layout->shows_address, "--show-address is meaningless without --symbols"},
        {is_summary && (layout->shows_lines || layout->accumulates),
         "--debug-info and --accumulated are meaningless without --symbols"},
        {is_summary && (query->include_text || query->exclude_text),
         "--exclude-symbols and --include-symbols are meaningless without --symbols"},
        {is_summary && report->sort_text && strstr(report->sort_text, "vma"),
         "--sort=vma is meaningless without --symbols"},
        {!is_summary && layout->is_global && !layout->shows_details && !report->wants_graph,
         "--global-percent is meaningless with --symbols and without --details or --callgraph"},
    };
    bool agree = true;
    for (size_t i = 0; i < WISP_COUNT_OF(objections); i++)
        if (objections[i].applies)
            agree = wisp_op_say("%s", objections[i].text);
    return agree;
}

static bool settle(struct report *report)
{
    struct wisp_op_query *query = &report->query;
    struct wisp_op_layout *layout = &report->layout;
    report->wants_symbols = report->wants_symbols || layout->shows_details || report->wants_graph || report->wants_xml;
    layout->shows_address = layout->shows_address || layout->shows_details;
    report->side_count = wisp_op_spec_parse(query, report->specs);
    if (report->side_count == 0 || !wisp_op_query_settle(query) || !flags_agree(report))
        return false;
    struct wisp_error error;
    if (layout->shows_lines && !wisp_require_lines("opreport --debug-info", &error)) {
        wisp_finding_print(stderr, &error.finding);
        return false;
    }
    if (report->wants_xml && report->sort_text)
        wisp_op_say("warning: XML has an order of its own, so --sort is ignored");
    report->order.is_reversed = layout->is_reversed;
    report->order.parts_namesakes = report->wants_xml;
    return wisp_op_order_parse(query, report->wants_xml ? "app-name,image" : report->sort_text, &report->order);
}

static bool have_same_classes(const struct wisp_op_data *old, const struct wisp_op_data *new)
{
    bool are_same = old->classes.count == new->classes.count && old->axis == new->axis;
    for (size_t i = 0; are_same && i < old->classes.count; i++) {
        const struct wisp_stored_leaf *a = &old->classes.items[i].leaf;
        const struct wisp_stored_leaf *b = &new->classes.items[i].leaf;
        are_same = a->event == b->event && a->fields[WISP_STORED_COUNT] == b->fields[WISP_STORED_COUNT];
        if (are_same && old->classes.items[i].measured != new->classes.items[i].measured)
            wisp_op_say("warning: in only one of the two profiles, something stood in for %s", a->event);
    }
    if (are_same)
        return true;
    wisp_op_say("profile classes are incompatible");
    return wisp_op_say("Both sides need the same events and counts: choose with event: and count:, or add --merge=all");
}

static bool load(struct report *report)
{
    report->data = wisp_op_allocate(&report->query, report->side_count, sizeof(*report->data));
    for (size_t side = 0; side < report->side_count; side++) {
        struct wisp_op_data *data = &report->data[side];
        data->query = &report->query;
        data->spec = &report->specs[side];
        data->wants_arcs = report->wants_graph;
        if (!wisp_op_data_load(data) || !wisp_op_data_classify(data, report->wants_xml))
            return false;
    }
    return report->side_count == 1 || have_same_classes(&report->data[0], &report->data[1]);
}

static void warn_if_flat(const struct wisp_op_data *data)
{
    WISP_FOR_EACH (sheet, &data->sheets)
        if (sheet->callee)
            return;
    wisp_op_say("note: these samples have no callers; collect with opcontrol --callgraph=DEPTH, or operf --callgraph.");
}

static const struct wisp_op_table *tabulate(struct report *report)
{
    for (size_t side = 0; side < report->side_count; side++) {
        report->tables[side] = (struct wisp_op_table){.data = &report->data[side],
                                                      .wants_spots = report->layout.shows_details,
                                                      .wants_lines = report->layout.shows_lines};
        wisp_op_table_build(&report->tables[side]);
    }
    struct wisp_op_table *table = &report->tables[report->side_count - 1];
    if (report->side_count == 2)
        wisp_op_table_compare(table, &report->tables[0]);
    if (report->wants_graph)
        warn_if_flat(table->data);
    wisp_op_table_trim(table);
    wisp_op_table_sort(table, &report->order);
    report->layout.shows_application = report->data[0].has_several_applications;
    return table;
}

static bool print(struct report *report)
{
    const struct wisp_op_table *table = report->wants_symbols ? tabulate(report) : NULL;
    struct wisp_op_layout *layout = &report->layout;
    struct wisp_error error;
    layout->out = report->output_path ? wisp_create_text_file(report->output_path, &error) : stdout;
    if (!layout->out)
        return wisp_op_say("opreport error: %s", error.finding.message);
    if (!report->wants_xml && !layout->hides_header)
        wisp_op_print_header(layout->out, "", &report->data[0]);
    if (!table)
        wisp_op_print_summary(&report->data[0], layout);
    else
        (report->wants_xml ? wisp_op_print_xml : wisp_op_print_rows)(table, layout);
    bool is_written = wisp_op_finish_output(&report->query, layout->out, report->output_path);
    for (size_t side = 0; side < report->side_count; side++)
        wisp_op_data_print_findings(&report->data[side]);
    return is_written;
}

int wisp_opreport_command(int count, char **arguments)
{
    static const struct wisp_op_flag *const tables[] = {flags, wisp_op_symbol_flags, wisp_op_data_flags, NULL};
    struct report report = {.query = {.tool = "opreport", .example = "-l -t 1 ./app"}};
    int status = wisp_op_query_parse(&report.query, tables, "[SPECIFICATION...]", count, arguments);
    if (status == WISP_OP_GO_ON)
        status = settle(&report) && load(&report) && print(&report) ? EXIT_SUCCESS : EXIT_FAILURE;
    for (size_t side = 0; report.data && side < report.side_count; side++) {
        wisp_op_table_free(&report.tables[side]);
        wisp_op_data_free(&report.data[side]);
    }
    wisp_op_query_free(&report.query);
    return status;
}
