/* The table of symbols, with details, callers and callees, or differences. */
#include <inttypes.h>

#include "oprofile/report_text.h"

#define GRAPH_RULE "-------------------------------------------------------------------------------\n"
#define SPACES "                              "
#define ABSENT "---"

enum {
    ADDRESS_WIDTH = 9,
    SAMPLES_WIDTH = 9,
    RUNNING_SAMPLES_WIDTH = 14,
    PERCENT_WIDTH = 9,
    RUNNING_PERCENT_WIDTH = 11,
    CHANGE_WIDTH = 10,
    LOCATION_WIDTH = 28,
    NAME_WIDTH = 25,
    INDENT = 2,
    SHORT_ADDRESS_DIGITS = 8,
    LONG_ADDRESS_DIGITS = 16,
};

struct printer {
    const struct wisp_op_table *table;
    const struct wisp_op_layout *layout;
    size_t class_count;
    bool shows_image, shows_application;
    int address_digits;
    size_t padding; /* owed by the last field; a line's last field has none */
};

/* A run of lines whose percentages and running totals belong together. */
struct run {
    const uint64_t *totals;
    uint64_t *so_far;
};

static void put(struct printer *printer, const char *text, size_t width)
{
    fwrite(SPACES, 1, printer->padding, printer->layout->out);
    wisp_text_print(printer->layout->out, text);
    size_t used = width ? wisp_text_width(text) : 0;
    printer->padding = used < width ? width - used : 1;
}

static void end_line(struct printer *printer)
{
    fputc('\n', printer->layout->out);
    printer->padding = 0;
}

static void put_number(struct printer *printer, uint64_t number, size_t width)
{
    struct wisp_short_text text;
    snprintf(text.text, sizeof(text.text), "%" PRIu64, number);
    put(printer, text.text, width);
}

static void put_percent(struct printer *printer, uint64_t part, uint64_t whole, size_t width)
{
    put(printer, wisp_op_format_percent(wisp_percent(part, whole), false).text, width);
}

static void put_address(struct printer *printer, uint64_t address)
{
    if (!printer->layout->shows_address)
        return;
    struct wisp_short_text text;
    snprintf(text.text, sizeof(text.text), "%0*" PRIx64, printer->address_digits, address);
    put(printer, text.text, ADDRESS_WIDTH);
}

static void put_location(struct printer *printer, struct wisp_op_location location)
{
    if (!printer->layout->shows_lines)
        return;
    char text[PATH_MAX + sizeof(":4294967295")];
    if (location.file)
        snprintf(text, sizeof(text), "%s:%" PRIu32, wisp_op_shown_path(printer->table->data->query, location.file),
                 location.line);
    put(printer, location.file ? text : "(no location information)", LOCATION_WIDTH);
}

/* `texts` are those of the running samples, the percentage, the running one and the change. */
static void put_texts(struct printer *printer, const char *const *texts)
{
    if (printer->layout->accumulates)
        put(printer, texts[0], RUNNING_SAMPLES_WIDTH);
    put(printer, texts[1], PERCENT_WIDTH);
    if (printer->layout->accumulates)
        put(printer, texts[2], RUNNING_PERCENT_WIDTH);
    if (printer->table->old_totals)
        put(printer, texts[3], CHANGE_WIDTH);
}

static void put_change(struct printer *printer, const struct wisp_op_row *row, size_t class)
{
    if (row->presence == WISP_OP_ONLY_NEW)
        put(printer, "+++", CHANGE_WIDTH);
    else
        put(printer, wisp_op_format_percent(wisp_op_row_change(printer->table, row, class), true).text, CHANGE_WIDTH);
}

static void put_counts(struct printer *printer, const struct wisp_op_row *row, const uint64_t *counts, struct run run)
{
    for (size_t class = 0; class < printer->class_count; class ++) {
        put_number(printer, counts[class], SAMPLES_WIDTH);
        if (row->presence == WISP_OP_ONLY_OLD) {
            put_texts(printer, (const char *const[]){ABSENT, ABSENT, ABSENT, ABSENT});
            continue;
        }
        run.so_far[class] += counts[class];
        if (printer->layout->accumulates)
            put_number(printer, run.so_far[class], RUNNING_SAMPLES_WIDTH);
        put_percent(printer, counts[class], run.totals[class], PERCENT_WIDTH);
        if (printer->layout->accumulates)
            put_percent(printer, run.so_far[class], run.totals[class], RUNNING_PERCENT_WIDTH);
        if (printer->table->old_totals)
            put_change(printer, row, class);
    }
}

