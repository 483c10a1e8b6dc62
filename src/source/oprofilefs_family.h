/*
 * Which processes belong to a target. The oprofile driver samples all of them and tells of no fork, so this asks /proc
 * for the parents of each process that it is shown.
 */
#pragma once

#include "target/proc.h"

enum wisp_kinship {
    WISP_STRANGER,
    WISP_KIN,
    WISP_PRESUMED_KIN, /* it ended before its parent could be read, while the family was reaping children */
};

struct wisp_relative {
    uint32_t pid;
    uint64_t started;       /* tells it from a later process with its number */
    uint64_t reaped_faults; /* grows with each child that it reaps */
    uint64_t gone_at;       /* 0 while it lives */
};

struct wisp_driver_family {
    struct wisp_target target;
    uint64_t own_start; /* older processes are strangers, even the children of the target */
    uint32_t group;
    bool claims_orphans; /* those of its process group that init has adopted */
    WISP_VECTOR(struct wisp_relative) members;
    uint64_t looked_at, reaped_at;
    uint64_t earlier_cpu_time;
    uint64_t cpu_time; /* used since the start, as of the last look, in steps of 10 ms */
};

/* False when out of memory. */
bool wisp_family_init(struct wisp_driver_family *family, struct wisp_target target, uint64_t now);
void wisp_family_free(struct wisp_driver_family *family);
/* It reads /proc, so ask once for each process. */
enum wisp_kinship wisp_family_judge(struct wisp_driver_family *family, uint32_t pid, uint64_t now);
/* Updates the CPU time, and forgets members that ended a while ago. */
void wisp_family_look(struct wisp_driver_family *family, uint64_t now);
