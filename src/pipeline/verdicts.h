/* Judges a live run by its counts: why it has no samples or too few, lost some, or has broken stacks. */
#pragma once

#include "recorder/recorder.h"

/* From this share of cut stacks on there is a finding, with this subject. */
#define WISP_BROKEN_STACKS_PERCENT 5
#define WISP_BROKEN_SHARE_SUBJECT "share"

struct wisp_run_facts {
    const struct wisp_sampling *sampling;
    const struct wisp_tally *tally;
    struct wisp_source_status source;
    uint64_t duration;
    uint64_t command_cpu_time; /* as the kernel accounted it; 0 if unknown */
    unsigned own_priority;     /* real-time; 0 if none */
    unsigned rival_priority;   /* of a real-time thread that ran before a loss; 0 if none */
    uint64_t timer_resolution;
    bool was_paused;
    const char *trigger_thread; /* NULL if none was chosen */
};

/* The findings that can be made while it goes on. */
void wisp_judge_losses(const struct wisp_run_facts *facts, struct wisp_findings *findings);
/* All findings, at its end. */
void wisp_judge_run(const struct wisp_run_facts *facts, struct wisp_findings *findings);
