#include "source/oprofilefs_layout.h"

#include "base/text.h"

enum {
    ARM_CYCLES = 0xff,
    /* PJ4's driver takes 0xff for "off". */
    MARVELL_CYCLES = 0xfe,
    INTEL_CYCLES = 0x3c,
    PENTIUM_CYCLES = 0x79,
    AMD_CYCLES = 0x76,
    ARM11_COUNTERS = 3,
    ARM11_CYCLE_COUNTER = 2,
    MOST_MPCORE_CPUS = 4
};

/* By how the type starts; the first match counts. */
static const struct {
    const char *start;
    uint8_t cycles_code;
} known_types[] = {
    {"arm/xscale", MARVELL_CYCLES}, {"arm/mrvl_pj4", MARVELL_CYCLES},
    {"arm/armv6", ARM_CYCLES},      {"arm/mpcore", ARM_CYCLES},
    {"arm/armv7", ARM_CYCLES},      {"x86-64/", AMD_CYCLES},
    {"i386/athlon", AMD_CYCLES},    {"i386/p6_mobile", PENTIUM_CYCLES},
    {"i386/ppro", PENTIUM_CYCLES},  {"i386/pii", PENTIUM_CYCLES},
    {"i386/", INTEL_CYCLES},
};

static uint32_t known_cycles_code(const char *cpu_type)
{
    for (size_t i = 0; i < WISP_COUNT_OF(known_types); i++)
        if (wisp_starts_with(cpu_type, known_types[i].start))
            return known_types[i].cycles_code;
    return 0;
}

bool wisp_oprofile_layout(const char *cpu_type, unsigned counter_count, const char *machine, unsigned choice,
                          struct wisp_oprofile_layout *layout)
{
    bool is_x86 = wisp_starts_with(machine, "x86") || wisp_ends_with(machine, "86");
    uint32_t known = known_cycles_code(cpu_type);
    uint32_t usual = is_x86 ? INTEL_CYCLES : ARM_CYCLES;
    uint32_t unusual = is_x86 ? AMD_CYCLES : MARVELL_CYCLES;
    uint32_t first = known ? known : usual;
    uint32_t second = first == usual ? unusual : usual;
    /* Vendors of ARM cores reuse each other's types. On x86 a wrong guess would count some other event. */
    if (counter_count == 0 || choice > (known && is_x86 ? 0U : 1U))
        return false;
    *layout = (struct wisp_oprofile_layout){
        .cycles_code = choice ? second : first, .counters = counter_count, .copies = 1, .is_x86 = is_x86};

    bool is_mpcore = wisp_starts_with(cpu_type, "arm/mpcore");
    bool is_arm11 = is_mpcore || wisp_starts_with(cpu_type, "arm/armv6") ||
                    (!known && wisp_starts_with(machine, "armv6") && counter_count == ARM11_COUNTERS);
    if (is_arm11 && counter_count >= ARM11_COUNTERS) {
        layout->cycle_counter = ARM11_CYCLE_COUNTER;
        layout->counters = ARM11_COUNTERS;
        layout->copies = WISP_MIN(counter_count / ARM11_COUNTERS, MOST_MPCORE_CPUS);
    }
    layout->may_divide_cycles = !is_x86 && !is_arm11 && !wisp_starts_with(cpu_type, "arm/xscale");
    return true;
}

void wisp_oprofile_set_counter(const struct wisp_oprofile_layout *layout, unsigned number,
                               struct wisp_oprofile_counter counter, struct wisp_oprofile_settings *settings)
{
    for (unsigned copy = 0; copy < layout->copies; copy++)
        settings->counters[copy * layout->counters + number] = counter;
    settings->splits_unit_mask = layout->is_x86;
}
