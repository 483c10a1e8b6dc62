/* The judgement on counters that give no samples, and the limits on the rate. */
#include "source/perf_health.h"
#include "source/rate.h"
#include "support.h"

#define MS WISP_NS_PER_MS

static struct wisp_silence cycles_for(uint64_t time, uint64_t count)
{
    return (struct wisp_silence){.cpu_time = time,
                                 .time_running = time,
                                 .count = count,
                                 .frequency = 1000,
                                 .last_weight = 1000000,
                                 .is_cycles = true};
}

TEST(a_counter_that_passes_many_periods_is_silent_unless_threads_shared_them)
{
    struct wisp_silence silence = cycles_for(5 * MS, 5000000);
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_UNKNOWN);
    silence = cycles_for(30 * MS, 30000000);
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_SILENT);
    silence.threads = 50;
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_UNKNOWN);
}

TEST(a_counter_that_stands_still_is_dead_unless_it_may)
{
    struct wisp_silence silence = cycles_for(100 * MS, 0);
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_DEAD);
    silence.counts_one_mode = true;
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_UNKNOWN);
    silence.cpu_time = silence.time_running = 5000 * MS;
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_DEAD);
    silence.is_whole_cpu = true;
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_UNKNOWN);
    silence = cycles_for(5000 * MS, 0);
    silence.is_cycles = false;
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_UNKNOWN);
}

TEST(a_counter_that_never_runs_is_displaced)
{
    struct wisp_silence silence = cycles_for(0, 0);
    silence.cpu_time = 20 * MS;
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_UNKNOWN);
    silence.cpu_time = 500 * MS;
    assert_int_equal(wisp_judge_silence(&silence), WISP_HEALTH_DISPLACED);
}

TEST(the_pace_is_the_clock_rate_despite_sleeps_and_late_interrupts)
{
    struct wisp_pace pace = {0};
    assert_true(wisp_pace_estimate(&pace, 7) == 7);
    uint64_t seed = 4;
    for (int step = 0; step < 1000; step++) {
        uint64_t slept = step % 2 ? random_below(&seed, 50 * MS) : 0;
        wisp_pace_add(&pace, 600000, step % 10 == 0 ? MS / 5 : MS + slept);
        if (step >= WISP_PACE_STEPS)
            assert_in_range((uint64_t)(1000 * wisp_pace_estimate(&pace, 0)), 599, 600);
    }
}

static uint64_t period_for(const char *name, uint64_t asked, enum wisp_mechanism mechanism)
{
    struct wisp_sampling sampling = {.event_count = 2, .period = asked, .mechanism = mechanism};
    struct wisp_error error;
    struct wisp_findings findings = {0};
    assert_true(wisp_event_parse("page-faults", &sampling.events[0], &error));
    assert_true(wisp_event_parse(name, &sampling.events[1], &error));
    wisp_limit_rate(&sampling, 0, &findings);
    assert_int_equal(wisp_findings_get(&findings, WISP_THROTTLED) != NULL, sampling.period != asked);
    assert_true((sampling.period == 0) != (sampling.frequency == 0));
    return sampling.period;
}

TEST(a_period_is_raised_as_far_as_its_event_needs)
{
    assert_int_equal(period_for("cycles", 500, WISP_BY_PERF_EVENT), 100000);
    assert_int_equal(period_for("r11", 500, WISP_BY_PERF_EVENT), 100000);
    assert_int_equal(period_for("instructions", 100000, WISP_BY_PERF_EVENT), 100000);
    assert_int_equal(period_for("branches", 500, WISP_BY_PERF_EVENT), 10000);
    assert_int_equal(period_for("cache-misses", 1, WISP_BY_PERF_EVENT), 1000);
    assert_int_equal(period_for("context-switches", 1, WISP_BY_PERF_EVENT), 1);
    assert_int_equal(period_for("instructions", 100000, WISP_BY_POLLING), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_counter_that_passes_many_periods_is_silent_unless_threads_shared_them),
        cmocka_unit_test(a_counter_that_stands_still_is_dead_unless_it_may),
        cmocka_unit_test(a_counter_that_never_runs_is_displaced),
        cmocka_unit_test(the_pace_is_the_clock_rate_despite_sleeps_and_late_interrupts),
        cmocka_unit_test(a_period_is_raised_as_far_as_its_event_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
