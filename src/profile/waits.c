#include "profile/waits.h"

static int compare_lengths(const void *left, const void *right)
{
    const struct wisp_wait *a = left;
    const struct wisp_wait *b = right;
    if (a->length != b->length)
        return WISP_COMPARE(b->length, a->length);
    return a->to != b->to ? WISP_COMPARE(a->to, b->to) : WISP_COMPARE(a->thread, b->thread);
}

/* A later piece knows more, but may lie outside the range of time, and then has no cell. */
static void extend(struct wisp_wait *wait, struct wisp_wait piece)
{
    if (piece.cell == WISP_NONE)
        piece.cell = wait->cell;
    if (piece.waker == WISP_NONE) {
        piece.waker = wait->waker;
        piece.waker_stack = wait->waker_stack;
    }
    *wait = piece;
}

/* The pieces of a wait agree in when it began, which may be before the recording did. Its thread may be renamed. */
static bool join_pieces(const struct wisp_profile *profile, struct wisp_waits_list *list)
{
    struct wisp_map open = {0};
    bool had_memory = true;
    for (size_t i = 0; had_memory && i < profile->waits.count; i++) {
        const struct wisp_wait *piece = &profile->waits.items[i];
        const struct wisp_profile_thread *thread = &profile->threads.items[piece->thread];
        uint64_t key = (piece->to - piece->length) * WISP_STATE_COUNT + piece->state + (uintptr_t)thread->device;
        uint32_t number = wisp_map_get(&open, key, thread->tid);
        if (number)
            extend(&list->items[number - 1], *piece);
        else
            had_memory = WISP_PUSH(list, *piece) &&
                         (!piece->goes_on || wisp_map_put(&open, key, thread->tid, (uint32_t)list->count));
    }
    wisp_map_free(&open);
    return had_memory;
}

bool wisp_list_waits(const struct wisp_selection *selection, struct wisp_waits_list *list)
{
    WISP_SCOPED_MEMORY bool *is_selected = wisp_mark_cells(selection, selection->event);
    if (!is_selected || !join_pieces(selection->profile, list))
        return false;
    size_t kept = 0;
    WISP_FOR_EACH (wait, list)
        if (wait->cell != WISP_NONE && is_selected[wait->cell])
            list->items[kept++] = *wait;
    list->count = kept;
    WISP_SORT(list, compare_lengths);
    return true;
}
