/*
 * The two perf_event back ends. Events count from the open on, and a region is the difference of two readings: one
 * read() for each group, or none for a group whose counters user mode may read. Zero-initialise.
 */
#pragma once

#include "counters/registers.h"
#include "counters/slot.h"
#include "pmu/access.h"

struct wisp_group;

struct wisp_groups {
    struct wisp_group *items; /* hardware first */
    size_t count, capacity;
    wisp_counter_reader *read_counter; /* NULL unless some group is read in user mode */
};

/* Takes each waiting slot for the calling thread, or refuses it. */
void wisp_groups_open(struct wisp_groups *groups, struct wisp_slots *slots, const struct wisp_perf_access *access);
/* A forked child has the descriptors, but not the mapped pages. */
void wisp_groups_close(struct wisp_groups *groups, bool is_forked);

void wisp_groups_start(struct wisp_groups *groups);
/* Adds what was counted since the start or the last such call. Only the thread that opened them is their owner. */
void wisp_groups_collect(struct wisp_groups *groups, bool is_owner);
void wisp_groups_reset(struct wisp_groups *groups);
/* Adds what has been collected for a slot. */
void wisp_groups_observe(const struct wisp_groups *groups, const struct wisp_slot *slot,
                         struct wisp_observation *observation);
