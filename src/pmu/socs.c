#include "pmu/socs.h"

#include <string.h>

#include "base/text.h"

#define NO_PMU .fixes[WISP_TROUBLE_NO_PMU]
#define NO_INTERRUPT .fixes[WISP_TROUBLE_NO_INTERRUPT]
#define GATED .fixes[WISP_TROUBLE_GATED]
#define IDLE .fixes[WISP_TROUBLE_IDLE]

enum {
    MARK_SIZE = 32
};

/* The first that fits counts: an OMAP4460 also claims to be a 4430, and an AM335x may claim to be an OMAP3. */
static const struct wisp_soc socs[] = {
    {"AM335x", "am33xx|am335x",
     GATED = "clock the debug subsystem: use a device tree that has the pmu node under DEBUGSS, at 0x4b000000"},
    {"OMAP3", "omap3",
     GATED = "clock the debug subsystem: tie the pmu node to debugss, or build an old kernel with CONFIG_OMAP3_EMU=y",
     NO_INTERRUPT = "give the PMU interrupt 3 and tie it to debugss; an early Cortex-A8 can still miss overflows, "
                    "so prefer --source clock",
     .remark = "an early Cortex-A8 can miss an overflow, and then stops sampling"},
    {"OMAP4460", "omap4460|omap4470", NO_INTERRUPT = "give the pmu node SPIs 54 and 55, and tie it to debugss",
     GATED = "clock the debug subsystem: tie the pmu node to debugss"},
    {"OMAP4430", "omap4",
     NO_INTERRUPT =
         "nothing mends that, since the 4430's PMU has no interrupt of its own; use the clock, and pmu-polled "
         "for other events",
     GATED = "clock the debug subsystem: tie the pmu node to debugss",
     IDLE = "the cross-trigger route of the interrupt is lost in idle; record with --source clock"},
    {"i.MX51 or i.MX53", "imx51|imx53|mx51|mx53",
     GATED = "add secure-reg-access to the pmu node, which has the kernel set DBGEN in ARM_GPC"},
    {"i.MX6", "imx6q|imx6dl|mx 6quad|mx6q",
     NO_INTERRUPT =
         "nothing mends that, since all cores share SPI 94; use the clock, or boot with maxcpus=1 for counters",
     GATED = "add secure-reg-access to the pmu node, if Linux boots in the secure state",
     .remark = "event counters can miss overflows (ERR003719)", .shares_interrupt = true},
    {"Allwinner A10", "sun4i", NO_PMU = "use a mainline kernel, since the vendor's has no PMU device",
     NO_INTERRUPT = "give the PMU interrupt 3 (PLE_PFM), as a mainline device tree does"},
    {"Allwinner A64", "sun50i-a64|sun50iw1", NO_INTERRUPT = "give the pmu node SPIs 116 to 119, one for each CPU"},
    {"Raspberry Pi 5", "bcm2712", NO_PMU = "update the device tree: early ones of Linux 6.12 lost the arm-pmu node"},
    {"Raspberry Pi 4", "bcm2711", NO_PMU = "use a device tree of April 2022 or later, or a 64-bit kernel"},
    {"Raspberry Pi 2 or 3", "bcm2836|bcm2837|bcm2709|bcm2710",
     NO_INTERRUPT = "give the arm-pmu node interrupt 9 of the local interrupt controller"},
    {"Raspberry Pi 1 or Zero", "bcm2835|bcm2708",
     NO_INTERRUPT =
         "nothing mends that, since the PMU's interrupt is not wired; use the clock, and pmu-polled for other "
         "events"},
    {"Exynos 5422", "exynos5422|exynos5420|exynos5800|odroid-xu3",
     NO_PMU = "use a mainline kernel, with a pmu node for each cluster; the vendor's 3.10 drives one cluster or none"},
    {"Exynos 4", "exynos4",
     NO_INTERRUPT = "give the pmu node one interrupt of the combiner for each CPU, and interrupt-affinity"},
    {"RK3288", "rk3288",
     NO_INTERRUPT = "give the pmu node SPIs 151 to 154 and interrupt-affinity, as device trees since 2015 do"},
    {"RK3399", "rk3399", NO_PMU = "use a device tree of 2016 or later, which has a pmu node for each cluster",
     NO_INTERRUPT = "give each cluster's pmu node its own partition of PPI 7"},
    {"Zynq-7000", "zynq-7000|xilinx zynq",
     .remark = "its counters cannot leave out the kernel, so cycles need root or perf_event_paranoid=1"},
    {"Tegra K1", "tegra124", NO_PMU = "use a device tree of 2015 or later, which has the pmu node"},
    {"Tegra X2", "tegra186", NO_PMU = "give the device tree two pmu nodes, for the Denver and the Cortex-A57 cores"},
    {"Snapdragon QSD8x50", "qsd8x50|qsd8250|mahimahi",
     NO_INTERRUPT = "have the kernel request IRQ 41 (INT_ARM11_PM) for the PMU",
     IDLE = "the Scorpion forgets its PMU in power collapse; turn that off, or record with --source clock"},
    {"Qualcomm SoC", "qcom,|qualcomm|qct ",
     GATED = "if only branches stay at 0, add qcom,no-pc-write to the pmu node; else the firmware must allow "
             "non-invasive debug on each cluster"},
    {"Marvell Dove", "dove|mv88f6781",
     NO_PMU = "nothing mends that: Linux has no perf_event driver for the PJ4, and the node called pmu manages power"},
    {"Armada 370 or XP", "armada370|armadaxp|armada-370-xp",
     NO_PMU = "use a device tree of 2015 or later, which has the pmu node",
     .remark = "its PJ4B is driven as a Cortex-A9, so trust only the architectural events"},
};

static bool fits(const char *marks, const char *identity)
{
    char mark[MARK_SIZE];
    for (size_t length = 0; *marks; marks += length + (marks[length] == '|')) {
        length = strcspn(marks, "|");
        wisp_copy_text(mark, WISP_MIN(length + 1, sizeof(mark)), marks);
        if (strcasestr(identity, mark))
            return true;
    }
    return false;
}

const struct wisp_soc *wisp_soc_find(const char *identity)
{
    for (size_t i = 0; i < WISP_COUNT_OF(socs); i++)
        if (fits(socs[i].marks, identity))
            return &socs[i];
    return NULL;
}
