/*
 * Which cores a machine has, from /proc/cpuinfo in any of its layouts, and which PMU of sysfs counts on each.
 * An unknown core is never refused: it gets its architecture's events, and wisp_cores_add_findings says so.
 */
#pragma once

#include "pmu/sysfs.h"
#include "pmu/table.h"

enum {
    WISP_MAX_CORE_KINDS = 8,
    WISP_CORE_NAME_SIZE = 80,
    WISP_ROOT_SIZE = 256
};

/* The CPUs that share a kind of core and a PMU. */
struct wisp_core {
    char name[WISP_CORE_NAME_SIZE]; /* Cortex-A53; off ARM, whatever cpuinfo calls it, so print it as untrusted text */
    struct wisp_cpu_set cpus;       /* with offline ones, where their PMU tells what they are */
    uint32_t midr;                  /* 0 off ARM, and for a core that only its PMU's name revealed */
    bool is_unknown;                /* an ARM core that the tables lack */
    struct wisp_core_model model;   /* its table of events; zeroed off ARM */
    struct wisp_cpu_pmu pmu;        /* with an empty name if sysfs lists none */
};

struct wisp_cores {
    struct wisp_core items[WISP_MAX_CORE_KINDS]; /* by their first CPU; at least one */
    size_t count;
    bool has_one_id_for_all; /* old kernels identify only the CPU that reads the file, so others may differ */
    bool is_from_copy;       /* of cpuinfo, so there is no sysfs to ask */
    char hardware[WISP_CORE_NAME_SIZE]; /* the board or SoC of cpuinfo's Hardware line, or empty */
    char root[WISP_ROOT_SIZE];
};

/* This machine's. Each is read at its first call only, from any thread. The second spares the slower cpuinfo. */
const struct wisp_cores *wisp_cores_here(void);
const struct wisp_cpu_pmus *wisp_cpu_pmus_here(void);
/* For tests, with no other thread running: from now on, "here" is the machine whose proc and sys are in `root`. */
void wisp_cores_pretend(const char *root);

/* The machine that a copy of /proc/cpuinfo describes. It has no PMUs. */
bool wisp_cores_read_cpuinfo(const char *path, struct wisp_cores *cores, struct wisp_error *error);

/* NULL for a CPU that was offline, unless the machine has one kind of core. */
const struct wisp_core *wisp_core_of(const struct wisp_cores *cores, unsigned cpu);
/* False where the PMU's driver would take this code for another event's. */
bool wisp_core_can_select(const struct wisp_core *core, uint64_t code);
/* Adds `unknown-cpu` for each core that the tables lack. */
void wisp_cores_add_findings(const struct wisp_cores *cores, struct wisp_findings *findings);

struct wisp_json;
/* Writes the key "cores" and its array. */
void wisp_cores_write_json(struct wisp_json *json, const struct wisp_cores *cores);
