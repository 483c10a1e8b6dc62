/*
 * Trials of an open oprofile driver. Each keeps every CPU busy and watches its count of samples, since a driver whose
 * interrupt never arrives accepts every call. Where they return false, the driver refused.
 */
#pragma once

#include "source/oprofilefs_layout.h"

struct wisp_oprofile_pace {
    struct wisp_cpu_set working, silent;
    double rate;     /* of ticks or events, in a second of the fastest busy CPU; 0 if too few samples came to tell */
    bool is_divided; /* the rate is of the counter's steps, which are WISP_OPROFILE_DIVIDER cycles each */
};

enum {
    WISP_OPROFILE_DIVIDER = 64
};

bool wisp_oprofile_try_timer(struct wisp_oprofile_driver *driver, struct wisp_oprofile_pace *pace,
                             struct wisp_error *error);
/* Also finds the layout. */
bool wisp_oprofile_try_cycles(struct wisp_oprofile_driver *driver, struct wisp_oprofile_layout *layout,
                              struct wisp_oprofile_pace *pace, struct wisp_error *error);
bool wisp_oprofile_try_event(struct wisp_oprofile_driver *driver, const struct wisp_oprofile_layout *layout,
                             unsigned counter, uint64_t code, struct wisp_oprofile_pace *pace,
                             struct wisp_error *error);

/* `how` completes "the oprofile driver's timer ..." or "... cycle counter ...", and the CPUs follow it. */
void wisp_oprofile_explain_silence(const struct wisp_oprofile_driver *driver, const char *how,
                                   const struct wisp_cpu_set *cpus, struct wisp_finding *finding);
