#include "oprofile/report_table.h"

#include "base/text.h"

/* Samples outside all symbols are in no row. From this share on, the user is told. */
#define NOTABLE_UNNAMED_PERCENT 1.0

struct link {
    uint32_t caller, callee; /* indexes of rows */
};

struct builder {
    struct wisp_op_table *table;
    size_t class_count;
    struct wisp_map rows, spots, links; /* to an index, plus one */
    WISP_VECTOR(struct link) link_list;
    uint64_t named, unnamed;
};

/* The index of a key, which is the next one if it is new. Then `counts` grows too. */
static uint32_t index_of(struct builder *builder, struct wisp_map *map, uint64_t wide, uint32_t narrow,
                         wisp_op_counts *counts)
{
    uint32_t number = wisp_map_get(map, wide, narrow);
    if (number)
        return number - 1;
    size_t size = counts->count + builder->class_count;
    wisp_op_check(WISP_RESERVE(counts, size) && wisp_map_put(map, wide, narrow, map->count + 1));
    while (counts->count < size)
        counts->items[counts->count++] = 0;
    return map->count - 1;
}

/* `application` is the number of the sheet's, among the query's strings. */
static uint32_t find_row(struct builder *builder, const struct wisp_op_sheet *sheet, uint32_t application,
                         struct wisp_op_image *image, struct wisp_op_symbol *symbol)
{
    struct wisp_op_table *table = builder->table;
    uint32_t index = index_of(builder, &builder->rows, (uintptr_t)symbol, application, &table->row_counts);
    if (index == table->all.count)
        wisp_op_check(WISP_PUSH(
            &table->all, (struct wisp_op_row){.application = sheet->application, .image = image, .symbol = symbol}));
    return index;
}

static void add_spot(struct builder *builder, uint32_t row, uint64_t address, size_t class, uint64_t count)
{
    struct wisp_op_table *table = builder->table;
    uint32_t index = index_of(builder, &builder->spots, address, row, &table->spot_counts);
    if (index == table->spots.count)
        wisp_op_check(WISP_PUSH(&table->spots, (struct wisp_op_spot){.address = address, .row = row}));
    table->spot_counts.items[index * builder->class_count + class] += count;
}

static void add_samples(struct builder *builder, const struct wisp_op_sheet *sheet, uint32_t application)
{
    struct wisp_op_table *table = builder->table;
    WISP_FOR_EACH (count, &sheet->counts) {
        struct wisp_op_symbol *symbol = wisp_op_image_symbol(table->data, sheet->image, count->key);
        *(symbol ? &builder->named : &builder->unnamed) += count->count;
        if (!symbol || !symbol->is_wanted)
            continue;
        uint32_t row = find_row(builder, sheet, application, sheet->image, symbol);
        table->row_counts.items[row * builder->class_count + sheet->class] += count->count;
        table->totals[sheet->class] += count->count;
        if (table->wants_spots)
            add_spot(builder, row, wisp_op_image_address(sheet->image, symbol, count->key), sheet->class, count->count);
    }
}

static void add_arcs(struct builder *builder, const struct wisp_op_sheet *sheet, uint32_t application)
{
    struct wisp_op_table *table = builder->table;
    WISP_FOR_EACH (count, &sheet->counts) {
        struct wisp_op_symbol *caller = wisp_op_image_symbol(table->data, sheet->image, wisp_arc_caller(count->key));
        struct wisp_op_symbol *callee = wisp_op_image_symbol(table->data, sheet->callee, wisp_arc_callee(count->key));
        if (!caller || !callee)
            continue;
        struct link link;
        link.caller = find_row(builder, sheet, application, sheet->image, caller);
        link.callee = find_row(builder, sheet, application, sheet->callee, callee);
        uint32_t index = index_of(builder, &builder->links, link.caller, link.callee, &table->link_counts);
        if (index == builder->link_list.count)
            wisp_op_check(WISP_PUSH(&builder->link_list, link));
        table->link_counts.items[index * builder->class_count + sheet->class] += count->count;
    }
}

static int compare_spots(const void *left, const void *right)
{
    const struct wisp_op_spot *a = left;
    const struct wisp_op_spot *b = right;
    return a->row != b->row ? WISP_COMPARE(a->row, b->row) : WISP_COMPARE(a->address, b->address);
}

