/* Device trees, SoCs and the files that describe a machine, read from a folder in place of /proc and /sys. */
#include <limits.h>

#include "fake_root.h"
#include "pmu/gating.h"
#include "pmu/machine.h"

#define SPI(number) "\0\0\0\0\0\0\0" number "\0\0\0\4"
#define PPI_7 "\0\0\0\1\0\0\0\7\0\0\3\4"
#define PHANDLE "\0\0\0\x09"

static struct wisp_board board;

static void add_property(const char *node, const char *name, struct wisp_bytes value)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", node, name);
    append_bytes_to(path, value);
}

static const struct wisp_pmu_node *read_tree(struct wisp_bytes compatible, size_t pmu_count)
{
    add_property(".", "compatible", compatible);
    wisp_device_tree_read(fake_root, &board.tree);
    assert_true(board.tree.exists);
    assert_int_equal(board.tree.pmu_count, pmu_count);
    return board.tree.pmus;
}

TEST(the_pmus_of_power_caches_and_buses_are_not_the_cpus)
{
    add_property("soc/pmu@d0000", "compatible", BYTES("marvell,dove-pmu\0simple-bus\0"));
    add_property("soc/pmu@9000", "compatible", BYTES("arm,cci-400-pmu,r1\0"));
    add_property("dsu-pmu", "compatible", BYTES("arm,dsu-pmu\0"));
    add_property("cpus/cpu@0", "compatible", BYTES("arm,cortex-a9\0"));
    read_tree(BYTES("solidrun,cubox\0marvell,dove\0"), 0);
    assert_string_equal(MUST(wisp_board_soc(&board))->name, "Marvell Dove");
}

TEST(each_cluster_has_its_node_and_its_kind_of_interrupt)
{
    add_property("pmu-a", "compatible", BYTES("arm,cortex-a53-pmu\0"));
    add_property("pmu-a", "interrupts", BYTES(PPI_7 PHANDLE));
    add_property("pmu-b", "compatible", BYTES("vendor,own\0arm,armv8-pmuv3\0"));
    add_property("pmu-b", "interrupts-extended", BYTES(PHANDLE SPI("\x10") PHANDLE SPI("\x11")));
    add_property("pmu-b", "interrupt-affinity", BYTES(PHANDLE PHANDLE));
    add_property("pmu-c", "compatible", BYTES("arm,cortex-a72-pmu\0"));
    add_property("pmu-c", "status", BYTES("disabled\0"));
    const struct wisp_pmu_node *nodes = read_tree(BYTES("a,board\0"), 3);
    assert_int_equal(nodes[0].interrupts, WISP_INTERRUPT_PRIVATE);
    assert_int_equal(nodes[1].interrupts, WISP_INTERRUPT_LINES);
    assert_true(nodes[1].line_count == 2 && nodes[1].affinity_count == 2 && !nodes[1].is_disabled);
    assert_true(nodes[2].interrupts == WISP_INTERRUPT_NONE && nodes[2].is_disabled);
    assert_null(wisp_board_soc(&board));
}

TEST(one_number_of_a_local_controller_is_no_shared_line)
{
    add_property("arm-pmu", "compatible", BYTES("arm,cortex-a7-pmu\0"));
    add_property("arm-pmu", "interrupts", BYTES("\0\0\0\x09\0\0\0\4"));
    const struct wisp_pmu_node *node = read_tree(BYTES("raspberrypi,2-model-b\0brcm,bcm2836\0"), 1);
    assert_true(node->interrupts == WISP_INTERRUPT_OTHER && node->line_count == 0);
}

TEST(a_node_deep_in_the_tree_is_found)
{
    add_property("ocp/interconnect@4b140000/target-module@0/pmu@0", "compatible", BYTES("arm,cortex-a8-pmu\0"));
    assert_string_equal(read_tree(BYTES("ti,am335x-bone\0ti,am33xx\0"), 1)->path,
                        "/ocp/interconnect@4b140000/target-module@0/pmu@0");
}

TEST(a_stub_of_a_tree_is_none)
{
    add_property("chosen", "bootargs", BYTES("acpi=force\0"));
    wisp_device_tree_read(fake_root, &board.tree);
    assert_false(board.tree.exists);
}

