/*
 * Watches a running oprofile driver through its statistics: for samples that it had no room for, and for a CPU that is
 * busy and gives none. Then it starts the driver anew, which revives a counter that missed an overflow or lost power.
 */
#pragma once

#include "source/oprofilefs_plan.h"

struct wisp_driver_cpu {
    uint64_t received, lost;
    uint64_t busy_time; /* when `received` last grew; 0 before the first look */
};

/* Set the first two fields, and zero the rest. */
struct wisp_oprofile_watch {
    const struct wisp_oprofile_driver *driver;
    const struct wisp_oprofile_plan *plan;

    WISP_VECTOR(struct wisp_driver_cpu) cpus; /* by number */
    uint64_t lost_words;
    uint64_t words_read, samples_read; /* the caller adds to these */
    struct wisp_cpu_set silent;
    uint64_t silent_time;
};

/* Sends losses to the client's sink, and reports silence. */
void wisp_oprofile_watch_look(struct wisp_oprofile_watch *watch, uint64_t now, const struct wisp_source_client *client);
void wisp_oprofile_watch_free(struct wisp_oprofile_watch *watch);
