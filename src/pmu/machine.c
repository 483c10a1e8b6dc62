#include "pmu/machine.h"

#include <limits.h>
#include <string.h>

#include "base/system.h"

struct path {
    char text[PATH_MAX];
};

static struct path under(const char *root, const char *path)
{
    struct path whole;
    snprintf(whole.text, sizeof(whole.text), "%s%s", root, path);
    return whole;
}

static bool mentions(const char *root, const char *path, const char *word)
{
    char text[4 * WISP_KIB];
    return wisp_read_text(under(root, path).text, text, sizeof(text)) && strstr(text, word);
}

static bool is_virtual(const char *root)
{
    static const char *const vendors[] = {"QEMU", "KVM", "VMware", "Xen", "Parallels", "Virtual"};
    if (mentions(root, "/proc/cpuinfo", " hypervisor") || mentions(root, "/sys/hypervisor/type", ""))
        return true;
    for (size_t i = 0; i < WISP_COUNT_OF(vendors); i++)
        if (mentions(root, "/sys/class/dmi/id/sys_vendor", vendors[i]) ||
            mentions(root, "/sys/class/dmi/id/product_name", vendors[i]))
            return true;
    return false;
}

void wisp_machine_read(const char *root, struct wisp_machine_facts *machine)
{
    *machine = (struct wisp_machine_facts){
        .is_virtual = is_virtual(root),
        .lists_pmus = access(under(root, "/sys/bus/event_source/devices/software").text, F_OK) == 0,
        .has_nmi_watchdog = wisp_read_number(under(root, "/proc/sys/kernel/nmi_watchdog").text, 0) > 0,
        .kptr_restrict = wisp_read_number(under(root, "/proc/sys/kernel/kptr_restrict").text, 0),
    };
    wisp_read_text(under(root, "/proc/sys/kernel/osrelease").text, machine->release, sizeof(machine->release));
}

/* A row is a label, a count for each CPU, the controller and the handlers' names. */
static uint64_t sum_counts(const char *row)
{
    uint64_t sum = 0;
    const char *at = strchr(row, ':');
    for (char *end = NULL; at; at = end) {
        uint64_t count = strtoull(at + 1, &end, 10);
        if (end == at + 1 || *end != ' ')
            break;
        sum += count;
    }
    return sum;
}

void wisp_pmu_interrupts_read(const char *root, struct wisp_pmu_interrupts *interrupts)
{
    *interrupts = (struct wisp_pmu_interrupts){0};
    WISP_SCOPED_STREAM *rows = fopen(under(root, "/proc/interrupts").text, "re");
    WISP_SCOPED_MEMORY char *row = NULL;
    for (size_t size = 0; rows && getline(&row, &size, rows) > 0;) {
        if (strstr(row, "arm-pmu") || strstr(row, "armpmu") || strstr(row, "Performance monitoring")) {
            interrupts->rows++;
            interrupts->taken += sum_counts(row);
        }
    }
}
