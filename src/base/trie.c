#include "base/trie.h"

bool wisp_trie_add(struct wisp_trie *trie, uint32_t parent, uint32_t key, uint32_t child)
{
    while (trie->first_edges.count <= parent)
        if (!WISP_PUSH(&trie->first_edges, (struct wisp_trie_edge){0}))
            return false;
    struct wisp_trie_edge *first = &trie->first_edges.items[parent];
    if (first->child)
        return wisp_map_put(&trie->other_edges, parent, key, child);
    *first = (struct wisp_trie_edge){key, child};
    return true;
}

void wisp_trie_free(struct wisp_trie *trie)
{
    WISP_FREE_VECTOR(&trie->first_edges);
    wisp_map_free(&trie->other_edges);
}
