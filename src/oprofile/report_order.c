/* Which of a table's rows are shown, and in what order: sorting, thresholds, and pairing with an older table. */
#include <math.h>

#include "oprofile/report_table.h"

#define PERCENT 100.0

/* qsort passes no context, so each item carries it. */
struct sorted_row {
    struct wisp_op_row *row;
    const struct wisp_op_order *order;
    const char *image, *application, *file; /* as they are shown */
};

bool wisp_op_order_parse(struct wisp_op_query *query, const char *list, struct wisp_op_order *order)
{
    wisp_op_words names = wisp_op_split(query, "sample,image,app-name,symbol,debug,vma");
    wisp_op_words words = wisp_op_split(query, list);
    size_t count = 0;
    for (size_t i = 0; i < words.count + names.count; i++) {
        const char *word = i < words.count ? words.items[i] : names.items[i - words.count];
        uint8_t key = 0;
        while (key < names.count && strcmp(word, names.items[key]) != 0)
            key++;
        if (key == names.count)
            return wisp_op_say("%s error: unknown sort option: %s", query->tool, word);
        if (!memchr(order->keys, key, count))
            order->keys[count++] = key;
    }
    return true;
}

static int compare_paths(const struct wisp_op_order *order, const char *shown_a, const char *shown_b, const char *a,
                         const char *b)
{
    int result = strcmp(shown_a, shown_b);
    return result || !order->parts_namesakes ? result : strcmp(a, b);
}

static int compare_by(const struct sorted_row *a, const struct sorted_row *b, enum wisp_op_sort_key key)
{
    switch (key) {
    case WISP_OP_BY_SAMPLES:
        return WISP_COMPARE(b->row->counts[0], a->row->counts[0]);
    case WISP_OP_BY_IMAGE:
        return compare_paths(a->order, a->image, b->image, a->row->image->name, b->row->image->name);
    case WISP_OP_BY_APPLICATION:
        return compare_paths(a->order, a->application, b->application, a->row->application, b->row->application);
    case WISP_OP_BY_SYMBOL:
        return strcmp(a->row->symbol->shown, b->row->symbol->shown);
    case WISP_OP_BY_LINE: {
        int order = strcmp(a->file, b->file);
        return order ? order : WISP_COMPARE(a->row->location.line, b->row->location.line);
    }
    default:
        return WISP_COMPARE(a->row->symbol->address, b->row->symbol->address);
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct sorted_row *a = left;
    const struct sorted_row *b = right;
    for (size_t i = 0; i < WISP_OP_SORT_KEY_COUNT; i++) {
        int order = compare_by(a, b, a->order->keys[i]);
        if (order)
            return (order < 0) == a->order->is_reversed ? 1 : -1;
    }
    return strcmp(a->row->application, b->row->application);
}

void wisp_op_table_sort(struct wisp_op_table *table, const struct wisp_op_order *order)
{
    const struct wisp_op_query *query = table->data->query;
    WISP_VECTOR(struct sorted_row) sorted = {0};
    WISP_FOR_EACH (row, &table->rows) {
        const char *file = (*row)->location.file;
        wisp_op_check(
            WISP_PUSH(&sorted, (struct sorted_row){*row, order, wisp_op_shown_path(query, (*row)->image->name),
                                                   wisp_op_shown_path(query, (*row)->application),
                                                   file ? wisp_op_shown_path(query, file) : ""}));
    }
    WISP_SORT(&sorted, compare_rows);
    for (size_t i = 0; i < sorted.count; i++)
        table->rows.items[i] = sorted.items[i].row;
    WISP_FREE_VECTOR(&sorted);
}

double wisp_op_row_change(const struct wisp_op_table *table, const struct wisp_op_row *row, size_t class)
{
    double before = wisp_percent(row->old_counts[class], table->old_totals[class]);
    double after = wisp_percent(row->counts[class], table->totals[class]);
    return before > 0 ? (after - before) / before * PERCENT : 0;
}

static bool reaches_threshold(const struct wisp_op_table *table, const struct wisp_op_row *row)
{
    const struct wisp_op_data *data = table->data;
    if (row->presence != WISP_OP_IN_BOTH)
        return true;
    size_t deciding = data->wants_arcs || wisp_op_data_is_legacy(data) ? 1 : data->classes.count;
    for (size_t class = 0; class < deciding; class ++) {
        double share = table->old_totals ? fabs(wisp_op_row_change(table, row, class))
                                         : wisp_percent(row->counts[class], table->totals[class]);
        if (share >= data->query->threshold)
            return true;
    }
    return false;
}

void wisp_op_table_trim(struct wisp_op_table *table)
{
    size_t kept = 0;
    WISP_FOR_EACH (row, &table->rows)
        if (reaches_threshold(table, *row))
            table->rows.items[kept++] = *row;
    table->rows.count = kept;
}

struct wisp_op_arcs wisp_op_trim_arcs(const struct wisp_op_table *table, struct wisp_op_arcs arcs, bool are_callers,
                                      uint64_t *sums)
{
    size_t class_count = table->data->classes.count;
    memset(sums, 0, class_count * sizeof(*sums));
    WISP_FOR_EACH (arc, &arcs)
        for (size_t class = 0; class < class_count; class ++)
            sums[class] += arc->counts[class];
    size_t kept = 0;
    WISP_FOR_EACH (arc, &arcs)
        kept += wisp_percent(arc->counts[0], sums[0]) >= table->data->query->threshold;
    if (!are_callers)
        return (struct wisp_op_arcs){arcs.items, kept};
    return kept ? (struct wisp_op_arcs){arcs.items + arcs.count - kept, kept} : arcs;
}

static int compare_identities(const void *left, const void *right)
{
    const struct wisp_op_row *a = *(struct wisp_op_row *const *)left;
    const struct wisp_op_row *b = *(struct wisp_op_row *const *)right;
    int order = strcmp(a->image->name, b->image->name);
    order = order ? order : strcmp(a->application, b->application);
    return order ? order : strcmp(a->symbol->name, b->symbol->name);
}

/* Namesakes, such as static functions, pair off in the order of their addresses. */
static int compare_for_pairing(const void *left, const void *right)
{
    int order = compare_identities(left, right);
    return order ? order
                 : WISP_COMPARE((*(struct wisp_op_row *const *)left)->symbol->address,
                                (*(struct wisp_op_row *const *)right)->symbol->address);
}

void wisp_op_table_compare(struct wisp_op_table *table, struct wisp_op_table *old)
{
    WISP_SORT(&table->rows, compare_for_pairing);
    WISP_SORT(&old->rows, compare_for_pairing);
    table->old_totals = old->totals;
    size_t count = table->rows.count;
    WISP_FOR_EACH (row, &table->rows)
        (*row)->presence = WISP_OP_ONLY_NEW;
    size_t next = 0;
    WISP_FOR_EACH (before, &old->rows) {
        while (next < count && compare_identities((void *)&table->rows.items[next], (void *)before) < 0)
            next++;
        if (next < count && compare_identities((void *)&table->rows.items[next], (void *)before) == 0) {
            table->rows.items[next]->presence = WISP_OP_IN_BOTH;
            table->rows.items[next++]->old_counts = (*before)->counts;
        } else {
            (*before)->presence = WISP_OP_ONLY_OLD;
            wisp_op_check(WISP_PUSH(&table->rows, *before));
        }
    }
}
