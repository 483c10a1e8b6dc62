/* A report as one JSON object. docs/report.md lists its keys. */
#pragma once

#include "profile/rows.h"
#include "profile/tree.h"

/* Unless `tree` is NULL, its nodes are added under `tree_key`. `error` is NULL if all went well. */
void wisp_write_json_report(FILE *out, const struct wisp_selection *selection, enum wisp_grouping grouping,
                            const struct wisp_rows *rows, const char *tree_key, const struct wisp_tree *tree,
                            const struct wisp_error *error);
