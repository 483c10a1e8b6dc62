#include "profile/compare_edits.h"

bool wisp_edits_count(struct wisp_edits *edits, struct wisp_line_place place, uint64_t samples)
{
    uint32_t number = wisp_intern(&edits->places, &place, sizeof(place));
    if (!number ||
        (number > edits->lines.count && !WISP_PUSH(&edits->lines, (struct wisp_sampled_line){.number = place.number})))
        return false;
    edits->lines.items[number - 1].samples += samples;
    return true;
}

struct entry {
    struct wisp_line_place place;
    struct wisp_sampled_line *line;
};

static int compare_entries(const void *left, const void *right)
{
    const struct wisp_line_place *a = left;
    const struct wisp_line_place *b = right;
    if (a->function != b->function)
        return WISP_COMPARE(a->function, b->function);
    return a->side != b->side ? WISP_COMPARE(a->side, b->side) : WISP_COMPARE(a->number, b->number);
}

bool wisp_edits_pair(struct wisp_edits *edits)
{
    size_t count = edits->lines.count;
    WISP_SCOPED_MEMORY struct entry *entries = calloc(count + 1, sizeof(*entries));
    WISP_SCOPED_MEMORY struct wisp_sampled_line **lines = calloc(count + 1, sizeof(struct wisp_sampled_line *));
    if (!entries || !lines)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        memcpy(&entries[i].place, wisp_interned(&edits->places, i + 1).data, sizeof(entries[i].place));
        entries[i].line = &edits->lines.items[i];
    }
    qsort(entries, count, sizeof(*entries), compare_entries);

    for (size_t start = 0, end = 0; start < count; start = end) {
        size_t old_count = 0;
        for (; end < count && entries[end].place.function == entries[start].place.function; end++) {
            lines[end] = entries[end].line;
            old_count += entries[end].place.side == WISP_OLD;
        }
        if (!wisp_pair_lines((struct wisp_sampled_lines){lines + start, old_count},
                             (struct wisp_sampled_lines){lines + start + old_count, end - start - old_count}))
            return false;
    }
    return true;
}

uint32_t wisp_edits_partner(const struct wisp_edits *edits, struct wisp_line_place place)
{
    uint32_t number = wisp_interner_find(&edits->places, &place, sizeof(place));
    return number ? edits->lines.items[number - 1].partner : 0;
}

void wisp_edits_free(struct wisp_edits *edits)
{
    wisp_interner_free(&edits->places);
    WISP_FREE_VECTOR(&edits->lines);
}
