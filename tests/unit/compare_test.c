/* How often simulated runs are told apart, when they differ and when they do not; and the pairing of moved lines. */
#include <math.h>

#include "profile/compare_lines.h"
#include "profile/compare_noise.h"
#include "support.h"

enum {
    MOST_ROWS = 300,
    MOST_RUNS = 10,
    TRIALS = 300,
    CHANGED_ROW = 1 /* 18% of 10 rows */
};

struct world {
    size_t rows; /* the nth has a share in proportion to 1/n */
    size_t runs[WISP_SIDE_COUNT];
    double samples[WISP_SIDE_COUNT]; /* of a run */
    double drift;                    /* the deviation of each row's time from run to run, as a part of it */
    bool has_uneven_weights;         /* one sample in 20 weighs as much as 30 others */
    double growth;                   /* of the changed row's time */
};

static double uniform(uint64_t *seed)
{
    return ((double)(random_next(seed) >> 11) + 0.5) * 0x1p-53;
}

static double normal(uint64_t *seed)
{
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

static double poisson(uint64_t *seed, double mean)
{
    if (mean > 100)
        return round(mean + sqrt(mean) * normal(seed));
    unsigned count = 0;
    double least = exp(-mean);
    double product = uniform(seed);
    while (product > least) {
        product *= uniform(seed);
        count++;
    }
    return count;
}

static struct wisp_mass draw_row(uint64_t *seed, const struct world *world, double time, double period)
{
    double heavy = world->has_uneven_weights ? poisson(seed, time / period / 20) : 0;
    double light = poisson(seed, time / period);
    return (struct wisp_mass){light + heavy, (light + 30 * heavy) * period,
                              (light + 30 * 30 * heavy) * period * period};
}

static void draw_runs(uint64_t *seed, const struct world *world, struct wisp_mass (*rows)[MOST_RUNS],
                      struct wisp_mass *wholes)
{
    double harmonic = 0;
    for (size_t row = 0; row < world->rows; row++)
        harmonic += 1 / (double)(row + 1);
    for (size_t run = 0; run < world->runs[WISP_OLD] + world->runs[WISP_NEW]; run++) {
        bool is_new = run >= world->runs[WISP_OLD];
        for (size_t row = 0; row < world->rows; row++) {
            double time = exp(world->drift * normal(seed)) / (double)(row + 1) / harmonic;
            time *= is_new && row == CHANGED_ROW ? 1 + world->growth : 1;
            rows[row][run] = draw_row(seed, world, time, 1 / world->samples[is_new]);
            wholes[run].samples += rows[row][run].samples;
            wholes[run].weight += rows[row][run].weight;
            wholes[run].squares += rows[row][run].squares;
        }
    }
}

/* Whether the changed row is marked; with no change, whether any row is. */
static bool is_flagged(uint64_t *seed, const struct world *world)
{
    static struct wisp_mass rows[MOST_ROWS][MOST_RUNS];
    struct wisp_mass wholes[MOST_RUNS] = {0};
    draw_runs(seed, world, rows, wholes);
    const struct wisp_family family = {.row_count = world->rows, .sum_of_shares = 1};
    size_t old_runs = world->runs[WISP_OLD];
    for (size_t row = 0; row < world->rows; row++) {
        const struct wisp_series sides[] = {{rows[row], wholes, old_runs},
                                            {rows[row] + old_runs, wholes + old_runs, world->runs[WISP_NEW]}};
        if ((world->growth <= 0 || row == CHANGED_ROW) &&
            (wisp_judge_share(sides, &family).is_significant || wisp_judge_weight(sides, &family).is_significant))
            return true;
    }
    return false;
}

static unsigned percent_flagged(struct world world)
{
    uint64_t seed = 1;
    unsigned flagged = 0;
    for (unsigned trial = 0; trial < TRIALS; trial++)
        flagged += is_flagged(&seed, &world);
    print_message("%zu rows, %zu and %zu runs of %.0f and %.0f samples, drift %.2f, growth %.2f: %u of %d\n",
                  world.rows, world.runs[0], world.runs[1], world.samples[0], world.samples[1], world.drift,
                  world.growth, flagged, TRIALS);
    return (100 * flagged + TRIALS - 1) / TRIALS;
}

TEST(sampling_alone_flags_nothing)
{
    assert_int_equal(percent_flagged((struct world){10, {1, 1}, {100, 100}, 0, false, 0}), 0);
    assert_int_equal(percent_flagged((struct world){300, {1, 1}, {2000, 2000}, 0, false, 0}), 0);
    assert_in_range(percent_flagged((struct world){50, {1, 1}, {100, 20000}, 0, false, 0}), 0, 1);
}

TEST(uneven_weights_flag_nothing)
{
    assert_in_range(percent_flagged((struct world){50, {1, 1}, {1000, 1000}, 0, true, 0}), 0, 1);
    assert_in_range(percent_flagged((struct world){50, {3, 3}, {300, 3000}, 0, true, 0}), 0, 1);
}

TEST(single_runs_bear_a_small_drift)
{
    assert_in_range(percent_flagged((struct world){10, {1, 1}, {4000, 4000}, 0.03, false, 0}), 0, 1);
    assert_in_range(percent_flagged((struct world){10, {1, 1}, {1e6, 1e6}, 0.03, false, 0}), 0, 1);
}

/* Shares and times each have a risk of 0.5%, and 300 trials add some chance of their own. */
TEST(folders_bear_any_drift)
{
    assert_in_range(percent_flagged((struct world){10, {5, 5}, {4000, 4000}, 0.06, false, 0}), 0, 2);
    assert_in_range(percent_flagged((struct world){50, {2, 2}, {1e6, 1e6}, 0.2, false, 0}), 0, 2);
    assert_in_range(percent_flagged((struct world){50, {5, 5}, {1e6, 1e6}, 0.2, false, 0}), 0, 2);
    assert_in_range(percent_flagged((struct world){10, {5, 1}, {1e6, 1e6}, 0.06, false, 0}), 0, 2);
}

TEST(changes_are_found)
{
    assert_in_range(percent_flagged((struct world){10, {1, 1}, {1000, 1000}, 0.03, false, 1}), 95, 100);
    assert_in_range(percent_flagged((struct world){10, {1, 1}, {4000, 4000}, 0.03, false, 0.5}), 95, 100);
    assert_in_range(percent_flagged((struct world){10, {1, 1}, {20000, 20000}, 0.03, true, 1}), 95, 100);
    assert_in_range(percent_flagged((struct world){10, {5, 5}, {4000, 4000}, 0.06, false, 0.4}), 90, 100);
    assert_in_range(percent_flagged((struct world){10, {5, 5}, {20000, 20000}, 0.01, false, 0.1}), 90, 100);
}

/* The spread is far above sampling, so the noise is Student's t for 0.5% times the standard error. */
TEST(the_noise_of_folders_follows_the_table_of_t)
{
    const struct wisp_mass runs[] = {{9e9, 9e9, 9e9}, {10e9, 10e9, 10e9}, {11e9, 11e9, 11e9}, {10e9, 10e9, 10e9}};
    const struct wisp_family family = {.row_count = 1, .sum_of_shares = 1};
    const struct wisp_series even[] = {{runs, runs, 3}, {runs, runs, 3}};
    const struct wisp_series odd[] = {{runs, runs, 3}, {runs, runs, 4}};
    assert_in_range(lround(wisp_judge_whole(even, &family, 1).noise / sqrt(2.0 / 3) / 1e6), 5597, 5599);
    assert_in_range(lround(wisp_judge_whole(odd, &family, 1).noise / sqrt(0.8 * 7 / 12) / 1e6), 4772, 4774);
}

/* Each side is a list of numbers and samples, which ends with 0. Returns the partners of the old lines. */
static const char *partners(const uint32_t *before, const uint32_t *after)
{
    static char text[64];
    struct wisp_sampled_line lines[WISP_SIDE_COUNT][8] = {0};
    struct wisp_sampled_line *pointers[WISP_SIDE_COUNT][8];
    struct wisp_sampled_lines sides[] = {{pointers[WISP_OLD], 0}, {pointers[WISP_NEW], 0}};
    for (size_t side = 0; side < WISP_SIDE_COUNT; side++) {
        for (const uint32_t *next = side == WISP_OLD ? before : after; *next; next += 2) {
            size_t i = sides[side].count++;
            lines[side][i] = (struct wisp_sampled_line){.number = next[0], .samples = next[1]};
            pointers[side][i] = &lines[side][i];
        }
    }
    assert_true(wisp_pair_lines(sides[WISP_OLD], sides[WISP_NEW]));
    *text = '\0';
    for (size_t i = 0; i < sides[WISP_OLD].count; i++)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), " %u", (unsigned)lines[WISP_OLD][i].partner);
    return text;
}

