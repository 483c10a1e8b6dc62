#include "profile/tree.h"

#include "base/text.h"
#include "base/trie.h"

struct builder {
    const struct wisp_profile *profile;
    struct wisp_tree *tree;
    struct wisp_trie children;
    struct wisp_map namesakes; /* the address of a name to the first function that has it, plus one */
    bool by_name;
};

/* WISP_NONE when out of memory. */
static uint32_t first_namesake(struct builder *builder, uint32_t function)
{
    uintptr_t name = (uintptr_t)builder->profile->functions.items[function].name;
    uint32_t number = wisp_map_get(&builder->namesakes, name, 0);
    if (!number && wisp_map_put(&builder->namesakes, name, 0, function + 1))
        return function;
    return number - 1;
}

/* 0 when out of memory. */
static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t function)
{
    uint32_t key = builder->by_name ? first_namesake(builder, function) : function;
    uint32_t node = wisp_trie_get(&builder->children, parent, key);
    if (node || key == WISP_NONE)
        return node;
    node = (uint32_t)builder->tree->count;
    return WISP_PUSH(builder->tree, (struct wisp_node){.function = function, .parent = parent}) &&
                   wisp_trie_add(&builder->children, parent, key, node)
               ? node
               : 0;
}

static void free_builder(struct builder *builder)
{
    wisp_trie_free(&builder->children);
    wisp_map_free(&builder->namesakes);
}

struct ranked {
    uint64_t weight;
    uint32_t node;
};

static int compare_coldest_first(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    return a->weight != b->weight ? WISP_COMPARE(a->weight, b->weight) : WISP_COMPARE(b->node, a->node);
}

/* Sums each node's total into its ancestors, and links those that have samples. */
static bool link_nodes(struct wisp_tree *tree)
{
    struct wisp_node *nodes = tree->items;
    WISP_SCOPED_MEMORY struct ranked *order = malloc(tree->count * sizeof(*order));
    if (!order)
        return false;
    size_t count = 0;
    for (uint32_t node = (uint32_t)tree->count - 1; node > 0; node--) {
        wisp_amount_add(&nodes[nodes[node].parent].total, nodes[node].total);
        if (nodes[node].total.samples > 0)
            order[count++] = (struct ranked){nodes[node].total.weight, node};
    }
    qsort(order, count, sizeof(*order), compare_coldest_first);
    for (size_t i = 0; i < count; i++) {
        struct wisp_node *node = &nodes[order[i].node];
        node->next_sibling = nodes[node->parent].first_child;
        nodes[node->parent].first_child = order[i].node;
    }
    return true;
}

static bool add_callees(struct builder *builder, const struct wisp_selection *selection)
{
    const struct wisp_profile *profile = builder->profile;
    WISP_SCOPED_MEMORY uint32_t *node_of = malloc((profile->stacks.count + 1) * sizeof(uint32_t));
    for (uint32_t stack = 0; node_of && stack < profile->stacks.count; stack++) {
        uint32_t parent = profile->stacks.items[stack].parent;
        node_of[stack] =
            child_of(builder, parent == WISP_NONE ? 0 : node_of[parent], wisp_stack_function(profile, stack));
        if (!node_of[stack])
            return false;
        struct wisp_node *node = &builder->tree->items[node_of[stack]];
        wisp_amount_add(&node->self, selection->of_stack.items[stack]);
        node->total = node->self;
    }
    return node_of != NULL;
}

bool wisp_make_call_tree(const struct wisp_selection *selection, bool by_name, struct wisp_tree *tree)
{
    struct builder builder = {.profile = selection->profile, .tree = tree, .by_name = by_name};
    bool had_memory = WISP_PUSH(tree, (struct wisp_node){.function = WISP_NONE}) && add_callees(&builder, selection);
    free_builder(&builder);
    return had_memory && link_nodes(tree);
}

static const char *name_at(const struct wisp_profile *profile, uint32_t stack)
{
    return profile->functions.items[wisp_stack_function(profile, stack)].name;
}

/* From the innermost call of the function outwards. Its calls of itself are passed over: they tell nothing. */
static bool add_callers(struct builder *builder, uint32_t leaf, struct wisp_amount amount, const char *name)
{
    const struct wisp_profile *profile = builder->profile;
    uint32_t stack = leaf;
    while (stack != WISP_NONE && name_at(profile, stack) != name)
        stack = profile->stacks.items[stack].parent;
    if (stack == WISP_NONE)
        return true;
    uint32_t node = child_of(builder, 0, wisp_stack_function(profile, stack));
    if (stack == leaf)
        wisp_amount_add(&builder->tree->items[node].self, amount);
    while (stack != WISP_NONE && name_at(profile, stack) == name)
        stack = profile->stacks.items[stack].parent;
    for (; node && stack != WISP_NONE; stack = profile->stacks.items[stack].parent)
        node = child_of(builder, node, wisp_stack_function(profile, stack));
    wisp_amount_add(&builder->tree->items[node].total, amount);
    return node != 0;
}

