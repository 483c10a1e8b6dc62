#include "profile/annotation.h"

enum table {
    LINES,
    CALLS,
    INLINED,
    HOLDERS,
    SPOTS,
    TABLE_COUNT
};

struct tally {
    const struct wisp_profile *profile;
    struct wisp_annotation *annotation;
    struct wisp_heats *tables[TABLE_COUNT];
    struct wisp_map places[TABLE_COUNT];
    /* The samples in hand. */
    uint32_t leaf;
    struct wisp_amount amount;
};

/* A recursive function's samples count once. */
static void warm(const struct tally *tally, struct wisp_heat *heat, bool is_self)
{
    if (heat->counted_for == tally->leaf + 1)
        return;
    heat->counted_for = tally->leaf + 1;
    wisp_amount_add(&heat->total, tally->amount);
    if (is_self)
        wisp_amount_add(&heat->self, tally->amount);
}

static bool count(struct tally *tally, enum table table, uint64_t key, uint32_t item, bool is_self)
{
    struct wisp_heats *heats = tally->tables[table];
    if (!wisp_map_get(&tally->places[table], key, item) &&
        !(WISP_PUSH(heats, (struct wisp_heat){.key = key, .item = item}) &&
          wisp_map_put(&tally->places[table], key, item, (uint32_t)heats->count)))
        return false;
    warm(tally, &heats->items[wisp_map_get(&tally->places[table], key, item) - 1], is_self);
    return true;
}

/* `callee` is the stack one frame further in, or WISP_NONE. `holds_leaf`: no real call lies further in. */
static bool count_frame(struct tally *tally, uint32_t stack, uint32_t callee, bool holds_leaf)
{
    const struct wisp_profile *profile = tally->profile;
    uint32_t index = profile->stacks.items[stack].frame;
    const struct wisp_profile_frame *frame = &profile->frames.items[index];
    uint32_t holder = profile->frames.items[wisp_real_frame(profile, index)].function;
    bool is_leaf = callee == WISP_NONE;
    warm(tally, &tally->annotation->whole, is_leaf);
    return count(tally, LINES, 0, frame->line, is_leaf) && count(tally, HOLDERS, 0, holder, holds_leaf) &&
           count(tally, SPOTS, wisp_lookup_offset(frame->offset, frame->flags), holder, holds_leaf) &&
           (is_leaf || count(tally, CALLS, frame->line, wisp_stack_function(profile, callee), false)) &&
           (is_leaf || !holds_leaf || count(tally, INLINED, 0, wisp_stack_line(profile, tally->leaf), true)) &&
           (!(frame->flags & WISP_FRAME_THUMB) || wisp_map_put(&tally->annotation->thumb_functions, holder, 0, 1));
}

static bool count_stack(struct tally *tally)
{
    const struct wisp_profile *profile = tally->profile;
    bool holds_leaf = true;
    uint32_t callee = WISP_NONE;
    for (uint32_t stack = tally->leaf; stack != WISP_NONE; stack = profile->stacks.items[stack].parent) {
        const struct wisp_profile_frame *frame = &profile->frames.items[profile->stacks.items[stack].frame];
        if (frame->function == tally->annotation->function && !count_frame(tally, stack, callee, holds_leaf))
            return false;
        holds_leaf = holds_leaf && frame->inlined_in != WISP_NONE;
        callee = stack;
    }
    return true;
}

static int compare_by_key_then_heat(const void *left, const void *right)
{
    const struct wisp_heat *a = left;
    const struct wisp_heat *b = right;
    if (a->key != b->key)
        return WISP_COMPARE(a->key, b->key);
    return a->total.weight != b->total.weight ? WISP_COMPARE(b->total.weight, a->total.weight)
                                              : WISP_COMPARE(a->item, b->item);
}

static int compare_by_item_then_key(const void *left, const void *right)
{
    const struct wisp_heat *a = left;
    const struct wisp_heat *b = right;
    return a->item != b->item ? WISP_COMPARE(a->item, b->item) : WISP_COMPARE(a->key, b->key);
}

/* Files come in the order of the profile's strings, and code without a file last. */
static void sort_lines(const struct wisp_profile *profile, struct wisp_heats *lines)
{
    WISP_FOR_EACH (heat, lines) {
        const struct wisp_profile_line *line = &profile->lines.items[heat->item];
        uint64_t file = line->file ? wisp_interner_find(&profile->strings, line->file, strlen(line->file)) : UINT32_MAX;
        heat->key = file << 32 | line->number;
    }
    WISP_SORT(lines, compare_by_key_then_heat);
}

bool wisp_annotate(struct wisp_annotation *annotation, const struct wisp_selection *selection, uint32_t function)
{
    annotation->function = function;
    struct tally tally = {
        .profile = selection->profile,
        .annotation = annotation,
        .tables = {&annotation->lines, &annotation->calls, &annotation->inlined, &annotation->holders,
                   &annotation->spots},
    };
    bool had_memory = true;
    for (; had_memory && tally.leaf < selection->of_stack.count; tally.leaf++) {
        tally.amount = selection->of_stack.items[tally.leaf];
        had_memory = tally.amount.samples == 0 || count_stack(&tally);
    }
    for (size_t i = 0; i < TABLE_COUNT; i++)
        wisp_map_free(&tally.places[i]);
    sort_lines(selection->profile, &annotation->lines);
    WISP_SORT(&annotation->calls, compare_by_key_then_heat);
    WISP_SORT(&annotation->inlined, compare_by_key_then_heat);
    WISP_SORT(&annotation->holders, compare_by_key_then_heat);
    WISP_SORT(&annotation->spots, compare_by_item_then_key);
    return had_memory;
}

void wisp_annotation_free(struct wisp_annotation *annotation)
{
    WISP_FREE_VECTOR(&annotation->lines);
    WISP_FREE_VECTOR(&annotation->calls);
    WISP_FREE_VECTOR(&annotation->inlined);
    WISP_FREE_VECTOR(&annotation->holders);
    WISP_FREE_VECTOR(&annotation->spots);
    wisp_map_free(&annotation->thumb_functions);
}