static void attach_spots(struct wisp_op_table *table, size_t class_count)
{
    for (size_t i = 0; i < table->spots.count; i++)
        table->spots.items[i].counts = &table->spot_counts.items[i * class_count];
    WISP_SORT(&table->spots, compare_spots);
    WISP_FOR_EACH (spot, &table->spots) {
        struct wisp_op_row *row = &table->all.items[spot->row];
        if (row->spots.count++ == 0)
            row->spots.items = spot;
        if (table->wants_lines && (row->symbol != &row->image->whole || row->image->is_recorded))
            spot->location = wisp_op_image_locate(table->data, row->image, spot->address);
    }
}

static int compare_rising(const void *left, const void *right)
{
    const struct wisp_op_arc *a = left;
    const struct wisp_op_arc *b = right;
    int order = WISP_COMPARE(a->counts[0], b->counts[0]);
    order = order ? order : WISP_COMPARE(wisp_op_arc_is_self(b), wisp_op_arc_is_self(a));
    return order ? order : WISP_COMPARE(b->other, a->other);
}

static int compare_falling(const void *left, const void *right)
{
    return -compare_rising(left, right);
}

static void attach_arcs(struct builder *builder)
{
    struct wisp_op_table *table = builder->table;
    struct wisp_op_row *rows = table->all.items;
    WISP_FOR_EACH (link, &builder->link_list) {
        rows[link->caller].callees.count++;
        rows[link->callee].callers.count++;
    }
    struct wisp_op_arc *room =
        wisp_op_allocate(table->data->query, 2 * builder->link_list.count + table->all.count, sizeof(*room));
    WISP_FOR_EACH (row, &table->all) {
        struct wisp_op_arc *callees = room + row->callers.count;
        row->callers = (struct wisp_op_arcs){room, 0};
        room = callees + row->callees.count + 1;
        row->callees = (struct wisp_op_arcs){callees, 1};
        callees[0] = (struct wisp_op_arc){row, row->counts};
    }
    const uint64_t *counts = table->link_counts.items;
    WISP_FOR_EACH (link, &builder->link_list) {
        struct wisp_op_row *caller = &rows[link->caller];
        struct wisp_op_row *callee = &rows[link->callee];
        caller->callees.items[caller->callees.count++] = (struct wisp_op_arc){callee, counts};
        callee->callers.items[callee->callers.count++] = (struct wisp_op_arc){caller, counts};
        counts += builder->class_count;
    }
    WISP_FOR_EACH (row, &table->all) {
        WISP_SORT(&row->callers, compare_rising);
        WISP_SORT(&row->callees, compare_falling);
    }
}

static void complete_rows(struct wisp_op_table *table, size_t class_count)
{
    const uint64_t *counts = table->row_counts.items;
    WISP_FOR_EACH (row, &table->all) {
        row->counts = counts;
        counts += class_count;
        if (table->wants_lines && row->symbol != &row->image->whole)
            row->location = wisp_op_image_locate(table->data, row->image, row->symbol->address);
        if (row->symbol->is_wanted)
            wisp_op_check(WISP_PUSH(&table->rows, row));
    }
}

void wisp_op_table_build(struct wisp_op_table *table)
{
    struct wisp_op_data *data = table->data;
    struct builder builder = {.table = table, .class_count = data->classes.count};
    table->totals = wisp_op_allocate(data->query, builder.class_count, sizeof(*table->totals));
    WISP_FOR_EACH (sheet, &data->sheets) {
        uint32_t application =
            wisp_interner_find(&data->query->strings, sheet->application, strlen(sheet->application));
        (sheet->callee ? add_arcs : add_samples)(&builder, sheet, application);
    }
    wisp_map_free(&builder.rows);
    wisp_map_free(&builder.spots);
    wisp_map_free(&builder.links);
    complete_rows(table, builder.class_count);
    attach_spots(table, builder.class_count);
    if (data->wants_arcs)
        attach_arcs(&builder);
    WISP_FREE_VECTOR(&builder.link_list);

    double unnamed = wisp_percent(builder.unnamed, builder.named + builder.unnamed);
    if (unnamed >= NOTABLE_UNNAMED_PERCENT)
        wisp_op_say("note: %.0f%% of the samples lie outside all symbols, as in a PLT, and are not shown.", unnamed);
    if (table->rows.count == 0 && (data->query->include_text || data->query->exclude_text))
        wisp_op_say("note: no symbol with samples is left by --include-symbols and --exclude-symbols.");
}

void wisp_op_table_free(struct wisp_op_table *table)
{
    WISP_FREE_VECTOR(&table->rows);
    WISP_FREE_VECTOR(&table->all);
    WISP_FREE_VECTOR(&table->spots);
    WISP_FREE_VECTOR(&table->row_counts);
    WISP_FREE_VECTOR(&table->spot_counts);
    WISP_FREE_VECTOR(&table->link_counts);
}
