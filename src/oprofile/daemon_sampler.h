/*
 * The daemon's sampling. While it is wanted, a recording that fails, as on a full disk, or that is deleted is followed
 * by a new one as soon as that can be. What it finds goes to standard error, which is the log.
 */
#pragma once

#include "oprofile/collector.h"

/* Zero-initialise, and set `settings`. */
struct wisp_sampler {
    const struct wisp_op_settings *settings;
    struct wisp_collector collector;
    bool is_wanted;
    struct wisp_error trouble; /* why it does not sample, though it is wanted */
    uint64_t next_try;
    uint64_t samples, lost; /* of the recordings that have ended */
};

/* Each writes what its user should know to `notices`. */
bool wisp_sampler_start(struct wisp_sampler *sampler, FILE *notices);
void wisp_sampler_stop(struct wisp_sampler *sampler, FILE *notices);
bool wisp_sampler_flush(struct wisp_sampler *sampler, FILE *notices);

/* Call it every WISP_SAMPLER_ROUND_MS while sampling is wanted. */
void wisp_sampler_tend(struct wisp_sampler *sampler);
#define WISP_SAMPLER_ROUND_MS 250

void wisp_log_time(const char *what);