#define LINES(...) ((const uint32_t[]){__VA_ARGS__, 0})

TEST(moved_lines_are_paired_and_moved_heat_is_not)
{
    assert_string_equal(partners(LINES(10, 90, 11, 50, 20, 70), LINES(11, 90, 12, 50, 21, 70)), " 11 12 21");
    assert_string_equal(partners(LINES(10, 90, 11, 50, 20, 70, 22, 70), LINES(10, 90, 11, 50, 15, 900, 25, 70, 27, 70)),
                        " 10 11 25 27");
    assert_string_equal(partners(LINES(10, 800, 11, 200), LINES(10, 200, 11, 800)), " 10 11");
    assert_string_equal(partners(LINES(10, 900, 14, 30), LINES(10, 30, 14, 900)), " 10 14");
    assert_string_equal(partners(LINES(10, 90, 12, 1, 13, 90), LINES(10, 90, 13, 90, 17, 1)), " 10 0 13");
    assert_string_equal(partners(LINES(10, 90), LINES(0)), " 0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sampling_alone_flags_nothing),
        cmocka_unit_test(uneven_weights_flag_nothing),
        cmocka_unit_test(single_runs_bear_a_small_drift),
        cmocka_unit_test(folders_bear_any_drift),
        cmocka_unit_test(changes_are_found),
        cmocka_unit_test(the_noise_of_folders_follows_the_table_of_t),
        cmocka_unit_test(moved_lines_are_paired_and_moved_heat_is_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
