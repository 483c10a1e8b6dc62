/* The traced threads and their processes, and what /proc says of them. */
#pragma once

#include "base/map.h"
#include "source/ptrace_restart.h"
#include "source/ptrace_weight.h"
#include "target/proc.h"

struct wisp_traced_process {
    uint32_t pid;
    uint32_t thread_count;
    bool awaits_exec;       /* a command that is still a copy of wisprof */
    bool is_suspended;      /* it was given a stop signal, and no SIGCONT since */
    bool is_too_wide;       /* a 64-bit program under a 32-bit wisprof */
    uint64_t clock_reading; /* of its CPU time, while that stands in for its only thread's; else 0 */

    uint32_t mappings_checksum;
    bool mappings_may_differ;
    uint64_t next_mappings_check, next_mappings_search;
};

/* The scheduler's account of a thread. Without schedstat there is only `cpu_time`. */
struct wisp_schedule {
    uint64_t cpu_time, wait_time;
    uint64_t turns; /* on a CPU */
};

/* What the looks have shown of a thread's waits. */
struct wisp_seen_waits {
    uint64_t looked_at; /* 0 before the first */
    uint64_t told_until;
    bool is_asleep, was_queued;
    struct wisp_schedule asleep; /* when it last was */
    uint64_t woke_at;
    uint64_t wait_time; /* of the schedule, as far as it has been told */
};

struct wisp_traced_thread {
    uint32_t tid;
    uint32_t place;
    struct wisp_traced_process *process;
    int stat_fd, schedstat_fd; /* -1 if descriptors are scarce */
    char name[WISP_TASK_NAME_SIZE];

    bool is_new;  /* it still has to take the SIGSTOP with which an old kernel attaches */
    bool is_held; /* in a job-control stop that SIGCONT cannot end by itself */
    struct wisp_restarts restarts;

    struct wisp_task_status status; /* at the last look that found it changed */
    struct wisp_schedule schedule;  /* the latest */
    bool was_resting;               /* then: asleep or stopped */
    uint32_t idle_looks;            /* in a row, at which it had not run */
    uint32_t looks_as_sleeper;      /* for how many more it counts as one that sleeps */
    uint64_t seen_at;
    uint64_t asked_at;  /* to stop for a sample; 0 if it is not */
    uint64_t held_time; /* in all, for samples */
    uint64_t page_faults;
    uint64_t coarse_reading; /* of its CPU time in the status */
    size_t copy_size;
    struct wisp_weigher weigher;
    struct wisp_seen_waits waits;
};

struct wisp_traced_tasks {
    WISP_VECTOR(struct wisp_traced_thread *) threads;
    struct wisp_map by_tid;
    bool has_schedstat;
    int descriptor_limit;
    uint64_t cpu_time; /* that all were seen to use while traced */
};

void wisp_tasks_init(struct wisp_traced_tasks *tasks);
void wisp_tasks_destroy(struct wisp_traced_tasks *tasks);
struct wisp_traced_thread *wisp_tasks_find(const struct wisp_traced_tasks *tasks, uint32_t tid);
/* NULL when out of memory. */
struct wisp_traced_thread *wisp_tasks_add(struct wisp_traced_tasks *tasks, uint32_t pid, uint32_t tid);
/* The CPU time that the thread has used so far is not the recording's. */
void wisp_tasks_begin_account(struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread);
/* The last thread takes its place, and a process goes with its last thread. */
void wisp_tasks_remove(struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread);

/* Each renews that field of the thread. Without schedstat, the schedule rests on the latest status. */
bool wisp_tasks_read_status(const struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread);
bool wisp_tasks_read_schedule(struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread);
