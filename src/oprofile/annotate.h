/* What opannotate's listings of source and of assembly share. */
#pragma once

#include "oprofile/report_table.h"

struct wisp_op_annotation {
    struct wisp_op_query query;
    bool wants_source, wants_assembly;
    const char *output_folder, *search_folders, *base_folders, *included_files, *excluded_files, *objdump_options;

    struct wisp_op_spec spec;
    struct wisp_op_data data;
    struct wisp_op_table table; /* sorted by samples */
};

/* Each says why if it fails. */
bool wisp_op_annotate_source(struct wisp_op_annotation *annotation);
bool wisp_op_annotate_assembly(struct wisp_op_annotation *annotation);

void wisp_op_print_banner(FILE *out, struct wisp_op_annotation *annotation);
/* For each class, a count and its share of the total. */
void wisp_op_print_counts(FILE *out, const struct wisp_op_table *table, const uint64_t *counts);
/* What stands before a line. `counts` is NULL if it has no samples. */
void wisp_op_print_margin(FILE *out, const struct wisp_op_table *table, const uint64_t *counts);
/* The comment on the line where these symbols start. */
void wisp_op_print_totals(FILE *out, const struct wisp_op_table *table, struct wisp_op_row *const *rows, size_t count);
