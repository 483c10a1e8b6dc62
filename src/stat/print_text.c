#include <inttypes.h>

#include "base/text.h"
#include "stat/print.h"

enum {
    VALUE_WIDTH = 18,
    SPREAD_WIDTH = 9,
    THREAD_NAME_WIDTH = 16,
    CPU_WIDTH = 8,
    THREAD_WIDTH = 8 + THREAD_NAME_WIDTH
};

static int name_width(const struct wisp_stat_context *context)
{
    size_t width = 0;
    for (size_t i = 0; i < context->request.event_count; i++)
        width = WISP_MAX(width, wisp_text_width(context->names[i]));
    return (int)width;
}

static void print_site(const struct wisp_printer *printer, const struct wisp_meter_site *site)
{
    enum wisp_split split = printer->context->request.split;
    if (site && site->cpu != WISP_ANY_CPU) {
        fprintf(printer->out, "CPU %-*d", CPU_WIDTH - (int)strlen("CPU "), site->cpu);
    } else if (site && site->tid) {
        fprintf(printer->out, "%-*" PRIu32, THREAD_WIDTH - THREAD_NAME_WIDTH, site->tid);
        size_t used = wisp_text_print_clipped(printer->out, site->name, THREAD_NAME_WIDTH);
        fprintf(printer->out, "%*s", THREAD_NAME_WIDTH - (int)used, "");
    } else if (split != WISP_NO_SPLIT) {
        fprintf(printer->out, "%-*s", split == WISP_BY_CPU ? CPU_WIDTH : THREAD_WIDTH, site ? "all" : "");
    }
}

static void print_value(FILE *out, const struct wisp_spread *value, bool is_time)
{
    uint64_t mean = wisp_spread_mean(value);
    uint64_t microseconds = (mean + WISP_NS_PER_US / 2) / WISP_NS_PER_US;
    if (is_time)
        fprintf(out, "%*s.%03u ms", VALUE_WIDTH - (int)strlen(".000"), wisp_format_count(microseconds / 1000).text,
                (unsigned)(microseconds % 1000));
    else
        fprintf(out, "%*s   ", VALUE_WIDTH, wisp_format_count(mean).text);
    if (value->runs > 1)
        fprintf(out, " +-%5.1f%%", value->mean > 0 ? 100 * wisp_spread_deviation(value) / value->mean : 0);
}

static void print_derived(FILE *out, const struct wisp_derived *derived)
{
    if (derived->is_share)
        fprintf(out, "%.2f%% of %s", 100 * derived->value, derived->of);
    else if (strcmp(derived->name, "ipc") == 0)
        fprintf(out, "%.2f per cycle (IPC)", derived->value);
    else if (strcmp(derived->name, "ghz") == 0)
        fprintf(out, "%.3f GHz", derived->value);
    else if (strcmp(derived->name, "cpus_used") == 0)
        fprintf(out, "%.2f CPUs used", derived->value);
    else
        fprintf(out, "%s per CPU second", wisp_format_count((uint64_t)(derived->value + 0.5)).text);
}

static void print_cell(const struct wisp_printer *printer, const struct wisp_table *table,
                       const struct wisp_table_row *row, size_t event)
{
    FILE *out = printer->out;
    const struct wisp_stat_context *context = printer->context;
    const struct wisp_stat_cell *cell = &row->cells[event];
    print_site(printer, &row->site);
    if (cell->has_value)
        print_value(out, &cell->value, wisp_event_is_clock(&context->request.events[event]));
    else
        fprintf(out, "%*s   %*s", VALUE_WIDTH, "no count", table->elapsed.runs > 1 ? SPREAD_WIDTH : 0, "");
    fputs("  ", out);
    wisp_text_print(out, context->names[event]);

    struct wisp_derived derived;
    bool has_derived = wisp_derive(context, table, row, event, &derived);
    bool is_exact = strcmp(cell->status, "counted") == 0;
    if (has_derived || !is_exact)
        fprintf(out, "%*s", name_width(context) - (int)wisp_text_width(context->names[event]), "");
    if (has_derived) {
        fputs(derived.is_estimated ? "  about " : "  ", out);
        print_derived(out, &derived);
    }
    if (cell->has_value && cell->coverage < 1)
        fprintf(out, "  [estimated from %.1f%% of the time]", WISP_MIN(100 * cell->coverage, 99.9));
    else if (!is_exact)
        fprintf(out, "  [%s]", cell->status);
    fputc('\n', out);
}

/* The total comes last, where the eye ends. */
static void print_rows(const struct wisp_printer *printer, const struct wisp_table *table)
{
    for (size_t i = 1; i <= table->count; i++)
        for (size_t event = 0; event < printer->context->request.event_count; event++)
            print_cell(printer, table, &table->items[i % table->count], event);
}

static void print_interval(struct wisp_printer *printer, const struct wisp_table *table)
{
    fprintf(printer->out, "\nFrom %.3f to %.3f s:\n", wisp_seconds(table->from), wisp_seconds(table->to));
    print_rows(printer, table);
}

static void print_totals(struct wisp_printer *printer, const struct wisp_table *table,
                         const struct wisp_findings *findings)
{
    FILE *out = printer->out;
    if (table->elapsed.runs == 0)
        return;
    fputs("\nCounts for ", out);
    wisp_text_print(out, printer->target_text);
    if (table->elapsed.runs > 1)
        fprintf(out, " (mean and standard deviation of %u runs)", table->elapsed.runs);
    fputs(":\n", out);
    print_rows(printer, table);
    print_site(printer, NULL);
    print_value(out, &table->elapsed, true);
    fputs(findings->count > 0 && out == stderr ? "  elapsed\n\n" : "  elapsed\n", out);
}

const struct wisp_stat_format wisp_stat_text = {print_interval, print_totals};
