/* The choice of a source and the doctor's findings, from described evidence: boards that no emulator has. */
#include "base/text.h"
#include "ladder/doctor.h"
#include "support.h"

#define ALL "0-3"

enum {
    LIST_SIZE = 64
};

static struct wisp_diagnosis diagnosis;
static struct wisp_evidence *const evidence = &diagnosis.evidence;
static struct wisp_sampling *const sampling = &diagnosis.sampling;
static struct wisp_findings *const findings = &diagnosis.findings;
static struct wisp_wishes wishes;

static void set(struct wisp_cpu_set *cpus, const char *list)
{
    *cpus = (struct wisp_cpu_set){0};
    assert_true(!*list || wisp_cpu_set_parse(cpus, list));
}

static void result(struct wisp_trial *trial, enum wisp_trial_result which, const char *cpus)
{
    set(&trial->cpus[which], cpus);
}

/* The counter works on the first CPUs, and has that result on the others. */
static void split(struct wisp_trial *trial, const char *working, enum wisp_trial_result which, const char *others)
{
    *trial = (struct wisp_trial){0};
    result(trial, WISP_TRIAL_COUNTS, which > WISP_TRIAL_COUNTS ? ALL : working);
    result(trial, WISP_TRIAL_INTERRUPTS, working);
    result(trial, which, others);
}

static void name_board(const char *compatible)
{
    wisp_copy_text(evidence->board.tree.compatible, sizeof(evidence->board.tree.compatible), compatible);
}

static void wire(enum wisp_interrupt_kind kind, unsigned lines)
{
    evidence->board.tree.pmus[0].interrupts = kind;
    evidence->board.tree.pmus[0].line_count = lines;
}

/* Each test starts as root on a healthy board with four CPUs. */
static int describe_healthy_board(void **unused __attribute__((unused)))
{
    memset(&diagnosis, 0, sizeof(diagnosis));
    wishes = (struct wisp_wishes){0};
    evidence->is_described = evidence->has_unwinder = evidence->perf_copies_stacks = evidence->ptrace_is_usable = true;
    evidence->access = (struct wisp_perf_access){.may_see_kernel = true, .is_root = true, .paranoid = 2};
    evidence->board.tree = (struct wisp_device_tree){
        .exists = true, .pmu_count = 1, .pmus = {{"/pmu", "arm,cortex-a9-pmu", .interrupts = WISP_INTERRUPT_PRIVATE}}};
    set(&evidence->online, ALL);
    set(&evidence->present, ALL);
    struct wisp_trial *trials[] = {&evidence->cycles, &evidence->cycles_after_idle, &evidence->event,
                                   &evidence->witnesses[0], &evidence->witnesses[1]};
    for (size_t i = 0; i < WISP_COUNT_OF(trials); i++)
        split(trials[i], ALL, WISP_TRIAL_DEAD, "");
    return 0;
}

static void forbid_perf(struct wisp_perf_access access)
{
    evidence->access = access;
    memset(&evidence->cycles, 0, sizeof(evidence->cycles));
}

static void remove_perf(void)
{
    forbid_perf((struct wisp_perf_access){.refusal = ENOSYS, .is_root = true, .paranoid = WISP_PARANOID_UNKNOWN});
}

/* The source for an event, or for the default; "none" leaves the error among the findings. */
static const char *choose(const char *event)
{
    struct wisp_error error;
    findings->count = 0;
    *sampling = (struct wisp_sampling){.target = sampling->target, .stacks = sampling->stacks};
    assert_true(!event || wisp_event_parse(event, &sampling->events[sampling->event_count++], &error));
    if (wisp_choose_by_evidence(evidence, sampling, &wishes, findings, &error))
        return wisp_source_name(sampling, sampling->events);
    wisp_findings_add(findings, &error.finding);
    return "none";
}

static void diagnose(void)
{
    findings->count = sampling->event_count = 0;
    wisp_diagnose(&diagnosis);
}

static const struct wisp_finding *found(enum wisp_finding_id id, const char *cpus)
{
    const struct wisp_finding *finding = MUST(wisp_findings_get(findings, id));
    char list[LIST_SIZE] = "";
    wisp_cpu_set_format(&finding->cpus, list, sizeof(list));
    assert_string_equal(list, cpus);
    return finding;
}

static const char *screen(void)
{
    struct capture capture;
    diagnose();
    wisp_diagnosis_print(capture_start(&capture), &diagnosis, &(struct wisp_cores){0});
    return capture_end(&capture);
}

