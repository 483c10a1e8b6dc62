/*
 * The samples of each symbol, and if asked, of each address in it and of each call between two symbols.
 * Every `counts` has one number for each class. The table lasts no longer than its data.
 */
#pragma once

#include "oprofile/report_images.h"

struct wisp_op_row;

struct wisp_op_spot {
    uint64_t address;
    uint32_t row; /* its index in `all` */
    const uint64_t *counts;
    struct wisp_op_location location;
};

struct wisp_op_arc {
    struct wisp_op_row *other;
    const uint64_t *counts; /* the row's own, for the callee that stands for itself */
};

struct wisp_op_arcs {
    struct wisp_op_arc *items;
    size_t count;
};

enum wisp_op_presence {
    WISP_OP_IN_BOTH,
    WISP_OP_ONLY_NEW,
    WISP_OP_ONLY_OLD
};

struct wisp_op_row {
    const char *application;
    struct wisp_op_image *image;
    struct wisp_op_symbol *symbol;
    const uint64_t *counts;
    struct wisp_op_location location;
    struct {
        struct wisp_op_spot *items; /* by address */
        size_t count;
    } spots;
    struct wisp_op_arcs callers, callees; /* callers rise, and callees fall */
    /* In a differential report. */
    enum wisp_op_presence presence;
    const uint64_t *old_counts;
};

typedef WISP_VECTOR(uint64_t) wisp_op_counts;

/* Set `data` and the wishes, and zero the rest. It has arcs if the data has. */
struct wisp_op_table {
    struct wisp_op_data *data;
    bool wants_spots, wants_lines;

    WISP_VECTOR(struct wisp_op_row *) rows; /* those that were asked for */
    uint64_t *totals;                       /* of those, before any threshold */
    const uint64_t *old_totals;             /* NULL unless it was compared */

    WISP_VECTOR(struct wisp_op_row) all;
    WISP_VECTOR(struct wisp_op_spot) spots;
    wisp_op_counts row_counts, spot_counts, link_counts;
};

enum wisp_op_sort_key {
    WISP_OP_BY_SAMPLES,
    WISP_OP_BY_IMAGE,
    WISP_OP_BY_APPLICATION,
    WISP_OP_BY_SYMBOL,
    WISP_OP_BY_LINE,
    WISP_OP_BY_ADDRESS,
    WISP_OP_SORT_KEY_COUNT
};

struct wisp_op_order {
    uint8_t keys[WISP_OP_SORT_KEY_COUNT];
    bool is_reversed;
    bool parts_namesakes; /* files with one base name do not mix */
};

void wisp_op_table_build(struct wisp_op_table *table);
void wisp_op_table_free(struct wisp_op_table *table);

/* Keys that the list does not name follow as tie-breakers. False, after saying so, for an unknown one. */
bool wisp_op_order_parse(struct wisp_op_query *query, const char *list, struct wisp_op_order *order);
void wisp_op_table_sort(struct wisp_op_table *table, const struct wisp_op_order *order);
/* Drops the rows below the query's threshold. Totals stay. */
void wisp_op_table_trim(struct wisp_op_table *table);
/* The arcs that reach the threshold, and the sums of all of them. */
struct wisp_op_arcs wisp_op_trim_arcs(const struct wisp_op_table *table, struct wisp_op_arcs arcs, bool are_callers,
                                      uint64_t *sums);

/* Gives each row the counts of its like in `old`, and adds the rows that only that has. */
void wisp_op_table_compare(struct wisp_op_table *table, struct wisp_op_table *old);
/* By how many percent a row's share has grown. */
double wisp_op_row_change(const struct wisp_op_table *table, const struct wisp_op_row *row, size_t class);

static inline bool wisp_op_arc_is_self(const struct wisp_op_arc *arc)
{
    return arc->counts == arc->other->counts;
}
