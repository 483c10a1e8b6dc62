/* When an overloaded recorder lowers the rate, and when it returns to the full one. */
#include "source/perf_gearbox.h"
#include "support.h"

#define WINDOW (250 * WISP_NS_PER_MS)

enum {
    LONG_RUN = 100, /* in windows, as all lengths here are */
    FULL_QUEUE = 100
};

struct drive {
    struct wisp_sampling sampling;
    struct wisp_gearbox gearbox;
    struct wisp_load load;
};

static bool is_economical_after_window(struct drive *drive, unsigned cpu_percent, unsigned backlog_percent)
{
    struct wisp_perf_plan plan = {.sampling = &drive->sampling, .gear_count = 1, .has_economy_gear = true};
    drive->load.now += WINDOW;
    drive->load.cpu_time += WINDOW * cpu_percent / 100;
    drive->load.backlog_percent = backlog_percent;
    return wisp_gearbox_choose(&drive->gearbox, &plan, &(struct wisp_feedback){0}, &drive->load) == WISP_ECONOMY_GEAR;
}

/* Fills the queue for a moment, as the first stacks of a big program do. */
static unsigned windows_to_recover(struct drive *drive, unsigned cpu_percent)
{
    assert_true(is_economical_after_window(drive, cpu_percent, FULL_QUEUE));
    unsigned windows = 1;
    while (windows < LONG_RUN && is_economical_after_window(drive, cpu_percent, 0))
        windows++;
    return windows;
}

TEST(only_a_lasting_cost_lowers_the_rate)
{
    struct drive drive = {0};
    is_economical_after_window(&drive, 0, 0);
    for (int i = 0; i < LONG_RUN; i++)
        assert_false(is_economical_after_window(&drive, i % 3 == 2 ? 24 : 90, 0));
    is_economical_after_window(&drive, 25, 0);
    assert_true(is_economical_after_window(&drive, 25, 0));
}

TEST(the_full_rate_returns_if_it_is_affordable_and_later_each_time)
{
    struct drive drive = {0};
    assert_int_equal(windows_to_recover(&drive, 4), 4);
    assert_int_equal(windows_to_recover(&drive, 4), 8);
    assert_int_equal(windows_to_recover(&drive, 6), LONG_RUN);
}

TEST(the_steady_cost_of_switches_does_not_keep_their_stacks_away)
{
    struct drive drive = {.sampling.wall = true};
    assert_int_equal(windows_to_recover(&drive, 6), 4);
    assert_int_equal(windows_to_recover(&drive, 20), LONG_RUN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_lasting_cost_lowers_the_rate),
        cmocka_unit_test(the_full_rate_returns_if_it_is_affordable_and_later_each_time),
        cmocka_unit_test(the_steady_cost_of_switches_does_not_keep_their_stacks_away),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
