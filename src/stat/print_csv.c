#include <inttypes.h>

#include "base/text.h"
#include "stat/print.h"

/* A spreadsheet would run a name that starts like a formula, so such a name gets an apostrophe. */
static void print_field(FILE *out, const char *text)
{
    bool needs_quotes = strpbrk(text, ",\"") != NULL;
    fputs(needs_quotes ? ",\"" : ",", out);
    if (*text && strchr("=+-@", *text))
        fputc('\'', out);
    while (*text) {
        char piece[2 * WISP_EVENT_NAME_SIZE];
        size_t length = WISP_MIN(strcspn(text, "\""), sizeof(piece) - 1);
        wisp_copy_text(piece, length + 1, text);
        wisp_text_print(out, piece);
        text += length;
        for (; *text == '"'; text++)
            fputs("\"\"", out);
    }
    if (needs_quotes)
        fputc('"', out);
}

static void print_number(FILE *out, bool has_value, uint64_t value)
{
    fputc(',', out);
    if (has_value)
        fprintf(out, "%" PRIu64, value);
}

static void print_real(FILE *out, bool has_value, double value)
{
    fputc(',', out);
    if (has_value)
        fprintf(out, "%.9g", value);
}

static void print_cell(const struct wisp_printer *printer, const struct wisp_table *table,
                       const struct wisp_table_row *row, size_t event, bool is_interval)
{
    FILE *out = printer->out;
    const struct wisp_stat_cell *cell = &row->cells[event];
    struct wisp_derived derived = {0};
    bool has_derived = wisp_derive(printer->context, table, row, event, &derived);
    fputs(is_interval ? "interval" : "total", out);
    print_number(out, true, table->from);
    print_number(out, true, is_interval ? table->to : wisp_spread_mean(&table->elapsed));
    print_number(out, row->site.cpu != WISP_ANY_CPU, (uint64_t)row->site.cpu);
    print_number(out, row->site.tid, row->site.pid);
    print_number(out, row->site.tid, row->site.tid);
    print_field(out, row->site.name);
    print_field(out, printer->context->names[event]);
    print_number(out, cell->has_value, wisp_spread_mean(&cell->value));
    print_field(out, cell->status);
    print_real(out, cell->has_value, cell->coverage);
    print_real(out, cell->has_value && cell->value.runs > 1, wisp_spread_deviation(&cell->value));
    print_field(out, has_derived ? derived.name : "");
    print_real(out, has_derived, derived.value);
    fputc('\n', out);
}

static void print_table(struct wisp_printer *printer, const struct wisp_table *table, bool is_interval)
{
    if (!printer->has_begun)
        fputs("span,from,to,cpu,pid,tid,thread,event,value,status,coverage,stddev,derived,derived_value\n",
              printer->out);
    printer->has_begun = true;
    WISP_FOR_EACH (row, table)
        for (size_t event = 0; event < printer->context->request.event_count; event++)
            print_cell(printer, table, row, event, is_interval);
}

static void print_interval(struct wisp_printer *printer, const struct wisp_table *table)
{
    print_table(printer, table, true);
}

static void print_totals(struct wisp_printer *printer, const struct wisp_table *table,
                         const struct wisp_findings *findings)
{
    (void)findings;
    print_table(printer, table, false);
}

const struct wisp_stat_format wisp_stat_csv = {print_interval, print_totals};
