/* How readings become counts, what follows from them, and the reading of a counter in user mode. */
#include "counters/user_read.h"
#include "pmu/count_findings.h"
#include "stat/derived.h"
#include "support.h"

static const struct wisp_proof healthy = {WISP_ALIVE, WISP_ALIVE};

static struct wisp_event parsed(const char *name)
{
    struct wisp_event event;
    struct wisp_error error;
    assert_true(wisp_event_parse(name, &event, &error));
    return event;
}

static struct wisp_count judged(const char *name, struct wisp_observation observation, struct wisp_proof proof)
{
    struct wisp_event event = parsed(name);
    return wisp_judge_count(&event, &observation, proof);
}

static enum wisp_doubt doubt_of(const char *name, uint64_t count, struct wisp_proof proof)
{
    return judged(name, (struct wisp_observation){.reading = {count, 1000, 1000}}, proof).doubt;
}

TEST(a_zero_is_a_value_only_beside_a_live_witness)
{
    const struct wisp_proof gated = {WISP_ALIVE, WISP_DEAD};
    assert_int_equal(doubt_of("r57", 0, healthy), WISP_NO_DOUBT);
    assert_int_equal(doubt_of("r57", 0, gated), WISP_DOUBT_EVENTS_DEAD);
    assert_int_equal(doubt_of("r11", 5, gated), WISP_NO_DOUBT);
    assert_int_equal(doubt_of("page-faults", 0, gated), WISP_NO_DOUBT);
    assert_int_equal(doubt_of("cycles:k", 0, gated), WISP_NO_DOUBT);
    assert_int_equal(doubt_of("r57", 0, (struct wisp_proof){WISP_ALIVE, WISP_UNPROVEN}), WISP_DOUBT_NO_WITNESS);
    assert_int_equal(doubt_of("cycles", 0, (struct wisp_proof){WISP_DEAD, WISP_DEAD}), WISP_DOUBT_CYCLES_DEAD);
    assert_int_equal(doubt_of("r57", 5, (struct wisp_proof){WISP_GARBAGE, WISP_DEAD}), WISP_DOUBT_GARBAGE);
    assert_int_equal(doubt_of("instructions", INT32_MAX, gated), WISP_DOUBT_GARBAGE);
    assert_int_equal(doubt_of("cycles", INT32_MAX, (struct wisp_proof){WISP_DEAD, WISP_DEAD}), WISP_DOUBT_GARBAGE);
    assert_int_equal(doubt_of("r57", INT32_MAX, (struct wisp_proof){WISP_DEAD, WISP_DEAD}), WISP_DOUBT_GARBAGE);

    const struct wisp_proof one_cpu_gated = {WISP_ALIVE, WISP_PARTLY_ALIVE};
    assert_int_equal(doubt_of("r57", 0, one_cpu_gated), WISP_DOUBT_EVENTS_DEAD);
    assert_int_equal(doubt_of("r57", 5, one_cpu_gated), WISP_DOUBT_SOME_CPUS_DEAD);
}

TEST(counters_that_die_after_the_trial_are_their_own_witnesses)
{
    const struct wisp_observation nothing = {.reading = {0, 1000, 1000}, .ran_user_code = true};
    assert_int_equal(judged("instructions", nothing, healthy).doubt, WISP_DOUBT_EVENTS_DEAD);
    assert_int_equal(judged("cycles:u", nothing, healthy).doubt, WISP_DOUBT_CYCLES_DEAD);
    assert_int_equal(judged("branches", nothing, healthy).doubt, WISP_DOUBT_NO_BRANCHES);
    assert_int_equal(judged("branch-misses", nothing, healthy).doubt, WISP_NO_DOUBT);
    assert_int_equal(judged("instructions:k", nothing, healthy).doubt, WISP_NO_DOUBT);
}

static struct wisp_count judge_parts(struct wisp_reading little, struct wisp_reading big)
{
    struct wisp_reading sum = wisp_reading_join((const struct wisp_reading[]){little, big}, 2);
    return judged("instructions", (struct wisp_observation){.reading = sum}, healthy);
}

TEST(clusters_are_summed_and_only_missed_turns_are_scaled)
{
    uint64_t seed = 5;
    for (int round = 0; round < 1000; round++) {
        uint64_t time = 100000 + 2 * (uint64_t)random_below(&seed, 1000000000);
        uint64_t on_little = 2 * (uint64_t)random_below(&seed, (size_t)time / 2);
        uint64_t skew = random_below(&seed, 400);
        struct wisp_reading little = {random_below(&seed, 1U << 30), time + skew, on_little};
        struct wisp_reading big = {random_below(&seed, 1U << 30), time, time - on_little};
        struct wisp_count count = judge_parts(little, big);
        assert_true(count.doubt == WISP_NO_DOUBT && count.value == little.count + big.count);

        little.running /= 2;
        big.running /= 2;
        count = judge_parts(little, big);
        assert_true(count.doubt == WISP_DOUBT_MULTIPLEXED && count.value == 2 * (little.count + big.count));
    }
    assert_int_equal(judge_parts((struct wisp_reading){0, 9, 0}, (struct wisp_reading){0, 9, 0}).doubt,
                     WISP_DOUBT_NO_TURN);
}

