#include "stat/print.h"

static void write_spread(struct wisp_json *json, const struct wisp_spread *spread)
{
    if (spread->runs < 2)
        return;
    wisp_json_real(json, "mean", spread->mean);
    wisp_json_real(json, "stddev", wisp_spread_deviation(spread));
    wisp_json_number(json, "min", spread->least);
    wisp_json_number(json, "max", spread->most);
}

static void write_cell(struct wisp_printer *printer, const struct wisp_stat_cell *cell, size_t event)
{
    struct wisp_json *json = &printer->json;
    wisp_json_begin_object(json, NULL);
    wisp_json_string(json, "event", printer->context->names[event]);
    if (cell->has_value)
        wisp_json_number(json, "value", wisp_spread_mean(&cell->value));
    else
        wisp_json_string(json, "value", NULL);
    wisp_json_string(json, "status", cell->status);
    if (cell->has_value) {
        wisp_json_real(json, "coverage", cell->coverage);
        write_spread(json, &cell->value);
    }
    wisp_json_end_object(json);
}

static void write_counts(struct wisp_printer *printer, const struct wisp_table *table, const struct wisp_table_row *row)
{
    struct wisp_json *json = &printer->json;
    const struct wisp_stat_context *context = printer->context;
    size_t count = row ? context->request.event_count : 0;
    wisp_json_begin_array(json, "counters");
    for (size_t event = 0; event < count; event++)
        write_cell(printer, &row->cells[event], event);
    for (size_t event = 0; !row && event < context->request.event_count; event++) /* nothing ran */
        if (*context->refusals[event].id)
            write_cell(printer, &(struct wisp_stat_cell){.status = context->refusals[event].id}, event);
    wisp_json_end_array(json);

    wisp_json_begin_array(json, "derived");
    for (size_t event = 0; event < count; event++) {
        struct wisp_derived derived;
        if (!wisp_derive(context, table, row, event, &derived))
            continue;
        wisp_json_begin_object(json, NULL);
        wisp_json_string(json, "name", derived.name);
        wisp_json_real(json, "value", derived.value);
        wisp_json_string(json, "event", context->names[event]);
        wisp_json_string(json, "of", derived.of);
        wisp_json_bool(json, "estimated", derived.is_estimated);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);
}

static void write_table(struct wisp_printer *printer, const struct wisp_table *table)
{
    struct wisp_json *json = &printer->json;
    enum wisp_split split = printer->context->request.split;
    write_counts(printer, table, table->items);
    if (split == WISP_NO_SPLIT)
        return;
    wisp_json_begin_array(json, split == WISP_BY_CPU ? "per_cpu" : "per_thread");
    for (size_t i = 1; i < table->count; i++) {
        const struct wisp_meter_site *site = &table->items[i].site;
        wisp_json_begin_object(json, NULL);
        if (split == WISP_BY_CPU) {
            wisp_json_number(json, "cpu", (uint64_t)site->cpu);
        } else {
            wisp_json_number(json, "pid", site->pid);
            wisp_json_number(json, "tid", site->tid);
            wisp_json_string(json, "thread", *site->name ? site->name : NULL);
        }
        write_counts(printer, table, &table->items[i]);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);
}

static void write_interval(struct wisp_printer *printer, const struct wisp_table *table)
{
    struct wisp_json *json = &printer->json;
    if (!printer->has_begun) {
        json->out = printer->out;
        wisp_json_begin_object(json, NULL);
        wisp_json_begin_array(json, "intervals");
        printer->has_begun = true;
    }
    wisp_json_begin_object(json, NULL);
    wisp_json_number(json, "from", table->from);
    wisp_json_number(json, "to", table->to);
    write_table(printer, table);
    wisp_json_end_object(json);
}

static void write_totals(struct wisp_printer *printer, const struct wisp_table *table,
                         const struct wisp_findings *findings)
{
    struct wisp_json *json = &printer->json;
    json->out = printer->out;
    if (printer->has_begun)
        wisp_json_end_array(json);
    else
        wisp_json_begin_object(json, NULL);
    write_table(printer, table);
    wisp_json_number(json, "elapsed", wisp_spread_mean(&table->elapsed));
    if (table->elapsed.runs > 1)
        wisp_json_real(json, "elapsed_stddev", wisp_spread_deviation(&table->elapsed));
    wisp_json_number(json, "runs", table->elapsed.runs);
    wisp_findings_write_json(json, findings);
    wisp_json_end_object(json);
}

const struct wisp_stat_format wisp_stat_json = {write_interval, write_totals};