TEST(a_healthy_board_samples_cycles_and_may_step_down_unless_told_otherwise)
{
    diagnose();
    assert_string_equal(diagnosis.source, "pmu");
    assert_true(findings->count == 0 && sampling->may_step_down);
    wishes.strict = true;
    assert_string_equal(choose("cycles"), "pmu");
    assert_false(sampling->may_step_down);
    wishes = (struct wisp_wishes){.source = "pmu"};
    assert_string_equal(choose(NULL), "pmu");
    assert_false(sampling->may_step_down);
}

TEST(a_forced_source_is_taken_if_it_can_sample_the_event)
{
    static const char *const cases[][3] = {
        {"clock", NULL, "clock"},           {"clock", "instructions", "none"},   {"pmu", "cpu-clock", "none"},
        {"pmu-polled", NULL, "pmu-polled"}, {"pmu-polled", "cpu-clock", "none"}, {"ptrace", "cycles", "ptrace"},
        {"ptrace", "page-faults", "none"},  {"ptrace", "cycles:k", "none"},      {"oprofilefs", NULL, "none"},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(cases); i++) {
        wishes.source = cases[i][0];
        assert_string_equal(choose(cases[i][1]), cases[i][2]);
    }
}

TEST(a_cluster_without_counters_puts_all_cpus_on_the_clock)
{
    name_board("hardkernel,odroid-xu3 samsung,exynos5800");
    split(&evidence->cycles, "2-3", WISP_TRIAL_REFUSED, "0-1");
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_NO_PMU, "0-1")->fix, "on this Exynos 5422");
    assert_string_equal(choose("instructions"), "none");
    found(WISP_EVENT_UNSUPPORTED, "0-1");
    const char *text = screen();
    assert_contains(text, "CPUs 0-1     not offered");
    assert_contains(text, "CPUs 2-3     count");
}

TEST(a_cluster_that_reads_0_is_named)
{
    name_board("qcom,sdm845");
    split(&evidence->cycles, "0-1", WISP_TRIAL_DEAD, "2-3");
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_COUNTERS_GATED, "2-3")->fix, "on this Qualcomm SoC");
}

TEST(a_shared_interrupt_is_neither_sampled_nor_polled)
{
    wire(WISP_INTERRUPT_LINES, 1);
    result(&evidence->cycles, WISP_TRIAL_INTERRUPTS, "");
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_PMU_NO_INTERRUPT, ALL)->message, "could hang");
    assert_string_equal(choose("instructions"), "none");
    assert_contains(screen(), "unsafe to try");

    evidence->board = (struct wisp_board){.hardware = "Freescale i.MX 6Quad/DualLite/Solo Sabre-SD Board"};
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_PMU_NO_INTERRUPT, ALL)->fix, "SPI 94");
    set(&evidence->online, "0");
    assert_string_equal(choose(NULL), "pmu");
}

TEST(a_counter_without_its_interrupt_is_polled_unless_it_counts_cycles)
{
    split(&evidence->cycles, "0-1", WISP_TRIAL_SILENT, "2-3");
    wire(WISP_INTERRUPT_LINES, 2);
    assert_string_equal(choose("instructions"), "pmu-polled");
    assert_contains(found(WISP_PMU_NO_INTERRUPT, "2-3")->fix, "it has 2 for 4");
    wire(WISP_INTERRUPT_LINES, 4);
    assert_string_equal(choose("cycles:u"), "clock");
    assert_string_equal(sampling->events[0].name, "cpu-clock:u");
    assert_contains(found(WISP_PMU_NO_INTERRUPT, "2-3")->fix, "an interrupt-affinity");
    wishes.strict = true;
    assert_string_equal(choose("cycles"), "none");
}

TEST(an_interrupt_that_came_once_in_this_boot_is_told_from_one_that_never_did)
{
    evidence->board = (struct wisp_board){.hardware = "mahimahi"};
    split(&evidence->cycles, "", WISP_TRIAL_SILENT, ALL);
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_PMU_NO_INTERRUPT, ALL)->fix, "request IRQ 41");
    evidence->interrupts.taken = 1200;
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_PMU_NO_INTERRUPT, ALL)->fix, "1,200 times since the boot");
}

TEST(a_watchdog_that_holds_the_cycle_counter_leaves_the_others)
{
    evidence->machine.has_nmi_watchdog = true;
    split(&evidence->cycles, "", WISP_TRIAL_HELD, ALL);
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_COUNTER_BUSY, ALL)->fix, "kernel.nmi_watchdog=0");
    assert_string_equal(choose("cache-misses"), "pmu");
    split(&evidence->event, "1-3", WISP_TRIAL_HELD, "0");
    assert_string_equal(choose("cache-misses"), "none");
    found(WISP_COUNTER_BUSY, "0");
}