TEST(an_event_of_one_cluster_is_never_scaled)
{
    struct wisp_observation observation = {.reading = {70, 1000, 250}, .doubt = WISP_DOUBT_SOME_CORES_LACK_IT};
    struct wisp_count count = judged("r57", observation, healthy);
    assert_true(count.value == 70 && count.doubt == WISP_DOUBT_SOME_CORES_LACK_IT);
    observation.reading.running = 1000;
    assert_int_equal(judged("r57", observation, healthy).doubt, WISP_NO_DOUBT);
    observation.reading.running = 0;
    assert_int_equal(judged("r57", observation, healthy).doubt, WISP_DOUBT_NOT_ON_CORE);
}

TEST(every_doubt_has_a_cause_and_a_fix)
{
    for (enum wisp_doubt doubt = WISP_NO_DOUBT + 1; doubt < WISP_DOUBT_COUNT; doubt++) {
        struct wisp_finding finding;
        wisp_explain_doubt(doubt, "r57", &finding);
        assert_true(wisp_finding_is(&finding, wisp_doubt_id(doubt)) && *finding.message && *finding.fix);
        assert_contains(finding.consequence,
                        wisp_doubt_leaves_value(doubt) ? "the count of r57 is" : "no count of r57");
        assert_null(strstr(finding.consequence, "(null)"));
    }
}

/* The figure for the first of two events, whose counts are 30 and 120. NULL if there is none. */
static const char *derived_name(const char *top, const char *bottom, bool may_see_kernel)
{
    static struct wisp_stat_context context;
    context.request = (struct wisp_stat_request){.events = {parsed(top), parsed(bottom)}, .event_count = 2};
    context.access.may_see_kernel = may_see_kernel;
    struct wisp_stat_cell cells[] = {{"counted", true, {.mean = 30}, 1}, {"estimated", true, {.mean = 120}, 0.5}};
    struct wisp_derived derived;
    if (!wisp_derive(&context, &(struct wisp_table){0}, &(struct wisp_table_row){.cells = cells}, 0, &derived))
        return NULL;
    assert_true(derived.value == 0.25 && derived.is_estimated);
    return derived.name;
}

TEST(figures_follow_only_from_counts_that_belong_together)
{
    assert_string_equal(derived_name("instructions", "cycles", true), "ipc");
    assert_string_equal(derived_name("instructions:u", "cycles:u", true), "ipc");
    assert_string_equal(derived_name("cycles", "task-clock", true), "ghz");
    assert_string_equal(derived_name("branch-misses", "branches", true), "miss_rate");
    assert_string_equal(derived_name("cache-misses", "cache-references", true), "miss_rate");
    assert_string_equal(derived_name("L1-dcache-load-misses", "L1-dcache-loads", true), "miss_rate");
    assert_null(derived_name("L1-dcache-load-misses", "LLC-loads", true));
    assert_null(derived_name("instructions:u", "cycles", true));
    assert_null(derived_name("cycles", "task-clock", false));
}

static struct perf_event_mmap_page page;
static uint64_t hardware[2];
static bool is_about_to_move;

/* As if the kernel had moved the event to another counter just before the read. */
static uint64_t read_hardware(uint32_t counter)
{
    if (is_about_to_move) {
        page.lock += 2;
        page.index = 2;
        page.offset = 9000;
    }
    is_about_to_move = false;
    return hardware[counter];
}

TEST(a_counter_is_read_in_user_mode_as_the_kernels_page_says)
{
    struct wisp_reading reading;
    page = (struct perf_event_mmap_page){.index = 1, .offset = 5000, .pmc_width = 48, .cap_user_rdpmc = 1};
    hardware[0] = (UINT64_C(1) << 48) - 100; /* counters run up towards their overflow */
    hardware[1] = 7;
    assert_true(wisp_read_in_user_mode(&page, read_hardware, &reading) && reading.count == 4900);
    is_about_to_move = true;
    assert_true(wisp_read_in_user_mode(&page, read_hardware, &reading) && reading.count == 9007);

    page.index = 0;
    assert_false(wisp_read_in_user_mode(&page, NULL, &reading));
    page.index = 1;
    page.cap_user_rdpmc = 0;
    assert_false(wisp_read_in_user_mode(&page, NULL, &reading));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zero_is_a_value_only_beside_a_live_witness),
        cmocka_unit_test(counters_that_die_after_the_trial_are_their_own_witnesses),
        cmocka_unit_test(clusters_are_summed_and_only_missed_turns_are_scaled),
        cmocka_unit_test(an_event_of_one_cluster_is_never_scaled),
        cmocka_unit_test(every_doubt_has_a_cause_and_a_fix),
        cmocka_unit_test(figures_follow_only_from_counts_that_belong_together),
        cmocka_unit_test(a_counter_is_read_in_user_mode_as_the_kernels_page_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
