/* What files tell of the machine, beyond its device tree and its cores. A file that is missing tells nothing. */
#pragma once

#include "base/util.h"

enum {
    WISP_RELEASE_SIZE = 65
};

struct wisp_machine_facts {
    char release[WISP_RELEASE_SIZE]; /* the kernel's */
    bool is_virtual;
    bool lists_pmus; /* in sysfs, so that one which is not there does not exist */
    bool has_nmi_watchdog;
    long kptr_restrict;
};

/* The PMU's rows of /proc/interrupts. Old kernels show them only while a counter is open. */
struct wisp_pmu_interrupts {
    unsigned rows;
    uint64_t taken; /* since the boot, by all CPUs */
};

/* `root` is the folder that holds proc and sys: "" for this machine. */
void wisp_machine_read(const char *root, struct wisp_machine_facts *machine);
void wisp_pmu_interrupts_read(const char *root, struct wisp_pmu_interrupts *interrupts);
