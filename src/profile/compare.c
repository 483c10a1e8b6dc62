#include "profile/compare.h"

#include <math.h>

#include "profile/compare_terms.h"

const char *const wisp_basis_names[WISP_BASIS_COUNT + 1] = {
    [WISP_BASIS_AUTO] = "auto",
    [WISP_BASIS_TIME] = "time",
    [WISP_BASIS_SHARE] = "share",
};

/* The samples of each row in each run. Runs are numbered through, the old ones first. */
struct tally {
    struct wisp_comparison *comparison;
    size_t run_count, most_threads;
    struct wisp_mass *wholes;
    WISP_VECTOR(struct wisp_mass) masses;  /* run_count for each row */
    WISP_VECTOR(const void *) latest_cell; /* of each row, so that recursion counts once */
    struct wisp_interner keys;             /* a key's number is its row's index, plus one */
    struct wisp_family family;
};

static bool add_row(struct tally *tally, const struct wisp_compare_key *key)
{
    for (size_t run = 0; run < tally->run_count; run++)
        if (!WISP_PUSH(&tally->masses, (struct wisp_mass){0}))
            return false;
    return WISP_PUSH(&tally->latest_cell, NULL) &&
           WISP_PUSH(&tally->comparison->rows, (struct wisp_compared_row){.key = *key});
}

/* Its index plus one; 0 when out of memory. */
static uint32_t find_row(struct tally *tally, const struct wisp_profile *profile, uint32_t frame, enum wisp_side side)
{
    struct wisp_comparison *comparison = tally->comparison;
    struct wisp_compare_key key;
    struct wisp_matcher *matcher = &comparison->matcher;
    if (!(comparison->by == WISP_COMPARE_LINES ? wisp_matcher_line_key(matcher, profile, frame, side, &key)
                                               : wisp_matcher_key(matcher, profile, frame, comparison->by, &key)))
        return 0;
    uint32_t number = wisp_intern(&tally->keys, &key, sizeof(key));
    return number <= comparison->rows.count || add_row(tally, &key) ? number : 0;
}

static void add_cell(struct wisp_mass *mass, const struct wisp_cell *cell)
{
    mass->samples += (double)cell->amount.samples;
    mass->weight += (double)cell->amount.weight;
    mass->squares += cell->squared_weights;
}

static bool tally_run(struct tally *tally, const struct wisp_selection *selection, enum wisp_side side, size_t run)
{
    const struct wisp_profile *profile = selection->profile;
    WISP_SCOPED_MEMORY uint32_t *row_numbers = calloc(profile->frames.count + 1, sizeof(uint32_t));
    if (!row_numbers)
        return false;
    WISP_FOR_EACH (cell, &selection->cells) {
        add_cell(&tally->wholes[run], cell);
        for (uint32_t stack = cell->stack; stack != WISP_NONE;
             stack = tally->comparison->is_inclusive ? profile->stacks.items[stack].parent : WISP_NONE) {
            uint32_t frame = profile->stacks.items[stack].frame;
            if (!row_numbers[frame])
                row_numbers[frame] = find_row(tally, profile, frame, side);
            if (!row_numbers[frame])
                return false;
            size_t row = row_numbers[frame] - 1;
            if (tally->latest_cell.items[row] != cell)
                add_cell(&tally->masses.items[row * tally->run_count + run], cell);
            tally->latest_cell.items[row] = cell;
        }
    }
    return true;
}

static bool tally_all(struct tally *tally)
{
    struct wisp_comparison *comparison = tally->comparison;
    size_t number = 0;
    if (!WISP_RESERVE(&tally->masses, tally->run_count) || !WISP_RESERVE(&tally->latest_cell, 1))
        return false;
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++) {
        WISP_FOR_EACH (run, &comparison->sides[side]) {
            if (!tally_run(tally, run->selection, side, number))
                return false;
            double weight = 0;
            for (size_t row = 0; row < comparison->rows.count; row++)
                weight += tally->masses.items[row * tally->run_count + number].weight;
            tally->family.sum_of_shares +=
                weight / tally->wholes[number].weight / (double)(WISP_SIDE_COUNT * comparison->sides[side].count);
            tally->family.lost_share = fmax(tally->family.lost_share, wisp_lost_share(run));
            tally->most_threads = WISP_MAX(tally->most_threads, run->selection->profile->threads.count);
            comparison->samples[side] += run->selection->total.samples;
            number++;
        }
    }
    tally->family.is_one_program = comparison->is_one_program;
    tally->family.row_count = comparison->rows.count;
    return true;
}

static void make_series(const struct tally *tally, const struct wisp_mass *row, struct wisp_series *sides)
{
    size_t old_count = tally->comparison->sides[WISP_OLD].count;
    sides[WISP_OLD] = (struct wisp_series){row, tally->wholes, old_count};
    sides[WISP_NEW] = (struct wisp_series){row + old_count, tally->wholes + old_count, tally->run_count - old_count};
}

static bool rose(const struct wisp_change *change)
{
    return change->is_significant && wisp_growth(change) > 0;
}

/* A share also rises when something else gets faster. */
static double regression_of(const struct wisp_comparison *comparison, const struct wisp_compared_row *row)
{
    if (!rose(&row->share))
        return 0;
    const struct wisp_change *whole = &comparison->whole;
    if (comparison->basis == WISP_BASIS_TIME) {
        double growth = wisp_growth(&row->weight);
        return fmax(rose(&row->weight) ? growth : fmin(growth, wisp_growth(whole)), 0) / whole->value[WISP_OLD];
    }
    bool is_bystander = !row->weight.is_significant && wisp_growth(whole) < 0 && wisp_runs_are_whole(comparison->sides);
    return is_bystander ? 0 : wisp_growth(&row->share);
}

