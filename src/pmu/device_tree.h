/* What a device tree says of the machine and of its CPUs' PMUs, read from a folder such as /proc/device-tree. */
#pragma once

#include "base/util.h"

enum {
    WISP_MAX_PMU_NODES = 4,
    WISP_NODE_TEXT_SIZE = 64,
    WISP_COMPATIBLE_SIZE = 256
};

enum wisp_interrupt_kind {
    WISP_INTERRUPT_NONE,
    WISP_INTERRUPT_PRIVATE, /* a GIC's PPI, of which each CPU has its own */
    WISP_INTERRUPT_LINES,   /* a GIC's SPIs, each of which goes to one CPU at a time */
    WISP_INTERRUPT_OTHER,   /* of another controller, where one number may well serve each CPU apart */
};

struct wisp_pmu_node {
    char path[WISP_NODE_TEXT_SIZE];
    char compatible[WISP_NODE_TEXT_SIZE]; /* the most specific */
    bool is_disabled, has_secure_access;
    enum wisp_interrupt_kind interrupts;
    unsigned line_count;     /* for WISP_INTERRUPT_LINES */
    unsigned affinity_count; /* the entries of interrupt-affinity */
};

struct wisp_device_tree {
    bool exists;
    char model[WISP_NODE_TEXT_SIZE];
    char compatible[WISP_COMPATIBLE_SIZE]; /* with spaces between */
    bool has_hypervisor;
    struct wisp_pmu_node pmus[WISP_MAX_PMU_NODES];
    size_t pmu_count;
};

/* Looks where PMU nodes usually are, and walks the whole tree only if none is there. */
void wisp_device_tree_read(const char *folder, struct wisp_device_tree *tree);
