/*
 * The PMUs that the kernel lists in /sys/bus/event_source/devices, and the events that it names for them.
 * `root` is put before each path: "" for this machine, or a folder that describes another.
 */
#pragma once

#include "base/error.h"

enum {
    WISP_MAX_CPU_PMUS = 8,
    WISP_PMU_NAME_SIZE = 64
};

struct wisp_cpu_pmu {
    char name[WISP_PMU_NAME_SIZE]; /* armv8_cortex_a53, cpu */
    uint32_t type;                 /* perf_event's */
    struct wisp_cpu_set cpus;      /* empty if the kernel does not say, which means all */
};

/* Empty where there is no PMU, and also on kernels before 2.6.38 or without sysfs, which may have one. */
struct wisp_cpu_pmus {
    struct wisp_cpu_pmu items[WISP_MAX_CPU_PMUS]; /* by name */
    size_t count;
};

/* The PMUs of the cores: not those of caches, buses or tracers. */
void wisp_cpu_pmus_read(const char *root, struct wisp_cpu_pmus *pmus);
/* NULL if none covers that CPU. */
const struct wisp_cpu_pmu *wisp_cpu_pmu_of(const struct wisp_cpu_pmus *pmus, unsigned cpu);

/* Finds any PMU, whatever the case of `name`. `cpus` is set for one that counts for a whole chip, too. */
bool wisp_sysfs_find_pmu(const char *root, const char *name, struct wisp_cpu_pmu *pmu);
void wisp_sysfs_each_pmu(const char *root, void (*visit)(const char *name, void *context), void *context);
/* Calls `visit` for each event that the kernel names, in order, until it returns false. */
void wisp_sysfs_each_event(const char *root, const char *pmu,
                           bool (*visit)(const char *name, uint64_t config, void *context), void *context);
/* `terms` is a list such as "event=0x3c,umask=1,edge", in which an event's name stands for its terms. */
bool wisp_sysfs_encode(const char *root, const char *pmu, const char *terms, uint64_t *config,
                       struct wisp_error *error);
/* The config of the event that has this name, in any case. */
bool wisp_sysfs_find_event(const char *root, const char *pmu, const char *name, uint64_t *config);
