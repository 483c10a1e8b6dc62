#include "profile/compare_lines.h"

#include "base/map.h"

/* A pair is worth less than 1, and half of that with this many samples. So heat that moved is not taken for an edit. */
#define SAMPLES_OF_HALF_WORTH 3.0F
#define COST_OF_FIRST_SHIFT 0.2F
#define COST_OF_FURTHER_SHIFT 0.6F
/* Beyond this, lines are paired by their numbers. */
#define MOST_PAIRS (UINT64_C(1) << 22)

/* The best run of pairs that ends in one pair. Pairs are numbered from 1, and 0 is the empty run. */
struct run {
    float worth;
    uint32_t previous;
};

struct search {
    struct wisp_sampled_lines before, after;
    struct run *runs;
    uint32_t *best_before;    /* for each new line: among the earlier old lines, and the earlier new ones */
    struct wisp_map by_shift; /* the best run whose last pair has that shift */
};

static void pair(struct wisp_sampled_line *before, struct wisp_sampled_line *after)
{
    before->partner = after->number;
    after->partner = before->number;
}

static void pair_by_number(struct wisp_sampled_lines before, struct wisp_sampled_lines after)
{
    for (size_t i = 0, j = 0; i < before.count && j < after.count;) {
        int order = WISP_COMPARE(before.items[i]->number, after.items[j]->number);
        if (order == 0)
            pair(before.items[i], after.items[j]);
        i += order <= 0;
        j += order >= 0;
    }
}

static uint32_t pair_number(const struct search *search, size_t i, size_t j)
{
    return (uint32_t)(i * search->after.count + j + 1);
}

static uint32_t better(const struct search *search, uint32_t a, uint32_t b)
{
    return search->runs[b].worth > search->runs[a].worth ? b : a;
}

static void consider(struct run *run, const struct search *search, uint32_t previous, float cost)
{
    if (previous && search->runs[previous].worth - cost > run->worth)
        *run = (struct run){search->runs[previous].worth - cost, previous};
}

static bool extend(struct search *search, size_t i, size_t j)
{
    const struct wisp_sampled_line *before = search->before.items[i];
    const struct wisp_sampled_line *after = search->after.items[j];
    uint32_t shift = after->number - before->number;
    uint32_t same_shift = wisp_map_get(&search->by_shift, 0, shift);
    uint32_t number = pair_number(search, i, j);
    struct run *run = &search->runs[number];
    run->worth = shift ? -COST_OF_FIRST_SHIFT : 0;
    consider(run, search, same_shift, 0);
    consider(run, search, search->best_before[j], COST_OF_FURTHER_SHIFT);
    float samples = (float)WISP_MIN(before->samples, after->samples);
    run->worth += samples / (samples + SAMPLES_OF_HALF_WORTH);
    return wisp_map_put(&search->by_shift, 0, shift, number);
}

static bool find_best_run(struct search *search)
{
    size_t columns = search->after.count;
    for (size_t i = 0; i < search->before.count; i++) {
        for (size_t j = 0; j < columns; j++)
            if (!extend(search, i, j))
                return false;
        uint32_t *best = search->best_before;
        for (size_t j = 0; j < columns; j++)
            best[j + 1] = better(search, better(search, best[j + 1], best[j]), pair_number(search, i, j));
    }
    for (uint32_t number = search->best_before[columns]; columns && number; number = search->runs[number].previous)
        pair(search->before.items[(number - 1) / columns], search->after.items[(number - 1) % columns]);
    return true;
}

bool wisp_pair_lines(struct wisp_sampled_lines before, struct wisp_sampled_lines after)
{
    if ((uint64_t)before.count * after.count > MOST_PAIRS) {
        pair_by_number(before, after);
        return true;
    }
    WISP_SCOPED_MEMORY struct run *runs = calloc(before.count * after.count + 1, sizeof(*runs));
    WISP_SCOPED_MEMORY uint32_t *best_before = calloc(after.count + 1, sizeof(*best_before));
    struct search search = {.before = before, .after = after, .runs = runs, .best_before = best_before};
    bool had_memory = runs && best_before && find_best_run(&search);
    wisp_map_free(&search.by_shift);
    return had_memory;
}
