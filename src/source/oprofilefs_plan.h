/* Turns what is to be sampled into the oprofile driver's settings, by trials of its timer or counters. */
#pragma once

#include "source/oprofilefs_layout.h"
#include "source/source.h"

enum {
    /* Samples a second on one CPU. Beyond it, a slow board may do nothing but take them. */
    WISP_OPROFILE_HIGHEST_RATE = 10000
};

struct wisp_oprofile_plan {
    const struct wisp_sampling *sampling;
    struct wisp_oprofile_layout layout;
    struct wisp_oprofile_settings settings;
    /* For each event. Those that differ only in their mode share a counter. The timer's samples are of counter 0. */
    struct wisp_oprofile_lane {
        unsigned counter;
        uint64_t weight;
    } lanes[WISP_MAX_EVENTS];
    unsigned thinning;          /* one in so many of the timer's samples is kept */
    uint64_t steady_gap;        /* the time within which a busy CPU must give a sample; 0 if no event measures time */
    struct wisp_cpu_set silent; /* in the trial */
    size_t buffer_size;         /* about the bytes for each CPU */
};

/* Changes `sampling` to what the driver can do, with findings. */
bool wisp_oprofile_plan(struct wisp_oprofile_plan *plan, struct wisp_oprofile_driver *driver,
                        struct wisp_sampling *sampling, struct wisp_findings *findings, struct wisp_error *error);
