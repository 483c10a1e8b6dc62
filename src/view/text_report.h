/* Reports for people, in plain ASCII columns. The selection must have samples. */
#pragma once

#include "profile/rows.h"
#include "profile/tree.h"

struct wisp_page {
    FILE *out;
    size_t width;
    bool clips_names; /* to the width; else a long name only makes its line longer */
};

/* The first `limit` rows, after a line that names the hottest. */
void wisp_print_rows(const struct wisp_page *page, const struct wisp_selection *selection, enum wisp_grouping grouping,
                     const struct wisp_rows *rows, size_t limit);
/* Prunes the tree of what is below `least_percent`. */
void wisp_print_tree(const struct wisp_page *page, const struct wisp_selection *selection, struct wisp_tree *tree,
                     bool of_callers, double least_percent);

/* For both of those: what was profiled, and how much of it there is. */
void wisp_print_description(const struct wisp_page *page, const struct wisp_selection *selection);
/* Prints a name in the columns that are left, if the page clips. Returns the columns used. */
size_t wisp_print_name(const struct wisp_page *page, const char *name, size_t columns_left);
