/* A report as one JSON object. docs/report.md lists its keys. */
#pragma once

#include "profile/rows.h"
#include "profile/tree.h"
#include "profile/waits.h"

/* What a report has besides its totals. */
struct wisp_json_parts {
    enum wisp_grouping grouping;
    const struct wisp_rows *rows;
    const char *tree_key;
    const struct wisp_tree *tree;        /* may be NULL */
    const struct wisp_waits_list *waits; /* likewise */
};

/* `error` is NULL if all went well. False when out of memory. */
bool wisp_write_json_report(FILE *out, const struct wisp_selection *selection, const struct wisp_json_parts *parts,
                            const struct wisp_error *error);
