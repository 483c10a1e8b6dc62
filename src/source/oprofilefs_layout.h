/* Which of the oprofile driver's counters count what. It follows from `cpu_type`, and else must be found by trial. */
#pragma once

#include "source/oprofilefs_driver.h"

struct wisp_oprofile_layout {
    uint32_t cycles_code;
    unsigned cycle_counter;
    unsigned counters;      /* of one CPU. All but the cycle counter take any event */
    unsigned copies;        /* above 1 where each CPU has folders of its own */
    bool is_x86;            /* where the cycle counter too takes any event */
    bool may_divide_cycles; /* by 64, as the ARMv7 drivers of old kernels do without telling */
};

/* The layouts to try, for `choice` from 0 until it returns false. `machine` is as uname gives it. */
bool wisp_oprofile_layout(const char *cpu_type, unsigned counter_count, const char *machine, unsigned choice,
                          struct wisp_oprofile_layout *layout);
/* Sets one counter of every CPU. */
void wisp_oprofile_set_counter(const struct wisp_oprofile_layout *layout, unsigned number,
                               struct wisp_oprofile_counter counter, struct wisp_oprofile_settings *settings);
