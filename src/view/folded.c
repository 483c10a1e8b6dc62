#include "view/folded.h"

#include "base/buffer.h"
#include "base/text.h"
#include "profile/tree.h"

/* The names of the stack so far. */
struct line {
    struct wisp_buffer text;
    WISP_VECTOR(size_t) ends; /* of the name at each depth */
};

static bool set_name(struct line *line, size_t depth, const char *name)
{
    line->ends.count = WISP_MIN(line->ends.count, depth - 1);
    line->text.size = line->ends.count > 0 ? line->ends.items[line->ends.count - 1] : 0;
    if (depth > 1)
        wisp_put_bytes(&line->text, ";", 1);
    size_t size = strlen(name) + 1;
    char *copy = wisp_buffer_extend(&line->text, size);
    if (!copy)
        return false;
    memcpy(copy, name, size);
    for (char *separator = strchr(copy, ';'); separator; separator = strchr(separator, ';'))
        *separator = ':';
    return WISP_PUSH(&line->ends, line->text.size - 1);
}

bool wisp_write_folded(FILE *out, const struct wisp_selection *selection)
{
    struct wisp_tree tree = {0};
    struct line line = {0};
    struct wisp_amount all = selection->total;
    bool had_memory = wisp_make_call_tree(selection, true, &tree);
    size_t depth = 0;
    for (uint32_t node = 0; had_memory && (node = wisp_tree_next(&tree, node, &depth)) != 0;) {
        struct wisp_amount self = tree.items[node].self;
        double units =
            all.weight ? (double)self.weight * (double)all.samples / (double)all.weight : (double)self.samples;
        had_memory = set_name(&line, depth, selection->profile->functions.items[tree.items[node].function].name);
        if (had_memory && units > 0.5) {
            wisp_text_print(out, (const char *)line.text.data);
            fprintf(out, " %.0f\n", units);
        }
    }
    wisp_buffer_free(&line.text);
    WISP_FREE_VECTOR(&line.ends);
    WISP_FREE_VECTOR(&tree);
    return had_memory;
}