bool wisp_make_caller_tree(const struct wisp_selection *selection, const char *name, struct wisp_tree *tree)
{
    struct builder builder = {.profile = selection->profile, .tree = tree};
    bool had_memory = WISP_PUSH(tree, (struct wisp_node){.function = WISP_NONE});
    for (uint32_t leaf = 0; had_memory && leaf < selection->of_stack.count; leaf++)
        if (selection->of_stack.items[leaf].samples > 0)
            had_memory = add_callers(&builder, leaf, selection->of_stack.items[leaf], name);
    free_builder(&builder);
    return had_memory && link_nodes(tree);
}

enum closeness {
    UNRELATED,
    PART,
    UNQUALIFIED,
    WITHOUT_PARAMETERS,
    EQUAL
};

static enum closeness closeness_of(const char *name, const char *typed)
{
    const char *found = strstr(name, typed);
    if (!found)
        return UNRELATED;
    if (strcmp(name, typed) == 0)
        return EQUAL;
    const char *parameters = name + strcspn(name, "(");
    for (; found && *typed; found = strstr(found + 1, typed)) {
        const char *end = found + strlen(typed);
        if (found == name && *end == '(')
            return WITHOUT_PARAMETERS;
        if (found > name && found[-1] == ':' && (end == parameters || *end == '\0'))
            return UNQUALIFIED;
    }
    return PART;
}

bool wisp_match_functions(const struct wisp_selection *selection, const char *typed, struct wisp_rows *matches,
                          struct wisp_error *error)
{
    if (!wisp_make_rows(selection, WISP_BY_FUNCTION, matches))
        return wisp_fail_memory(error);
    struct wisp_suggestion suggestion = {.typed = typed};
    enum closeness closest = PART;
    size_t kept = 0;
    WISP_FOR_EACH (row, matches) {
        const char *name = selection->profile->functions.items[row->item].name;
        enum closeness closeness = closeness_of(name, typed);
        wisp_suggest(&suggestion, name);
        if (closeness > closest) {
            closest = closeness;
            kept = 0;
        }
        if (closeness == closest)
            matches->items[kept++] = *row;
    }
    matches->count = kept;
    if (kept == 0 && suggestion.best)
        return wisp_fail(error, "no function '%s' has samples; did you mean '%s'?", typed, suggestion.best);
    return kept > 0 || wisp_fail(error, "no function '%s' has samples; to list them: wisprof report --all", typed);
}

const char *wisp_find_function(const struct wisp_selection *selection, const char *typed, struct wisp_error *error)
{
    const struct wisp_profile_function *functions = selection->profile->functions.items;
    struct wisp_rows matches = {0};
    bool found = wisp_match_functions(selection, typed, &matches, error);
    const char *best = NULL;
    for (size_t i = 0; found && i < matches.count; i++) {
        const char *name = functions[matches.items[i].item].name;
        if (best && name != best)
            found =
                wisp_fail(error, "'%s' fits several functions, such as '%.140s' and '%.140s'; give more of the name",
                          typed, best, name);
        best = name;
    }
    WISP_FREE_VECTOR(&matches);
    return found ? best : NULL;
}

uint32_t wisp_tree_next(const struct wisp_tree *tree, uint32_t node, size_t *depth)
{
    if (tree->items[node].first_child) {
        ++*depth;
        return tree->items[node].first_child;
    }
    for (; node && !tree->items[node].next_sibling; node = tree->items[node].parent)
        --*depth;
    return tree->items[node].next_sibling;
}

size_t wisp_tree_prune(struct wisp_tree *tree, uint64_t least_weight)
{
    size_t pruned = 0;
    size_t depth = 0;
    uint32_t node = 0;
    do {
        uint32_t *link = &tree->items[node].first_child;
        while (*link && tree->items[*link].total.weight >= least_weight)
            link = &tree->items[*link].next_sibling;
        for (uint32_t cold = *link; cold; cold = tree->items[cold].next_sibling)
            pruned++;
        *link = 0;
        node = wisp_tree_next(tree, node, &depth);
    } while (node);
    return pruned;
}
