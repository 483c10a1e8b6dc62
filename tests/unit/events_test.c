/* Event names and the cores' tables, on machines that are described by folders in place of /proc and /sys. */
#include <limits.h>
#include <linux/perf_event.h>
#include <pthread.h>

#include "base/text.h"
#include "fake_root.h"
#include "pmu/count.h"
#include "pmu/event_list.h"
#include "support.h"

#define DEVICES "sys/bus/event_source/devices/"
#define OPROFILE_EVENTS TEST_DATA "/../../../shared/oprofile/oprofile-arm-events.tsv"

enum {
    A7 = 0x41c07,
    A8 = 0x41c08,
    A9 = 0x41c09,
    A15 = 0x41c0f,
    A53 = 0x41d03,
    A72 = 0x41d08,
    A76 = 0x41d0b,
    NEOVERSE_N1 = 0x41d0c,
    PJ4B = 0x56584,
    SCORPION = 0x5100f,
    LITTLE_PMU = 8,
    BIG_PMU = 9,
    DEVICE_PMU = 10,
    THREADS = 8,
};

static void add_cpu(unsigned cpu, unsigned core)
{
    char text[200];
    snprintf(text, sizeof(text), "processor : %u\nCPU implementer : %#x\nCPU part : %#x\n\n", cpu, core >> 12,
             core & 0xfff);
    append_to("proc/cpuinfo", text);
    wisp_cores_pretend(fake_root);
}

static void add_pmu_file(const char *pmu, const char *file, const char *text)
{
    char name[200];
    snprintf(name, sizeof(name), DEVICES "%s/%s", pmu, file);
    append_to(name, text);
    wisp_cores_pretend(fake_root);
}

/* `cpus` may be NULL. */
static void add_pmu(const char *pmu, unsigned type, const char *cpus)
{
    add_pmu_file(pmu, "type", wisp_format_count(type).text);
    add_pmu_file(pmu, "format/event", "config:0-15\n");
    if (cpus)
        add_pmu_file(pmu, "cpus", cpus);
}

static void new_machine(unsigned first_core)
{
    remove_root(NULL);
    add_cpu(0, first_core);
}

static void new_big_little(void)
{
    new_machine(A53);
    add_cpu(1, A72);
    add_pmu("armv8_cortex_a53", LITTLE_PMU, "0\n");
    add_pmu("armv8_cortex_a72", BIG_PMU, "1-2\n");
}

static struct wisp_event parsed(const char *text)
{
    struct wisp_event event;
    struct wisp_error error;
    if (!wisp_event_parse(text, &event, &error))
        fail_msg("%s", error.finding.message);
    return event;
}

static void assert_opens_as(const char *text, unsigned cpu, uint32_t type, uint64_t config)
{
    struct wisp_event event = parsed(text);
    struct wisp_event local;
    assert_true(wisp_event_for_cpu(&event, cpu, &local));
    assert_int_equal(local.type, type);
    assert_true(local.config == config);
}

static void assert_absent_on(const char *text, unsigned cpu)
{
    struct wisp_event event = parsed(text);
    struct wisp_event local;
    assert_false(wisp_event_for_cpu(&event, cpu, &local));
}

static void assert_refused(const char *text, const char *id, const char *words)
{
    struct wisp_event event;
    struct wisp_error error;
    assert_false(wisp_event_parse(text, &event, &error));
    assert_string_equal(error.finding.id, id);
    assert_contains(error.finding.message, words);
}

static void *look_up(void *found)
{
    struct wisp_core_model model;
    struct wisp_table_event event;
    *(bool *)found =
        wisp_model_by_name("xscale", &model) && wisp_model_find_event(&model, "rmw", &event) && event.code == 0x16;
    return NULL;
}

/* It runs first, so that the threads race to unpack the tables. */
TEST(tables_serve_several_threads)
{
    pthread_t threads[THREADS];
    bool found[THREADS] = {0};
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, look_up, &found[i]), 0);
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_true(found[i]);
    }
}

static bool is_found_again(const struct wisp_table_event *event, void *model)
{
    struct wisp_table_event by_name;
    struct wisp_table_event by_code;
    uint64_t number = 0;
    return wisp_model_find_event(model, event->name, &by_name) && by_name.code == event->code &&
           wisp_model_find_code(model, event->code, &by_code) && by_code.name == event->name && *event->description &&
           !wisp_event_read_number(event->name, &number);
}

