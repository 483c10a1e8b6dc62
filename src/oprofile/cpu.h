/* A CPU as OProfile names it. None is refused: one that it never knew goes by its own name. */
#pragma once

#include "pmu/cores.h"

struct wisp_op_cpu {
    const char *type; /* such as arm/armv7-ca9; empty if it has none */
    const char *name; /* for people; untrusted text */
    bool is_x86;
    struct wisp_core_model model; /* zeroed off ARM */
};

struct wisp_op_cpu wisp_op_cpu_here(void);
/* By its type, or by the number that OProfile 0.9 gave that. */
bool wisp_op_cpu_of_type(const char *type, struct wisp_op_cpu *cpu);
/* Of the fastest core here; 0 if the kernel does not say. */
uint32_t wisp_op_cpu_mhz(void);
