/*
 * The edges of a tree whose nodes are numbered densely: from a parent and a key to a child that is not 0.
 * Most nodes of a call tree have one child, which is kept by the parent's number, so a walk seldom leaves the cache.
 * Zero-initialise.
 */
#pragma once

#include "base/map.h"
#include "base/vector.h"

struct wisp_trie_edge {
    uint32_t key, child;
};

struct wisp_trie {
    WISP_VECTOR(struct wisp_trie_edge) first_edges; /* by parent */
    struct wisp_map other_edges;
};

/* The child, or 0. */
static inline uint32_t wisp_trie_get(const struct wisp_trie *trie, uint32_t parent, uint32_t key)
{
    if (parent >= trie->first_edges.count)
        return 0;
    struct wisp_trie_edge first = trie->first_edges.items[parent];
    return !first.child || first.key == key ? first.child : wisp_map_get(&trie->other_edges, parent, key);
}

/* Adds an edge that is not there yet. False when out of memory. */
bool wisp_trie_add(struct wisp_trie *trie, uint32_t parent, uint32_t key, uint32_t child);
/* Leaves it empty and ready for use. */
void wisp_trie_free(struct wisp_trie *trie);

static inline size_t wisp_trie_bytes(const struct wisp_trie *trie)
{
    return trie->first_edges.capacity * sizeof(struct wisp_trie_edge) + wisp_map_bytes(&trie->other_edges);
}