TEST(an_event_that_reads_0_is_refused_only_if_no_witness_counts)
{
    name_board("ti,omap3-beagle ti,omap3");
    split(&evidence->event, "", WISP_TRIAL_DEAD, ALL);
    split(&evidence->witnesses[1], "", WISP_TRIAL_DEAD, ALL);
    assert_string_equal(choose("r57"), "pmu");
    assert_string_equal(choose("branches"), "none");

    split(&evidence->witnesses[0], "", WISP_TRIAL_DEAD, ALL);
    assert_string_equal(choose("r57"), "none");
    assert_contains(found(WISP_COUNTERS_GATED, ALL)->message, "NIDEN");
    diagnose();
    assert_string_equal(diagnosis.source, "pmu");
    assert_contains(found(WISP_COUNTERS_GATED, ALL)->fix, "on this OMAP3");
}

TEST(garbage_is_not_believed)
{
    split(&evidence->cycles, "", WISP_TRIAL_GARBAGE, ALL);
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_COUNTERS_GATED, ALL)->message, "impossible values");
}

TEST(a_missing_pmu_is_traced_to_its_cause)
{
    struct wisp_device_tree *tree = &evidence->board.tree;
    split(&evidence->cycles, "", WISP_TRIAL_REFUSED, ALL);
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_NO_PMU, "")->message, "no driver");
    tree->pmus[0].is_disabled = true;
    choose(NULL);
    assert_contains(found(WISP_NO_PMU, "")->message, "/pmu is disabled");
    tree->pmu_count = 0;
    name_board("brcm,bcm2712");
    choose(NULL);
    assert_contains(found(WISP_NO_PMU, "")->fix, "Raspberry Pi 5");
    tree->exists = false;
    evidence->machine.is_virtual = true;
    choose(NULL);
    assert_contains(found(WISP_NO_PMU, "")->message, "virtual machine");
}

TEST(the_doctor_finds_what_idling_breaks_and_shows_offline_cpus)
{
    set(&evidence->present, "0-5");
    split(&evidence->cycles_after_idle, "0-1,3", WISP_TRIAL_DEAD, "2");
    assert_contains(screen(), "CPUs 4-5     offline");
    assert_contains(found(WISP_PMU_NO_INTERRUPT, "2")->fix, "cpuidle");
}

TEST(counters_that_cannot_filter_are_filtered_afterwards_by_who_may_see_the_kernel)
{
    result(&evidence->cycles, WISP_TRIAL_UNFILTERED, ALL);
    assert_string_equal(choose("cycles:u"), "pmu");
    assert_true(sampling->filters_afterwards);

    evidence->access = (struct wisp_perf_access){.paranoid = 2};
    split(&evidence->cycles, "", WISP_TRIAL_REFUSED, ALL);
    evidence->cycles.open_errno = EOPNOTSUPP;
    assert_string_equal(choose(NULL), "clock");
    assert_contains(found(WISP_EVENT_UNSUPPORTED, ALL)->fix, "perf_event_paranoid=1");
    found(WISP_KERNEL_HIDDEN, "");
}

TEST(each_barrier_is_named_and_ptrace_stands_in)
{
    static const struct {
        struct wisp_perf_access access;
        enum wisp_finding_id id;
        const char *fix;
    } barriers[] = {
        {{EACCES, .paranoid = 3}, WISP_NOT_PERMITTED, "perf_event_paranoid=2"},
        {{EACCES, .paranoid = 3, .has_seccomp_filter = true}, WISP_NOT_PERMITTED, "perf_event_paranoid=2"},
        {{EACCES, .paranoid = 3, .is_android = true}, WISP_NOT_PERMITTED, "security.perf_harden 0"},
        {{EACCES, .paranoid = 1, .is_android = true, .selinux_enforces = true}, WISP_NOT_PERMITTED, "run-as"},
        {{EPERM, .paranoid = 3, .is_root = true, .has_seccomp_filter = true}, WISP_NOT_PERMITTED, "Docker"},
        {{ENOSYS, .paranoid = 2, .has_seccomp_filter = true}, WISP_NO_PERF_EVENTS, "sandbox"},
        {{ENOSYS, .paranoid = WISP_PARANOID_UNKNOWN}, WISP_NO_PERF_EVENTS, "CONFIG_PERF_EVENTS"},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(barriers); i++) {
        forbid_perf(barriers[i].access);
        assert_string_equal(choose(NULL), "ptrace");
        assert_contains(found(barriers[i].id, "")->fix, barriers[i].fix);
        assert_contains(found(barriers[i].id, "")->consequence, "ptrace");
        assert_string_equal(choose("instructions"), "none");
    }
}

