/* A selection as a tree of functions: of callees from the roots, or of callers from one function. */
#pragma once

#include "profile/rows.h"

/* Node 0 is the root, and stands for no function. As a link, 0 means none. Children come hottest first. */
struct wisp_node {
    uint32_t function;
    uint32_t parent, first_child, next_sibling;
    struct wisp_amount self, total;
};

struct wisp_tree {
    struct wisp_node *items;
    size_t count, capacity;
};

/* Each fills a zeroed tree, and returns false when out of memory. `by_name` joins functions that share a name. */
bool wisp_make_call_tree(const struct wisp_selection *selection, bool by_name, struct wisp_tree *tree);
/* `name` is a function's own. Only its top nodes have a `self`. */
bool wisp_make_caller_tree(const struct wisp_selection *selection, const char *name, struct wisp_tree *tree);

/*
 * Fills zeroed rows with the functions that have samples and fit `typed` best: by the whole name, without parameters,
 * without namespaces and classes either, or by a part. Fails if there is none. Free the rows even then.
 */
bool wisp_match_functions(const struct wisp_selection *selection, const char *typed, struct wisp_rows *matches,
                          struct wisp_error *error);
/* Their name, if they have only one. */
const char *wisp_find_function(const struct wisp_selection *selection, const char *typed, struct wisp_error *error);

/* The node after `node` from top to bottom, or 0. It keeps *depth up to date. Start at node 0. */
uint32_t wisp_tree_next(const struct wisp_tree *tree, uint32_t node, size_t *depth);
/* Unlinks the nodes that weigh less, and returns how many of them were children of those that stay. */
size_t wisp_tree_prune(struct wisp_tree *tree, uint64_t least_weight);
