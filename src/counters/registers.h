/* The only instructions of the library that depend on the architecture. Tests put simulated devices in their place. */
#pragma once

#include "base/util.h"

/* Reads the counter that a perf event's page names, by its index less one. */
typedef uint64_t wisp_counter_reader(uint32_t counter);

/* NULL where perf_event cannot open counters to user mode. */
wisp_counter_reader *wisp_counter_reader_here(void);
/* What to put in an event's config1 to ask for that. */
uint64_t wisp_user_read_request(bool is_cycles);

enum wisp_armv7_register {
    WISP_PMCR,
    WISP_PMCNTENSET,
    WISP_PMCNTENCLR,
    WISP_PMOVSR,
    WISP_PMSELR,
    WISP_PMCCNTR,
    WISP_PMXEVTYPER,
    WISP_PMXEVCNTR,
    WISP_PMUSERENR /* the only one that may be read before its bit 0 is known to be set */
};

/* The PMU of the CPU that runs the caller. */
struct wisp_armv7_port {
    uint32_t (*read)(enum wisp_armv7_register which);
    void (*write)(enum wisp_armv7_register which, uint32_t value);
};

/* NULL unless this is 32-bit code on an ARMv7 or later core on which PMUSERENR can be read. */
const struct wisp_armv7_port *wisp_armv7_port_here(void);
