#include "oprofile/cpu.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/system.h"
#include "base/text.h"
#include "oprofile/settings.h"

enum {
    KHZ_PER_MHZ = 1000,
    FIRST_CPU_SIZE = 1024 /* of cpuinfo's text */
};

static const struct {
    const char *type, *name;
    uint8_t number; /* 0 if it came after 0.9 */
} types[] = {
    {"timer", "CPU with timer interrupt", 4},
    {"arm/xscale1", "ARM/XScale PMU1", 18},
    {"arm/xscale2", "ARM/XScale PMU2", 19},
    {"arm/mpcore", "ARM 11MPCore", 46},
    {"arm/armv6", "ARM V6 PMU", 47},
    {"arm/armv7", "ARM Cortex-A8", 51},
    {"arm/armv7-ca9", "ARM Cortex-A9", 60},
    {"arm/armv7-scorpion", "ARMv7 Scorpion", 67},
    {"arm/armv7-scorpionmp", "ARMv7 ScorpionMP", 68},
    {"arm/armv7-ca5", "ARM Cortex-A5", 76},
    {"arm/armv7-ca7", "ARM Cortex-A7", 77},
    {"arm/armv7-ca15", "ARM Cortex-A15", 78},
    {"arm/armv7-krait", "ARMv7 Krait", 0},
    {"arm/armv7-ca17", "ARM Cortex-A17", 0},
    {"arm/armv8-ca57", "ARM Cortex-A57", 0},
    {"arm/armv8-ca53", "ARM Cortex-A53", 0},
    {"arm/armv8-xgene", "APM X-Gene", 0},
    {"arm/armv8-thunderx2", "Cavium ThunderX2", 0},
    {"arm/mrvl_pj4", "ARM/Marvell PJ4 Core", 0},
    {"i386/arch_perfmon", "Intel Architectural Perfmon", 52},
    {"x86-64/generic", "AMD64 generic", 81},
};

bool wisp_op_cpu_of_type(const char *type, struct wisp_op_cpu *cpu)
{
    uint64_t number = 0;
    bool is_number = wisp_op_parse_number(type, UINT8_MAX, &number) && number;
    *cpu = (struct wisp_op_cpu){.type = type};
    for (size_t i = 0; i < WISP_COUNT_OF(types); i++)
        if (is_number ? types[i].number == number : strcmp(types[i].type, type) == 0)
            *cpu = (struct wisp_op_cpu){.type = types[i].type, .name = types[i].name};
    cpu->is_x86 = wisp_starts_with(cpu->type, "i386/") || wisp_starts_with(cpu->type, "x86-64/");
    bool has_model = *type && wisp_model_by_cpu_type(cpu->type, &cpu->model);
    if (!has_model)
        cpu->model = (struct wisp_core_model){0};
    if (!cpu->name && (has_model || cpu->is_x86))
        cpu->name = has_model ? cpu->model.name : type;
    return cpu->name != NULL;
}

struct wisp_op_cpu wisp_op_cpu_here(void)
{
    const struct wisp_core *core = &wisp_cores_here()->items[0];
    struct wisp_op_cpu cpu = {.type = ""};
    if (!core->model.cpu_type || !wisp_op_cpu_of_type(core->model.cpu_type, &cpu))
        cpu.name = *core->name ? core->name : "unknown";
    struct utsname system = {0};
    uname(&system);
    cpu.is_x86 = strstr(system.machine, "86") != NULL;
    cpu.model = core->model;
    return cpu;
}

uint32_t wisp_op_cpu_mhz(void)
{
    struct wisp_cpu_set online;
    wisp_cpu_set_online(&online);
    char text[FIRST_CPU_SIZE];
    long fastest = 0;
    for (unsigned cpu = 0; cpu < WISP_MAX_CPUS; cpu++) {
        if (!wisp_cpu_set_has(&online, cpu))
            continue;
        snprintf(text, sizeof(text), "/sys/devices/system/cpu/cpu%u/cpufreq/cpuinfo_max_freq", cpu);
        long speed = wisp_read_number(text, 0) / KHZ_PER_MHZ;
        fastest = WISP_MAX(fastest, speed);
    }
    const char *line = !fastest && wisp_read_text("/proc/cpuinfo", text, sizeof(text)) ? strstr(text, "cpu MHz") : NULL;
    if (line && strchr(line, ':'))
        fastest = strtol(strchr(line, ':') + 1, NULL, 10);
    return (uint32_t)WISP_MAX(fastest, 0);
}
