/*
 * Turns the oprofile driver's records into raw events. The driver tells of no fork, exec or exit and of no name, so
 * this keeps the tasks that were sampled, learns the rest from /proc, and leaves out those that are not the target's.
 */
#pragma once

#include "source/oprofilefs_family.h"
#include "source/oprofilefs_places.h"
#include "source/oprofilefs_plan.h"

/* Of the target's samples. */
struct wisp_oprofile_tally {
    uint64_t samples;
    uint64_t unmapped;    /* the driver dropped their address */
    uint64_t before_exec; /* their address may be the former program's */
    uint64_t presumed;    /* see WISP_PRESUMED_KIN */
};

/* Set `plan` and `jar.look_up`, initialise `family`, and zero the rest. */
struct wisp_oprofile_tasks {
    const struct wisp_oprofile_plan *plan;
    struct wisp_cookie_jar jar;
    struct wisp_driver_family family;

    WISP_VECTOR(struct wisp_oprofile_task *) all;
    struct wisp_map by_tid;
    uint32_t batch;          /* the number of the current one, counting from 1 */
    uint32_t previous_batch; /* of the same CPU, so the current one's samples were taken after it */
    struct wisp_map batch_by_cpu;
    unsigned skipped; /* since the last sample that the plan's thinning kept */
    struct wisp_oprofile_tally tally;
    bool out_of_memory;
};

/* `time` is the record's, and `now` that of the read which brought it. */
void wisp_oprofile_tasks_take(struct wisp_oprofile_tasks *tasks, const struct wisp_oprofile_record *record,
                              uint64_t time, uint64_t now, const struct wisp_raw_sink *sink);
/* Tells of new names and of exits. Leave the driver time to pass on its samples between two calls. */
void wisp_oprofile_tasks_sweep(struct wisp_oprofile_tasks *tasks, uint64_t now, const struct wisp_raw_sink *sink);
/* Whether this CPU has passed on its samples since the batch with this number. */
bool wisp_oprofile_tasks_heard_since(const struct wisp_oprofile_tasks *tasks, unsigned cpu, uint32_t batch);
/* Adds a finding for each kind of doubtful sample that is common enough to matter. */
void wisp_oprofile_judge_tally(const struct wisp_oprofile_tally *tally, const struct wisp_source_client *client);
void wisp_oprofile_tasks_free(struct wisp_oprofile_tasks *tasks);
