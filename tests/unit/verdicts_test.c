/* The findings that a run's counts lead to. */
#include "pipeline/verdicts.h"

#include "base/text.h"
#include "support.h"

static struct wisp_sampling sampling;
static struct wisp_tally tally;
static struct wisp_run_facts facts;

/* One second of a command with this many samples, each of a millisecond and with a whole stack. */
static void run_with(const char *event, uint64_t samples)
{
    struct wisp_error error;
    sampling = (struct wisp_sampling){
        .target.kind = WISP_TARGET_COMMAND, .event_count = 1, .frequency = 1000, .may_see_kernel = true};
    assert_true(wisp_event_parse(event, &sampling.events[0], &error));
    tally = (struct wisp_tally){.samples = samples,
                                .samples_of[1] = samples,
                                .weight_of[1] = samples * WISP_NS_PER_MS,
                                .endings[WISP_ENDING_WHOLE] = samples};
    facts = (struct wisp_run_facts){.sampling = &sampling,
                                    .tally = &tally,
                                    .source.cpu_time = samples * WISP_NS_PER_MS,
                                    .duration = WISP_NS_PER_SECOND,
                                    .timer_resolution = 1};
}

static const char *verdict(void)
{
    struct wisp_findings findings = {0};
    struct capture text;
    wisp_judge_run(&facts, &findings);
    wisp_findings_print(capture_start(&text), &findings);
    return capture_end(&text);
}

TEST(a_sound_run_has_no_findings)
{
    run_with("cpu-clock", 1000);
    assert_string_equal(verdict(), "");
    run_with("page-faults", 1);
    assert_string_equal(verdict(), "");
}

TEST(no_samples_come_with_their_cause)
{
    run_with("cpu-clock", 0);
    assert_contains(verdict(), "[idle]");
    facts.duration = WISP_NS_PER_MS;
    assert_contains(verdict(), "[too-short]");
    facts.command_cpu_time = WISP_NS_PER_SECOND;
    assert_contains(verdict(), "[not-permitted]");
    run_with("page-faults", 0);
    assert_contains(verdict(), "-c 1");
}

TEST(cpu_time_without_samples_is_explained)
{
    run_with("cpu-clock", 250);
    facts.source.cpu_time = WISP_NS_PER_SECOND;
    sampling.may_see_kernel = false;
    assert_contains(verdict(), "[kernel-hidden]");
    tally.exited_threads = 2000;
    assert_contains(verdict(), "75% of the CPU time is not in the profile");
    facts.timer_resolution = 4 * WISP_NS_PER_MS;
    assert_contains(verdict(), "CONFIG_HIGH_RES_TIMERS");
}

TEST(a_loss_names_its_cure)
{
    run_with("cpu-clock", 750);
    tally.lost = 250;
    assert_contains(verdict(), "250 samples were lost (25.0%)");
    facts.source.was_held_up = true;
    assert_contains(verdict(), "faster storage");
    facts.rival_priority = 50;
    assert_contains(verdict(), "--realtime 51");
    facts.rival_priority = 99;
    assert_contains(verdict(), "--realtime 99");
    tally.throttled = 1;
    assert_contains(verdict(), "[throttled]");
}

TEST(broken_stacks_are_reported_for_each_ending_but_joined_ones_are_not)
{
    for (unsigned ending = WISP_ENDING_COPY_ENDED; ending <= WISP_ENDING_NO_UNWINDER; ending++) {
        run_with("cpu-clock", 1000);
        wisp_copy_text(tally.worst_image, sizeof(tally.worst_image), "libfoo.so");
        tally.endings[WISP_ENDING_WHOLE] = 900;
        tally.endings[ending] = 100;
        assert_contains(verdict(), "10% of the stacks end early, most of them in libfoo.so");
    }
    tally.endings[WISP_ENDING_NO_UNWINDER] = 0;
    tally.joined = tally.endings[WISP_ENDING_COPY_ENDED] = 100;
    assert_string_equal(verdict(), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_run_has_no_findings),
        cmocka_unit_test(no_samples_come_with_their_cause),
        cmocka_unit_test(cpu_time_without_samples_is_explained),
        cmocka_unit_test(a_loss_names_its_cure),
        cmocka_unit_test(broken_stacks_are_reported_for_each_ending_but_joined_ones_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