TEST(a_lack_of_descriptors_is_no_barrier)
{
    forbid_perf((struct wisp_perf_access){.refusal = EMFILE});
    assert_string_equal(choose(NULL), "none");
    assert_string_equal(findings->items[0].id, "");
}

TEST(where_nothing_works_every_obstacle_is_named)
{
    remove_perf();
    evidence->ptrace_is_usable = false;
    wisp_finding_init(&evidence->ptrace_refusal, WISP_NOT_PERMITTED, "Yama forbids it");
    evidence->oprofilefs.is_unloaded_module = true;
    wisp_finding_init(&evidence->oprofilefs.finding, WISP_NO_OPROFILEFS, "it is not loaded");
    assert_contains(screen(), "no source that works");
    assert_null(diagnosis.source);
    assert_contains(found(WISP_NO_PERF_EVENTS, "")->consequence, "Yama forbids it");
    assert_contains(found(WISP_NO_PERF_EVENTS, "")->consequence, "it is not loaded");
}

TEST(whole_stacks_come_before_a_source_that_cannot_copy_them)
{
    evidence->perf_copies_stacks = false;
    assert_string_equal(choose(NULL), "ptrace");
    assert_string_equal(choose("cycles"), "pmu");
    sampling->stacks = WISP_STACKS_NONE;
    assert_string_equal(choose(NULL), "pmu");

    remove_perf();
    evidence->oprofilefs.state = WISP_OPROFILEFS_WORKING;
    assert_string_equal(choose(NULL), "oprofilefs");
    sampling->stacks = WISP_STACKS_AUTO;
    assert_string_equal(choose(NULL), "ptrace");
    assert_string_equal(choose("r57"), "oprofilefs");
    sampling->target.kind = WISP_TARGET_SYSTEM;
    assert_string_equal(choose("cpu-clock"), "oprofilefs");
    evidence->oprofilefs.is_timer = true;
    assert_string_equal(choose("r57"), "none");
    assert_string_equal(choose(NULL), "oprofilefs");
    assert_string_equal(sampling->events[0].name, "cpu-clock");
}

TEST(a_driver_whose_counters_give_nothing_falls_to_ptrace)
{
    remove_perf();
    evidence->oprofilefs.state = WISP_OPROFILEFS_SILENT;
    wisp_finding_init(&evidence->oprofilefs.finding, WISP_PMU_NO_INTERRUPT, "no samples");
    assert_string_equal(choose("cycles"), "ptrace");
    found(WISP_PMU_NO_INTERRUPT, "");
    wishes.source = "oprofilefs";
    assert_string_equal(choose(NULL), "ptrace");
    assert_contains(found(WISP_PMU_NO_INTERRUPT, "")->consequence, "ptrace");
    wishes.strict = true;
    assert_string_equal(choose(NULL), "none");
    wishes = (struct wisp_wishes){0};
    sampling->target.kind = WISP_TARGET_SYSTEM;
    assert_string_equal(choose(NULL), "none");
    found(WISP_PMU_NO_INTERRUPT, "");
}

#define ON_BOARD(test) cmocka_unit_test_setup(test, describe_healthy_board)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_BOARD(a_healthy_board_samples_cycles_and_may_step_down_unless_told_otherwise),
        ON_BOARD(a_forced_source_is_taken_if_it_can_sample_the_event),
        ON_BOARD(a_cluster_without_counters_puts_all_cpus_on_the_clock),
        ON_BOARD(a_cluster_that_reads_0_is_named),
        ON_BOARD(a_shared_interrupt_is_neither_sampled_nor_polled),
        ON_BOARD(a_counter_without_its_interrupt_is_polled_unless_it_counts_cycles),
        ON_BOARD(an_interrupt_that_came_once_in_this_boot_is_told_from_one_that_never_did),
        ON_BOARD(a_watchdog_that_holds_the_cycle_counter_leaves_the_others),
        ON_BOARD(an_event_that_reads_0_is_refused_only_if_no_witness_counts),
        ON_BOARD(garbage_is_not_believed),
        ON_BOARD(a_missing_pmu_is_traced_to_its_cause),
        ON_BOARD(the_doctor_finds_what_idling_breaks_and_shows_offline_cpus),
        ON_BOARD(counters_that_cannot_filter_are_filtered_afterwards_by_who_may_see_the_kernel),
        ON_BOARD(each_barrier_is_named_and_ptrace_stands_in),
        ON_BOARD(a_lack_of_descriptors_is_no_barrier),
        ON_BOARD(where_nothing_works_every_obstacle_is_named),
        ON_BOARD(whole_stacks_come_before_a_source_that_cannot_copy_them),
        ON_BOARD(a_driver_whose_counters_give_nothing_falls_to_ptrace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
