#include "profile/rows.h"

const char *const wisp_grouping_names[WISP_GROUPING_COUNT + 1] = {
    [WISP_BY_FUNCTION] = "function", [WISP_BY_IMAGE] = "image",     [WISP_BY_LINE] = "line",
    [WISP_BY_THREAD] = "thread",     [WISP_BY_PROCESS] = "process", [WISP_BY_CPU] = "cpu",
    [WISP_BY_DEVICE] = "device",
};

static int compare_rows(const void *left, const void *right)
{
    const struct wisp_row *a = left;
    const struct wisp_row *b = right;
    if (a->self.weight != b->self.weight)
        return WISP_COMPARE(b->self.weight, a->self.weight);
    if (a->total.weight != b->total.weight)
        return WISP_COMPARE(b->total.weight, a->total.weight);
    return WISP_COMPARE(a->item, b->item);
}

static bool group_by_code(const struct wisp_selection *selection, enum wisp_grouping grouping, struct wisp_rows *rows)
{
    const struct wisp_profile *profile = selection->profile;
    uint32_t (*item_of)(const struct wisp_profile *, uint32_t) = wisp_stack_function;
    size_t count = profile->functions.count;
    if (grouping == WISP_BY_IMAGE) {
        item_of = wisp_stack_image;
        count = profile->images.count;
    } else if (grouping == WISP_BY_LINE) {
        item_of = wisp_stack_line;
        count = profile->lines.count;
    }
    WISP_SCOPED_MEMORY uint32_t *counted_for = calloc(count + 1, sizeof(uint32_t)); /* the last stack, plus one */
    rows->items = calloc(count + 1, sizeof(struct wisp_row));
    if (!counted_for || !rows->items)
        return false;

    for (uint32_t leaf = 0; leaf < selection->of_stack.count; leaf++) {
        struct wisp_amount amount = selection->of_stack.items[leaf];
        bool is_innermost = true; /* the mark of a state is in no image */
        for (uint32_t stack = leaf; amount.samples > 0 && stack != WISP_NONE;
             stack = profile->stacks.items[stack].parent) {
            uint32_t item = item_of(profile, stack);
            if (item == WISP_NONE || counted_for[item] == leaf + 1)
                continue;
            counted_for[item] = leaf + 1;
            rows->items[item].item = item;
            wisp_amount_add(&rows->items[item].total, amount);
            if (is_innermost)
                wisp_amount_add(&rows->items[item].self, amount);
            is_innermost = false;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (rows->items[i].total.samples > 0)
            rows->items[rows->count++] = rows->items[i];
    return true;
}

static bool group_by_task(const struct wisp_selection *selection, enum wisp_grouping grouping, struct wisp_rows *rows)
{
    const struct wisp_profile *profile = selection->profile;
    const struct wisp_cells *cells = profile->task_cells.count > 0 ? &profile->task_cells : &selection->cells;
    struct wisp_interner places = {0};
    bool had_memory = true;
    WISP_FOR_EACH (cell, cells) {
        if (profile->sources.items[cell->source].event != selection->event)
            continue;
        /* A process that execs another program gets a row under each name. */
        const struct wisp_profile_thread *thread = &profile->threads.items[cell->thread];
        struct {
            uintptr_t device, name, id;
        } key = {.device = (uintptr_t)thread->device};
        struct wisp_row row = {.item = cell->thread};
        if (grouping == WISP_BY_CPU) {
            key.device = 0;
            key.id = row.item = cell->cpu;
        } else if (grouping != WISP_BY_DEVICE) {
            key.name = (uintptr_t)(grouping == WISP_BY_THREAD ? thread->name : thread->process_name);
            key.id = grouping == WISP_BY_THREAD ? thread->tid : thread->pid;
        }
        uint32_t place = wisp_intern(&places, &key, sizeof(key));
        had_memory = place && (place <= rows->count || WISP_PUSH(rows, row));
        if (!had_memory)
            break;
        struct wisp_row *sum = &rows->items[place - 1];
        wisp_amount_add(&sum->self, cell->amount);
        sum->total = sum->self;
    }
    wisp_interner_free(&places);
    return had_memory;
}

bool wisp_make_rows(const struct wisp_selection *selection, enum wisp_grouping grouping, struct wisp_rows *rows)
{
    bool by_code = grouping <= WISP_BY_LINE;
    if (!(by_code ? group_by_code(selection, grouping, rows) : group_by_task(selection, grouping, rows)))
        return false;
    WISP_SORT(rows, compare_rows);
    return true;
}
