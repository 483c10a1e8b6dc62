/* The ptrace source's arithmetic, and the trap of old ARM kernels that no kernel in the lab has. */
#include "source/ptrace_registers.h"
#include "source/ptrace_weight.h"
#include "support.h"

#define MS WISP_NS_PER_MS
#define STEP (10 * MS)

enum {
    LOOKS = 2000,
    STACK = 0x7000,
    AFTER_CALL = 0x8124,
    RESTART_CALL = (int)0xffff051c,
    RESTART_RETURN = (int)0xffff0520
};

static uint64_t weigh(struct wisp_weigher *weigher, uint64_t cpu_time, struct wisp_weighing weighing)
{
    weighing.cpu_time = weighing.is_coarse ? cpu_time / STEP * STEP : cpu_time;
    weighing.interval = MS;
    weighing.unwatched = WISP_MAX(weighing.unwatched, MS);
    return wisp_weigh_sample(weigher, &weighing);
}

TEST(weights_add_up_to_the_cpu_time_at_any_share_of_a_cpu)
{
    for (unsigned kind = 0; kind < 4; kind++) {
        for (uint64_t rivals = 1; rivals <= 16; rivals *= 2) {
            struct wisp_weigher weigher = {0};
            uint64_t total = 0;
            for (uint64_t look = 1; look <= LOOKS; look++) {
                uint64_t used = look * MS / rivals;
                uint64_t weight =
                    weigh(&weigher, used, (struct wisp_weighing){.is_coarse = kind & 1, .sleeps = kind & 2});
                assert_in_range(weight, 1, 2 * MS);
                total += weight;
            }
            assert_in_range(total, LOOKS * MS / rivals - 2 * STEP, LOOKS * MS / rivals + 3 * STEP);
        }
    }
}

TEST(a_thread_that_is_seldom_caught_still_gets_its_time)
{
    struct wisp_weigher weigher = {0};
    uint64_t total = 0;
    for (uint64_t sample = 1; sample <= 20; sample++)
        total += weigh(&weigher, sample * 3 * STEP, (struct wisp_weighing){.is_coarse = true});
    assert_in_range(total, 58 * STEP, 60 * STEP);
}

TEST(a_long_system_call_gets_its_time_at_once)
{
    for (int is_coarse = 0; is_coarse <= 1; is_coarse++) {
        struct wisp_weigher weigher = {0};
        for (uint64_t look = 1; look <= 100; look++)
            weigh(&weigher, look * MS, (struct wisp_weighing){.is_coarse = is_coarse});
        struct wisp_weighing call = {
            .kernel_time = 80 * MS, .unwatched = 80 * MS, .is_coarse = is_coarse, .is_in_call = true};
        assert_in_range(weigh(&weigher, 180 * MS, call), 78 * MS, 82 * MS);
    }
}

TEST(a_sleepers_calls_get_no_more_than_its_time_in_the_kernel)
{
    struct wisp_weigher weigher = {0};
    uint64_t in_calls = 0;
    for (uint64_t look = 1; look <= LOOKS; look++) {
        uint64_t used = look * MS / 2;
        struct wisp_weighing weighing = {
            .kernel_time = used / 10 / STEP * STEP, .sleeps = true, .is_in_call = look % 2};
        uint64_t weight = weigh(&weigher, used, weighing);
        in_calls += weighing.is_in_call ? weight : 0;
    }
    assert_in_range(in_calls, 90 * MS, 105 * MS);
}

static bool read_stack(void *words, uint64_t address, void *bytes, size_t size)
{
    memcpy(bytes, (const char *)words + (address - STACK), size);
    return true;
}

TEST(a_sleep_that_an_old_arm_kernel_restarted_unwinds_from_its_call)
{
    const struct wisp_register_layout arm = {.arch = &wisp_arch_arm, .word_size = 4, .pc = 15, .numbered_count = 15};
    int32_t pushed[] = {RESTART_RETURN, RESTART_RETURN, AFTER_CALL};
    struct wisp_stopped_thread thread = {.layout = &arm};
    wisp_set_register(&thread, arm.pc, (uint32_t)RESTART_CALL);
    wisp_set_register(&thread, wisp_arch_arm.sp, STACK);

    struct wisp_registers registers;
    wisp_number_registers(&thread, &(struct wisp_memory){.read = read_stack, .context = pushed}, &registers);
    assert_int_equal(registers.pc, AFTER_CALL);
    assert_int_equal(registers.values[wisp_arch_arm.sp], STACK + sizeof(pushed));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_add_up_to_the_cpu_time_at_any_share_of_a_cpu),
        cmocka_unit_test(a_thread_that_is_seldom_caught_still_gets_its_time),
        cmocka_unit_test(a_long_system_call_gets_its_time_at_once),
        cmocka_unit_test(a_sleepers_calls_get_no_more_than_its_time_in_the_kernel),
        cmocka_unit_test(a_sleep_that_an_old_arm_kernel_restarted_unwinds_from_its_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