TEST(each_table_has_cycles_and_instructions_and_no_name_or_code_twice)
{
    const struct wisp_event cycles = parsed("cycles");
    const struct wisp_event instructions = parsed("instructions");
    for (struct wisp_core_model model = {0}; wisp_model_next(&model);) {
        struct wisp_table_event own;
        if (*model.events &&
            !(wisp_event_on_model(&cycles, &model, &own) && wisp_event_on_model(&instructions, &model, &own) &&
              (*model.events == '=' || wisp_model_each_event(&model, is_found_again, &model))))
            fail_msg("the table of the %s is unsound", model.name);
    }
}

TEST(spellings_of_one_event)
{
    static const char *const spellings[] = {"inst_issued", "Inst-Issued", "CYCLES_INST", " r57 ", "R0x57", "0X57"};
    new_machine(A8);
    for (size_t i = 0; i < WISP_COUNT_OF(spellings); i++)
        assert_opens_as(spellings[i], 0, PERF_TYPE_RAW, 0x57);
    assert_opens_as("DCACHE_REFILL", 0, PERF_TYPE_RAW, 3);
    assert_opens_as("CPU_CYCLES", 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    assert_opens_as("cpu_clk_unhalted", 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
}

TEST(modifiers)
{
    new_machine(A8);
    struct wisp_event user = parsed("CYCLES_INST:U");
    struct wisp_event kernel = parsed("r57:k");
    struct wisp_event both = parsed("cycles:uk");
    assert_string_equal(user.name, "inst_issued:u");
    assert_true(user.user_only && !user.kernel_only);
    assert_true(kernel.kernel_only && !kernel.user_only);
    assert_false(both.user_only || both.kernel_only);
    assert_refused("CPU_CYCLES:100000", "", "-c for a count");
}

TEST(wrong_names_are_explained)
{
    new_machine(A8);
    assert_refused("L2-MIS", "", "did you mean 'l2_miss'");
    assert_refused("java_bytecode", "event-unsupported", "such as the Cortex-A9, not of Cortex-A8");
    assert_refused("r10000000000000000", "", "unknown event");
    assert_refused("", "", "unknown event");
    assert_refused("nothing/event=1/", "event-unsupported", "no PMU named 'nothing'");
}

TEST(each_cluster_gets_its_own_pmu)
{
    new_big_little();
    assert_opens_as("l1d_cache", 0, LITTLE_PMU, 4);
    assert_opens_as("l1d_cache", 1, BIG_PMU, 4);
    assert_opens_as("r57", 0, LITTLE_PMU, 0x57);
    assert_opens_as("r57", 1, BIG_PMU, 0x57);
    assert_opens_as("ld_dep_stall", 0, LITTLE_PMU, 0xe7);
    assert_absent_on("ld_dep_stall", 1);
    assert_opens_as("ARMV8_CORTEX_A72/L1D_CACHE/u", 1, BIG_PMU, 4);
    assert_absent_on("armv8_cortex_a72/l1d_cache/", 0);
}

static struct wisp_event_parts parts_of(const char *text, int cpu)
{
    struct wisp_event event = parsed(text);
    struct wisp_event_parts parts;
    wisp_event_split(&event, cpu, &parts);
    return parts;
}

TEST(a_thread_is_counted_on_every_cluster)
{
    new_big_little();
    struct wisp_event_parts parts = parts_of("instructions:u", WISP_ANY_CPU);
    assert_true(parts.count == 2 && !parts.is_partial);
    assert_true(parts.items[0].type == LITTLE_PMU && parts.items[1].type == BIG_PMU);
    assert_true(parts.items[0].config == 0x08 && parts.items[1].config == 0x08 && parts.items[1].user_only);
    assert_true(parts_of("cycles", WISP_ANY_CPU).items[1].config == 0x11);
    assert_int_equal(parts_of("page-faults", WISP_ANY_CPU).count, 1);
    assert_int_equal(parts_of("instructions", 1).count, 1);

    parts = parts_of("inst_spec", WISP_ANY_CPU);
    assert_true(parts.count == 1 && parts.is_partial && parts.items[0].type == BIG_PMU);
    assert_int_equal(parts_of("inst_spec", 0).count, 0);
}

TEST(offline_cpus_are_known_by_their_pmu)
{
    new_big_little();
    add_pmu("armv8_cortex_a76", DEVICE_PMU, "3\n");
    assert_string_equal(MUST(wisp_core_of(wisp_cores_here(), 2))->name, "Cortex-A72");
    assert_int_equal(MUST(wisp_core_of(wisp_cores_here(), 3))->model.id, A76);
    assert_null(wisp_core_of(wisp_cores_here(), 4));
}

TEST(one_name_can_have_two_codes)
{
    new_machine(A7);
    add_cpu(1, A53);
    assert_opens_as("stall_sb_full", 0, PERF_TYPE_RAW, 0xc9);
    assert_opens_as("stall_sb_full", 1, PERF_TYPE_RAW, 0xc7);
}

TEST(pmus_that_name_no_cpus_go_by_their_names)
{
    new_machine(A7);
    add_cpu(1, A15);
    add_pmu("armv7_cortex_a7", LITTLE_PMU, NULL);
    add_pmu("armv7_cortex_a15", BIG_PMU, NULL);
    assert_opens_as("l1d_cache", 0, LITTLE_PMU, 4);
    assert_opens_as("l1d_cache", 1, BIG_PMU, 4);
}

TEST(the_table_is_believed_before_sysfs)
{
    new_machine(A9);
    add_pmu("armv7_cortex_a9", LITTLE_PMU, "0\n");
    add_pmu_file("armv7_cortex_a9", "events/br_return_retired", "event=0x0e\n");
    assert_opens_as("br_return_retired", 0, PERF_TYPE_RAW, 0x6e);
}

TEST(a_pj4_under_the_a9_driver_counts_its_own_instructions)
{
    new_machine(PJ4B);
    add_pmu("armv7_cortex_a9", LITTLE_PMU, "0\n");
    assert_opens_as("instructions", 0, PERF_TYPE_RAW, 8);
}

TEST(long_codes_go_only_to_drivers_that_know_them)
{
    new_machine(NEOVERSE_N1);
    add_pmu("armv7_cortex_a15", LITTLE_PMU, "0\n");
    assert_refused("sample_pop", "event-unsupported", "driver cannot select it");

    new_machine(SCORPION);
    struct wisp_event event = parsed("ICACHE_MISS");
    struct wisp_table_event own;
    assert_true(wisp_event_on_model(&event, &wisp_cores_here()->items[0].model, &own));
    assert_int_equal(own.oprofile_code, 0x4d);
    assert_absent_on("icache_miss", 0);
    add_pmu("armv7_scorpion", LITTLE_PMU, "0\n");
    assert_opens_as("icache_miss", 0, PERF_TYPE_RAW, 0x10052);
}

static void new_machine_with_sysfs_events(void)
{
    new_big_little();
    add_pmu_file("armv8_cortex_a72", "events/vendor_event", "event=0x1234\n");
    add_pmu_file("armv8_cortex_a72", "events/l1d_cache", "event=0x04\n");
    add_pmu("l2c", DEVICE_PMU, NULL);
    add_pmu_file("l2c", "format/mask", "config:16-17,40\n");
    add_pmu_file("l2c", "format/far", "config1:0\n");
    add_pmu_file("l2c", "events/evict", "event=0x2,mask=0x5\n");
    add_pmu_file("l2c", "events/evict.unit", "lines\n");
}

TEST(names_and_fields_from_sysfs)
{
    new_machine_with_sysfs_events();
    assert_opens_as("Vendor-Event", 1, BIG_PMU, 0x1234);
    assert_absent_on("vendor_event", 0);
    assert_opens_as("L2C/Evict/", 0, DEVICE_PMU, UINT64_C(0x10000010002));
    assert_opens_as("l2c/event=7,mask/", 0, DEVICE_PMU, 0x10007);
    assert_refused("l2c/mask=8/", "", "does not fit");
    assert_refused("l2c/far=1/", "", "config1");
    assert_refused("l2c/event=x/", "", "needs a number");
    assert_refused("vendor_evnt", "", "did you mean 'vendor_event'");
    assert_refused("evict", "", "did you mean 'l2c/evict/'");
    assert_int_equal(wisp_event_list_span("l2c/event=7,mask/,cycles"), strlen("l2c/event=7,mask/"));
}

TEST(all_that_is_listed_can_be_parsed)
{
    new_machine_with_sysfs_events();
    struct wisp_event_list list = {0};
    unsigned of_kind[WISP_EVENT_OF_DEVICE + 1] = {0};
    assert_true(wisp_event_list_make(wisp_cores_here(), &list));
    WISP_FOR_EACH (listed, &list) {
        struct wisp_event event = parsed(listed->name);
        if (event.cores)
            assert_true(event.config == listed->code && event.cores == listed->cores);
        struct wisp_name alias;
        for (const char *aliases = listed->aliases; wisp_take_name(&aliases, &alias);)
            parsed(alias.text);
        of_kind[listed->kind]++;
    }
    assert_int_equal(of_kind[WISP_EVENT_OF_SYSFS], 1);
    assert_int_equal(of_kind[WISP_EVENT_OF_DEVICE], 1);
    WISP_FREE_VECTOR(&list);
}

TEST(mangled_names_are_parsed_or_explained)
{
    uint64_t seed = 1;
    new_machine_with_sysfs_events();
    for (int round = 0; round < 200; round++) {
        char text[] = "l2c/event=0x7,mask,evict/:u";
        struct wisp_event event;
        struct wisp_error error = {0};
        mutate(&seed, (uint8_t *)text, sizeof(text) - 1);
        assert_true(wisp_event_parse(text, &event, &error) ? *event.name : *error.finding.message);
    }
}

/* The rows in which OProfile's number selects no event, or another than its name says. */
static bool is_mistake_of_oprofile(const char *cpu_type, const char *name, unsigned long number)
{
    return (wisp_ends_with(cpu_type, "ca9") && (number == 0x08 || number == 0x0e)) ||
           (wisp_ends_with(cpu_type, "ca15") && strcmp(name, "L2D_CACHE_ST") == 0) ||
           (strstr(cpu_type, "scorpion") && strcmp(name, "ITLB_MISS") == 0 && number == 0x6f);
}

static void check_oprofile_row(char *row)
{
    const char *cpu_type = strsep(&row, "\t");
    const char *name = strsep(&row, "\t");
    unsigned long number = strtoul(MUST(row), NULL, 16);
    struct wisp_core_model model;
    struct wisp_core_model common;
    struct wisp_table_event own;
    assert_true(wisp_model_by_cpu_type(cpu_type, &model) && wisp_model_by_name("ARMv8", &common));
    if (!wisp_model_find_event(&model, name, &own)) {
        /* OProfile offers all the common events on each core, also those that it lacks. */
        if (!wisp_model_find_event(&common, name, &own) || wisp_model_find_code(&model, number, &own))
            fail_msg("%s lacks %s", cpu_type, name);
        return;
    }
    uint32_t ours = strcmp(name, "CPU_CYCLES") == 0 ? wisp_model_oprofile_cycles(&model) : own.oprofile_code;
    if (ours != number && !is_mistake_of_oprofile(cpu_type, name, number))
        fail_msg("%s of %s is %#x, not %#lx", name, cpu_type, ours, number);
}

TEST(oprofiles_names_have_oprofiles_numbers)
{
    FILE *file = fopen(OPROFILE_EVENTS, "re");
    if (!file) {
        skip();
        return;
    }
    unsigned checked = 0;
    for (char row[200]; fgets(row, sizeof(row), file);) {
        if (wisp_starts_with(row, "arm/")) {
            check_oprofile_row(row);
            checked++;
        }
    }
    fclose(file);
    assert_true(checked > 900);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_serve_several_threads),
        cmocka_unit_test(each_table_has_cycles_and_instructions_and_no_name_or_code_twice),
        cmocka_unit_test(spellings_of_one_event),
        cmocka_unit_test(modifiers),
        cmocka_unit_test(wrong_names_are_explained),
        cmocka_unit_test(each_cluster_gets_its_own_pmu),
        cmocka_unit_test(a_thread_is_counted_on_every_cluster),
        cmocka_unit_test(offline_cpus_are_known_by_their_pmu),
        cmocka_unit_test(one_name_can_have_two_codes),
        cmocka_unit_test(pmus_that_name_no_cpus_go_by_their_names),
        cmocka_unit_test(the_table_is_believed_before_sysfs),
        cmocka_unit_test(a_pj4_under_the_a9_driver_counts_its_own_instructions),
        cmocka_unit_test(long_codes_go_only_to_drivers_that_know_them),
        cmocka_unit_test(names_and_fields_from_sysfs),
        cmocka_unit_test(all_that_is_listed_can_be_parsed),
        cmocka_unit_test(mangled_names_are_parsed_or_explained),
        cmocka_unit_test(oprofiles_names_have_oprofiles_numbers),
    };
    return cmocka_run_group_tests(tests, make_root, remove_root);
}