static void put_names(struct printer *printer, const char *image, const char *application, const char *symbol)
{
    if (printer->shows_image)
        put(printer, image, NAME_WIDTH);
    if (printer->shows_application)
        put(printer, application, NAME_WIDTH);
    put(printer, symbol, 0);
}

static const char *shown_name(const struct printer *printer, const char *name)
{
    return wisp_op_shown_path(printer->table->data->query, wisp_op_found_name(printer->table->data, name));
}

static void put_row(struct printer *printer, const struct wisp_op_row *row, const uint64_t *counts, struct run run)
{
    put_address(printer, row->symbol->address);
    put_counts(printer, row, counts, run);
    put_location(printer, row->location);
    put_names(printer, shown_name(printer, row->image->name), shown_name(printer, row->application),
              row->symbol->shown);
}

static void print_titles(struct printer *printer)
{
    if (printer->layout->shows_address)
        put(printer, "vma", ADDRESS_WIDTH);
    for (size_t class = 0; class < printer->class_count; class ++) {
        put(printer, "samples", SAMPLES_WIDTH);
        put_texts(printer, (const char *const[]){"cum. samples", "%", "cum. %", "diff %"});
    }
    if (printer->layout->shows_lines)
        put(printer, "linenr info", LOCATION_WIDTH);
    put_names(printer, "image name", "app name", "symbol name");
    end_line(printer);
}

/* `scratch` has room for a number for each class. */
static struct run inner_run(const struct printer *printer, const uint64_t *totals, uint64_t *scratch)
{
    memset(scratch, 0, printer->class_count * sizeof(*scratch));
    return (struct run){printer->layout->is_global ? printer->table->totals : totals, scratch};
}

static void print_spots(struct printer *printer, const struct wisp_op_row *row, uint64_t *scratch)
{
    struct run run = inner_run(printer, row->counts, scratch);
    WISP_FOR_EACH (spot, &row->spots) {
        printer->padding = INDENT;
        put_address(printer, spot->address);
        put_counts(printer, row, spot->counts, run);
        put_location(printer, spot->location);
        end_line(printer);
    }
}

/* `scratch` has room for two numbers for each class. */
static void print_arcs(struct printer *printer, struct wisp_op_arcs all, bool are_callers, uint64_t *scratch)
{
    uint64_t *sums = scratch + printer->class_count;
    struct wisp_op_arcs arcs = wisp_op_trim_arcs(printer->table, all, are_callers, sums);
    struct run run = inner_run(printer, sums, scratch);
    WISP_FOR_EACH (arc, &arcs) {
        printer->padding = INDENT;
        put_row(printer, arc->other, arc->counts, run);
        if (wisp_op_arc_is_self(arc))
            put(printer, "[self]", 0);
        end_line(printer);
    }
}

static struct printer new_printer(const struct wisp_op_table *table, const struct wisp_op_layout *layout)
{
    struct printer printer = {.table = table,
                              .layout = layout,
                              .class_count = table->data->classes.count,
                              .shows_application = layout->shows_application || table->data->has_several_applications,
                              .address_digits = SHORT_ADDRESS_DIGITS};
    WISP_FOR_EACH (row, &table->rows) {
        printer.shows_image = printer.shows_image || (*row)->image->name != (*row)->application;
        if ((*row)->symbol->address > UINT32_MAX)
            printer.address_digits = LONG_ADDRESS_DIGITS;
    }
    return printer;
}

void wisp_op_print_rows(const struct wisp_op_table *table, const struct wisp_op_layout *layout)
{
    struct printer printer = new_printer(table, layout);
    struct wisp_op_query *query = table->data->query;
    struct run run = {table->totals, wisp_op_allocate(query, printer.class_count, sizeof(uint64_t))};
    uint64_t *scratch = wisp_op_allocate(query, 2 * printer.class_count, sizeof(uint64_t));
    const char *rule = table->data->wants_arcs ? GRAPH_RULE : "";
    if (!layout->hides_header)
        print_titles(&printer);
    fputs(rule, layout->out);
    WISP_FOR_EACH (row, &table->rows) {
        print_arcs(&printer, (*row)->callers, true, scratch);
        put_row(&printer, *row, (*row)->counts, run);
        end_line(&printer);
        print_spots(&printer, *row, scratch);
        print_arcs(&printer, (*row)->callees, false, scratch);
        fputs(rule, layout->out);
    }
}
