/*
 * A small tree indents each call. Real stacks are too deep for that, so in a deep tree an only child stays in its
 * parent's column, and only a choice of several branches indents.
 */
#include "base/text.h"
#include "view/text_report.h"

enum {
    NUMBERS_WIDTH = 16,
    STEP = 2, /* columns for each level */
    DEEPEST_FULLY_INDENTED = 16,
    MAX_DRAWN_LEVELS = 24,
};

struct printer {
    const struct wisp_page *page;
    const struct wisp_selection *selection;
    const struct wisp_tree *tree;
    bool is_deep;
};

static bool is_only_child(const struct wisp_tree *tree, uint32_t node)
{
    return !tree->items[node].next_sibling && tree->items[tree->items[node].parent].first_child == node;
}

static bool indents(const struct printer *printer, uint32_t node)
{
    const struct wisp_tree *tree = printer->tree;
    return tree->items[node].parent != 0 && !(printer->is_deep && is_only_child(tree, node));
}

/* Draws the lines that lead to a node, and returns the columns used. */
static size_t print_branches(const struct printer *printer, uint32_t node)
{
    const struct wisp_node *nodes = printer->tree->items;
    char text[MAX_DRAWN_LEVELS * STEP + 1] = {0};
    char *start = text + sizeof(text) - 1;
    for (uint32_t level = node; level; level = nodes[level].parent) {
        if (!indents(printer, level))
            continue;
        if (start == text) {
            start[0] = start[1] = '.'; /* there are more levels than room */
            break;
        }
        bool more_follow = nodes[level].next_sibling != 0;
        start -= STEP;
        start[0] = more_follow ? '|' : ' ';
        start[1] = level == node ? '-' : ' ';
        if (level == node && !more_follow)
            start[0] = '`';
    }
    fputs(start, printer->page->out);
    return strlen(start);
}

/* Follows a function's calls of itself, for as long as nothing else happens. Returns the last. */
static uint32_t follow_recursion(const struct wisp_tree *tree, uint32_t node, size_t *calls)
{
    for (*calls = 1;; ++*calls) {
        const struct wisp_node *outer = &tree->items[node];
        uint32_t inner = outer->first_child;
        if (!inner || tree->items[inner].function != outer->function ||
            tree->items[inner].total.samples != outer->total.samples)
            return node;
        node = inner;
    }
}

/* Returns the last node that the line stands for. */
static uint32_t print_line(const struct printer *printer, uint32_t node)
{
    const struct wisp_page *page = printer->page;
    const struct wisp_profile *profile = printer->selection->profile;
    const struct wisp_node *nodes = printer->tree->items;
    uint64_t all = printer->selection->total.weight;
    size_t calls = 1;
    uint32_t last = printer->is_deep ? follow_recursion(printer->tree, node, &calls) : node;

    fprintf(page->out, "%5.1f%% ", wisp_percent(nodes[node].total.weight, all));
    if (nodes[last].self.samples > 0)
        fprintf(page->out, "%6.1f%%  ", wisp_percent(nodes[last].self.weight, all));
    else
        fprintf(page->out, "%9s", "");
    size_t used = NUMBERS_WIDTH + print_branches(printer, node);
    const struct wisp_profile_function *function = &profile->functions.items[nodes[node].function];
    used += wisp_print_name(page, function->name, page->width - WISP_MIN(used, page->width));
    if (calls > 1)
        fprintf(page->out, " (%zu calls deep)", calls);

    /* The image is named where it changes, if there is room and the name does not say it. */
    uint32_t parent = nodes[node].parent;
    const char *image = wisp_function_image_name(profile, nodes[node].function);
    bool is_new_image = !parent || profile->functions.items[nodes[parent].function].image != function->image;
    if (is_new_image && *image && function->has_symbol &&
        (!page->clips_names || used + wisp_text_width(image) + strlen("  in ") <= page->width)) {
        fputs("  in ", page->out);
        wisp_text_print(page->out, image);
    }
    fputc('\n', page->out);
    return last;
}

static bool is_deep(const struct wisp_tree *tree)
{
    size_t depth = 0;
    for (uint32_t node = wisp_tree_next(tree, 0, &depth); node; node = wisp_tree_next(tree, node, &depth))
        if (depth > DEEPEST_FULLY_INDENTED)
            return true;
    return false;
}

void wisp_print_tree(const struct wisp_page *page, const struct wisp_selection *selection, struct wisp_tree *tree,
                     bool of_callers, double least_percent)
{
    size_t pruned = wisp_tree_prune(tree, (uint64_t)((double)tree->items[0].total.weight * least_percent / 100));
    struct printer printer = {page, selection, tree, is_deep(tree)};
    wisp_print_description(page, selection);
    fprintf(page->out, "\n total    self  function, then %s\n", of_callers ? "its callers" : "what it calls");
    if (printer.is_deep)
        fprintf(page->out, "%*s(where there is only one, it follows in the same column)\n", NUMBERS_WIDTH, "");

    size_t depth = 0; /* of no use here, since a line may stand for several nodes */
    for (uint32_t node = wisp_tree_next(tree, 0, &depth); node; node = wisp_tree_next(tree, node, &depth))
        node = print_line(&printer, node);
    if (pruned)
        fprintf(page->out, "%s branch%s below %g%% left out; --all shows everything\n", wisp_format_count(pruned).text,
                pruned == 1 ? "" : "es", least_percent);
}
