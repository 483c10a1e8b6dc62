#include "oprofile/cpu.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/system.h"
#include "base/text.h"
#include "oprofile/settings.h"
#include "source/stored_file.h"

enum {
    KHZ_PER_MHZ = 1000,
    FIRST_CPU_SIZE = 1024 /* of cpuinfo's text */
};

static const struct {
    const char *type, *name;
} types[] = {
    {"timer", "CPU with timer interrupt"},
    {"arm/xscale1", "ARM/XScale PMU1"},
    {"arm/xscale2", "ARM/XScale PMU2"},
    {"arm/mpcore", "ARM 11MPCore"},
    {"arm/armv6", "ARM V6 PMU"},
    {"arm/armv7", "ARM Cortex-A8"},
    {"arm/armv7-ca9", "ARM Cortex-A9"},
    {"arm/armv7-scorpion", "ARMv7 Scorpion"},
    {"arm/armv7-scorpionmp", "ARMv7 ScorpionMP"},
    {"arm/armv7-ca5", "ARM Cortex-A5"},
    {"arm/armv7-ca7", "ARM Cortex-A7"},
    {"arm/armv7-ca15", "ARM Cortex-A15"},
    {"arm/armv7-krait", "ARMv7 Krait"},
    {"arm/armv7-ca17", "ARM Cortex-A17"},
    {"arm/armv8-ca57", "ARM Cortex-A57"},
    {"arm/armv8-ca53", "ARM Cortex-A53"},
    {"arm/armv8-xgene", "APM X-Gene"},
    {"arm/armv8-thunderx2", "Cavium ThunderX2"},
    {"arm/mrvl_pj4", "ARM/Marvell PJ4 Core"},
    {"i386/arch_perfmon", "Intel Architectural Perfmon"},
    {"x86-64/generic", "AMD64 generic"},
};

/* As the releases that had opcontrol numbered them. NULL for any other text. */
static const char *type_of_number(const char *text)
{
    uint64_t number = 0;
    if (!wisp_op_parse_number(text, UINT8_MAX, &number))
        return NULL;
    return wisp_stored_cpu_type(
        &(struct wisp_stored_header){.format = WISP_STORED_FORMAT_0_9_9, .cpu_type = (uint32_t)number});
}

bool wisp_op_cpu_of_type(const char *type, struct wisp_op_cpu *cpu)
{
    const char *numbered = type_of_number(type);
    *cpu = (struct wisp_op_cpu){.type = numbered ? numbered : type};
    for (size_t i = 0; i < WISP_COUNT_OF(types); i++)
        if (strcmp(types[i].type, cpu->type) == 0)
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
