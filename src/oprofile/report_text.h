/* opreport's layouts, column for column. */
#pragma once

#include "base/text.h"
#include "oprofile/report_table.h"

struct wisp_op_layout {
    FILE *out;
    bool hides_header, is_reversed, is_global, accumulates;
    bool shows_address, shows_lines, shows_details;
    bool shows_application; /* even if the table's own data has only one */
};

/* Seven characters. A `change` has a sign, and may have more. */
struct wisp_short_text wisp_op_format_percent(double percent, bool is_change);
/* OProfile's name for the CPU, such as arm/armv7-ca9; empty if it has none. */
const char *wisp_op_cpu_type(const struct wisp_op_data *data);
/* The lines on the CPU, the events and the classes, each after `prefix`. */
void wisp_op_print_header(FILE *out, const char *prefix, struct wisp_op_data *data);

void wisp_op_print_summary(struct wisp_op_data *data, const struct wisp_op_layout *layout);
/* Symbols, with whatever else the table has: details, the call graph or differences. */
void wisp_op_print_rows(const struct wisp_op_table *table, const struct wisp_op_layout *layout);
/* The rows must be sorted by application, and then by image. */
void wisp_op_print_xml(const struct wisp_op_table *table, const struct wisp_op_layout *layout);
