/* Borrowing the counters of a simulated ARMv7 PMU, in which event N counts N times for each 256 cycles. */
#include "counters/armv7_pmu.h"
#include "support.h"

#define ROUND (UINT64_C(1) << 32)

enum {
    COUNTERS = 4,
    CYCLE_COUNTER = 31,
    ENABLE = 1,
    DIVIDE = 8,
    WRITABLE = 0x39,
    COUNT_SHIFT = 11,
    STEP = 256
};

static struct device {
    uint32_t user_enable, control, enabled, selection;
    uint32_t types[CYCLE_COUNTER + 1], counts[CYCLE_COUNTER + 1];
} device;
static uint32_t overflows;

static uint32_t *cell_of(enum wisp_armv7_register which)
{
    assert_true(device.user_enable); /* or it would be SIGILL */
    assert_true((which != WISP_PMXEVTYPER && which != WISP_PMXEVCNTR) || device.selection < COUNTERS);
    uint32_t *const cells[] = {
        [WISP_PMCR] = &device.control,
        [WISP_PMCNTENSET] = &device.enabled,
        [WISP_PMCNTENCLR] = &device.enabled,
        [WISP_PMOVSR] = &overflows,
        [WISP_PMSELR] = &device.selection,
        [WISP_PMCCNTR] = &device.counts[CYCLE_COUNTER],
        [WISP_PMXEVTYPER] = &device.types[device.selection],
        [WISP_PMXEVCNTR] = &device.counts[device.selection],
    };
    return cells[which];
}

static uint32_t read_register(enum wisp_armv7_register which)
{
    if (which == WISP_PMUSERENR)
        return device.user_enable;
    return *cell_of(which) | (which == WISP_PMCR ? COUNTERS << COUNT_SHIFT : 0);
}

static void write_register(enum wisp_armv7_register which, uint32_t value)
{
    uint32_t *cell = cell_of(which);
    if (which == WISP_PMCNTENSET)
        *cell |= value;
    else if (which == WISP_PMCNTENCLR || which == WISP_PMOVSR)
        *cell &= ~value;
    else
        *cell = which == WISP_PMCR ? value & WRITABLE : value;
}

static const struct wisp_armv7_port port = {read_register, write_register};

static void run(uint64_t cycles)
{
    for (unsigned i = 0; i <= CYCLE_COUNTER && device.control & ENABLE; i++) {
        if (!(device.enabled >> i & 1))
            continue;
        uint64_t own = device.control & DIVIDE ? cycles / 64 : cycles;
        uint64_t sum = device.counts[i] + (i == CYCLE_COUNTER ? own : cycles / STEP * device.types[i]);
        overflows |= (uint32_t)(sum >= ROUND) << i;
        device.counts[i] = (uint32_t)sum;
    }
}

static void scramble(uint64_t *seed)
{
    device = (struct device){.user_enable = 1,
                             .control = (uint32_t)random_next(seed) & WRITABLE,
                             .enabled = (uint32_t)random_next(seed) & 0x8000000f,
                             .selection = random_below(seed, COUNTERS)};
    overflows = (uint32_t)random_next(seed);
    for (unsigned i = 0; i <= CYCLE_COUNTER; i++) {
        device.types[i] = 1 + random_below(seed, 8);
        device.counts[i] = (uint32_t)random_next(seed);
    }
}

TEST(counts_are_exact_past_wraps_and_any_state_is_put_back)
{
    uint64_t seed = 7;
    for (int round = 0; round < 2000; round++) {
        scramble(&seed);
        struct device before = device;
        struct wisp_armv7_counter counters[] = {
            {.code = WISP_ARMV7_CYCLES}, {.code = 0x57}, {.code = 3}, {.code = 4}, {.code = 5}};
        struct wisp_armv7_loan loan = {.port = &port, .items = counters, .count = 1 + random_below(&seed, 5)};
        assert_true(wisp_armv7_borrow(&loan));
        uint64_t cycles = 0;
        for (int look = 0; look < 6; look++) {
            uint64_t more = (uint64_t)random_below(&seed, ROUND / STEP) * STEP;
            run(more);
            cycles += more;
            assert_int_equal(wisp_armv7_update(&loan, WISP_NS_PER_SECOND), WISP_ARMV7_UPDATED);
        }
        wisp_armv7_give_back(&loan);
        for (size_t i = 0; i < loan.count; i++)
            assert_true(counters[i].total == (i == 0 ? cycles : cycles / STEP * counters[i].code));

        /* What was running has gone on, where it could. */
        for (unsigned i = 0; i <= CYCLE_COUNTER; i++)
            if (before.control & ENABLE && before.enabled >> i & 1)
                before.counts[i] = device.counts[i];
        assert_memory_equal(&device, &before, sizeof(device));
    }
}

TEST(an_inner_region_leaves_the_outer_one_whole)
{
    device = (struct device){.user_enable = 1};
    struct wisp_armv7_counter outer[] = {{.code = WISP_ARMV7_CYCLES}, {.code = 8}};
    struct wisp_armv7_counter inner[] = {{.code = 3}, {.code = 8}, {.code = WISP_ARMV7_CYCLES}};
    struct wisp_armv7_loan loans[] = {{.port = &port, .items = outer, .count = 2},
                                      {.port = &port, .items = inner, .count = 3}};
    for (size_t i = 0; i < 2; i++) {
        assert_true(wisp_armv7_borrow(&loans[i]));
        run(STEP);
    }
    for (size_t i = 2; i-- > 0;) {
        assert_int_equal(wisp_armv7_update(&loans[i], 0), WISP_ARMV7_UPDATED);
        wisp_armv7_give_back(&loans[i]);
        run(STEP);
    }
    assert_true(outer[0].total == UINT64_C(3) * STEP && outer[1].total == 24);
    assert_true(inner[0].total == 3 && inner[1].total == 8 && inner[2].total == STEP);
}

TEST(a_late_look_sees_one_whole_round_and_is_unsure_of_more)
{
    device = (struct device){.user_enable = 1};
    struct wisp_armv7_counter cycles = {.code = WISP_ARMV7_CYCLES};
    struct wisp_armv7_loan loan = {.port = &port, .items = &cycles, .count = 1};
    assert_true(wisp_armv7_borrow(&loan));
    run(ROUND + STEP);
    assert_int_equal(wisp_armv7_update(&loan, 5 * WISP_NS_PER_SECOND), WISP_ARMV7_UNSURE);
    assert_true(cycles.total == ROUND + STEP);
}

TEST(registers_that_are_closed_or_changed_end_the_loan)
{
    uint32_t *const cells[] = {&device.user_enable, &device.control, &device.enabled, &device.types[0]};
    struct wisp_armv7_counter counter = {.code = 8};
    struct wisp_armv7_loan loan = {.port = &port, .items = &counter, .count = 1};
    for (size_t i = 0; i < WISP_COUNT_OF(cells); i++) {
        device = (struct device){0};
        assert_false(wisp_armv7_borrow(&loan));
        device.user_enable = 1;
        assert_true(wisp_armv7_borrow(&loan));
        *cells[i] = 0;
        assert_int_equal(wisp_armv7_update(&loan, 0), WISP_ARMV7_LOST);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_exact_past_wraps_and_any_state_is_put_back),
        cmocka_unit_test(an_inner_region_leaves_the_outer_one_whole),
        cmocka_unit_test(a_late_look_sees_one_whole_round_and_is_unsure_of_more),
        cmocka_unit_test(registers_that_are_closed_or_changed_end_the_loan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