TEST(any_bytes_may_stand_for_interrupts)
{
    add_property("pmu", "compatible", BYTES("arm,cortex-a9-pmu"));
    uint64_t seed = 7;
    for (unsigned size = 1; size < 100; size++) {
        uint8_t byte = random_below(&seed, 4) ? 0 : (uint8_t)random_next(&seed);
        add_property("pmu", "interrupts", (struct wisp_bytes){&byte, 1});
        assert_in_range(read_tree(BYTES("no NUL at all"), 1)->line_count, 0, size / 12);
    }
}

TEST(socs_are_known_by_compatible_or_by_an_old_board_name)
{
    static const char *const socs[][2] = {
        {"ti,omap4-panda-es ti,omap4460 ti,omap4430 ti,omap4", "OMAP4460"},
        {"ti,omap4-panda ti,omap4430 ti,omap4", "OMAP4430"},
        {"ti,am335x-bone ti,am33xx ti,omap3", "AM335x"},
        {"OMAP3 Beagle Board", "OMAP3"},
        {"Freescale i.MX 6Quad/DualLite/Solo Sabre-SD Board", "i.MX6"},
        {"Marvell DB-MV88F6781-BP Development Board", "Marvell Dove"},
        {"mahimahi", "Snapdragon QSD8x50"},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(socs); i++)
        assert_string_equal(MUST(wisp_soc_find(socs[i][0]))->name, socs[i][1]);
    assert_null(wisp_soc_find("fsl,imx6ul"));
    assert_null(wisp_soc_find(""));
}

static struct wisp_finding advice(bool is_virtual)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_COUNTERS_GATED, "r57 stays at 0");
    wisp_gating_advise(&board, is_virtual, true, &finding);
    return finding;
}

TEST(advice_on_gated_counters_fits_the_board)
{
    add_property("pmu", "compatible", BYTES("arm,cortex-a8-pmu\0"));
    read_tree(BYTES("a,board\0"), 1);
    struct wisp_finding finding = advice(false);
    assert_contains(finding.message, "NIDEN");
    assert_contains(finding.fix, "secure-reg-access");

    add_property("pmu", "secure-reg-access", BYTES(""));
    read_tree(BYTES("a,family\0"), 1);
    finding = advice(false);
    assert_null(strstr(finding.fix, "secure-reg-access"));

    read_tree(BYTES("ti,am33xx\0"), 1);
    finding = advice(false);
    assert_contains(finding.fix, "on this AM335x, clock the debug subsystem");
    finding = advice(true);
    assert_contains(finding.fix, "have the host");
}

TEST(files_tell_of_the_machine_and_missing_ones_tell_nothing)
{
    struct wisp_machine_facts machine;
    wisp_machine_read(fake_root, &machine);
    assert_false(machine.is_virtual || machine.lists_pmus || machine.has_nmi_watchdog || *machine.release);

    append_to("proc/sys/kernel/osrelease", "2.6.32.9-dove-5.4.2\n");
    append_to("proc/sys/kernel/nmi_watchdog", "1\n");
    append_to("sys/class/dmi/id/sys_vendor", "QEMU\n");
    append_to("proc/interrupts", "           CPU0       CPU1\n"
                                 " 11:       9000       9000     GICv2  27 Level     arch_timer\n"
                                 " 20:        297          0     GICv2 148 Level     arm-pmu\n"
                                 " 21:          0          3     GICv2 149 Level     arm-pmu\n");
    wisp_machine_read(fake_root, &machine);
    assert_true(machine.is_virtual && machine.has_nmi_watchdog);
    assert_string_equal(machine.release, "2.6.32.9-dove-5.4.2");
    struct wisp_pmu_interrupts interrupts;
    wisp_pmu_interrupts_read(fake_root, &interrupts);
    assert_true(interrupts.rows == 2 && interrupts.taken == 300);
}

#define IN_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_ROOT(the_pmus_of_power_caches_and_buses_are_not_the_cpus),
        IN_ROOT(each_cluster_has_its_node_and_its_kind_of_interrupt),
        IN_ROOT(one_number_of_a_local_controller_is_no_shared_line),
        IN_ROOT(a_node_deep_in_the_tree_is_found),
        IN_ROOT(a_stub_of_a_tree_is_none),
        IN_ROOT(any_bytes_may_stand_for_interrupts),
        IN_ROOT(socs_are_known_by_compatible_or_by_an_old_board_name),
        IN_ROOT(advice_on_gated_counters_fits_the_board),
        IN_ROOT(files_tell_of_the_machine_and_missing_ones_tell_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