/* Code that was renamed, or is no longer inlined, is a new row. What it took over from others is no regression. */
static void excuse_moved_code(struct wisp_comparison *comparison)
{
    bool by_time = comparison->basis == WISP_BASIS_TIME;
    double vanished = 0;
    WISP_FOR_EACH (row, &comparison->rows)
        if (row->share.is_significant && row->share.value[WISP_NEW] <= 0)
            vanished += row->share.value[WISP_OLD];
    double most = by_time ? wisp_growth(&comparison->whole) / comparison->whole.value[WISP_OLD] : INFINITY;
    WISP_FOR_EACH (row, &comparison->rows)
        if (row->share.value[WISP_OLD] <= 0)
            row->regression = fmax(fmin(row->regression - vanished, most), 0);
}

static void judge(const struct tally *tally)
{
    struct wisp_comparison *comparison = tally->comparison;
    bool by_time = comparison->basis == WISP_BASIS_TIME;
    struct wisp_series sides[WISP_SIDE_COUNT];
    make_series(tally, tally->wholes, sides);
    comparison->whole = wisp_judge_whole(sides, &tally->family, tally->most_threads);
    comparison->whole.is_significant = comparison->whole.is_significant && by_time;

    const struct wisp_mass *masses = tally->masses.items;
    WISP_FOR_EACH (row, &comparison->rows) {
        make_series(tally, masses, sides);
        row->share = wisp_judge_share(sides, &tally->family);
        row->weight = wisp_judge_weight(sides, &tally->family);
        row->regression = regression_of(comparison, row);
        row->weight.is_significant = row->weight.is_significant && by_time;
        comparison->marked_count += wisp_row_is_marked(row);
        masses += tally->run_count;
    }
    excuse_moved_code(comparison);
}

static int compare_texts(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) : 0;
}

static int order_rows(const struct wisp_compared_row *a, const struct wisp_compared_row *b, double change_of_a,
                      double change_of_b)
{
    int order = WISP_COMPARE(wisp_row_is_marked(b), wisp_row_is_marked(a));
    order = order ? order : WISP_COMPARE(fabs(change_of_b), fabs(change_of_a));
    order = order ? order : WISP_COMPARE(b->share.value[WISP_NEW], a->share.value[WISP_NEW]);
    order = order ? order : compare_texts(a->key.function, b->key.function);
    order = order ? order : WISP_COMPARE(wisp_latest_line(&a->key), wisp_latest_line(&b->key));
    return order ? order : compare_texts(a->key.image, b->key.image);
}

static int order_by_time(const void *left, const void *right)
{
    const struct wisp_compared_row *a = left;
    const struct wisp_compared_row *b = right;
    return order_rows(a, b, wisp_growth(&a->weight), wisp_growth(&b->weight));
}

static int order_by_share(const void *left, const void *right)
{
    const struct wisp_compared_row *a = left;
    const struct wisp_compared_row *b = right;
    return order_rows(a, b, wisp_growth(&a->share), wisp_growth(&b->share));
}

bool wisp_compare(struct wisp_comparison *comparison, struct wisp_error *error)
{
    const struct wisp_runs *sides = comparison->sides;
    if (!wisp_check_comparable(sides, error))
        return false;
    if (!wisp_matcher_learn(&comparison->matcher, sides))
        return wisp_fail_memory(error);
    if (comparison->by == WISP_COMPARE_LINES && !wisp_matcher_learn_lines(&comparison->matcher, sides, error))
        return false;
    const struct wisp_selection *first = sides[WISP_OLD].items[0].selection;
    comparison->event = &first->profile->events.items[first->event];
    const char *difference = wisp_why_work_may_differ(sides);
    comparison->is_one_program = !difference && !wisp_matcher_saw_rebuild(&comparison->matcher);
    if (comparison->basis == WISP_BASIS_AUTO) {
        comparison->why_not_time = difference;
        comparison->basis = comparison->why_not_time ? WISP_BASIS_SHARE : WISP_BASIS_TIME;
    }

    struct tally tally = {.comparison = comparison, .run_count = sides[WISP_OLD].count + sides[WISP_NEW].count};
    tally.wholes = calloc(tally.run_count, sizeof(*tally.wholes));
    bool had_memory = tally.wholes && tally_all(&tally);
    if (had_memory) {
        judge(&tally);
        WISP_SORT(&comparison->rows, comparison->basis == WISP_BASIS_TIME ? order_by_time : order_by_share);
    } else {
        comparison->rows.count = 0;
    }
    free(tally.wholes);
    WISP_FREE_VECTOR(&tally.masses);
    WISP_FREE_VECTOR(&tally.latest_cell);
    wisp_interner_free(&tally.keys);
    return had_memory || wisp_fail_memory(error);
}

void wisp_comparison_free(struct wisp_comparison *comparison)
{
    WISP_FREE_VECTOR(&comparison->rows);
    wisp_matcher_free(&comparison->matcher);
}

double wisp_worst_regression(const struct wisp_comparison *comparison, const struct wisp_compared_row **row)
{
    const struct wisp_change *whole = &comparison->whole;
    double worst = rose(whole) ? wisp_growth(whole) / whole->value[WISP_OLD] : 0;
    *row = NULL;
    WISP_FOR_EACH (candidate, &comparison->rows) {
        if (candidate->regression > worst) {
            worst = candidate->regression;
            *row = candidate;
        }
    }
    return worst;
}
