/* The threads of the target and the executable mappings of their processes, as the raw events leave them. */
#pragma once

#include "recorder/images.h"
#include "target/proc.h"

struct wisp_mapping {
    uint64_t start, end, offset;
    uint64_t from; /* in the recording's time */
    struct wisp_live_image *image;
    struct wisp_file_identity file;
    uint32_t stored_in; /* the segment that has it, counting from 1 */
};

struct wisp_process {
    uint32_t pid, parent_pid;
    char name[WISP_TASK_NAME_SIZE];
    WISP_VECTOR(struct wisp_mapping) mappings; /* by start */
    uint32_t mappings_serial;                  /* new with each change of them */
    struct wisp_live_image *anonymous;
    uint32_t thread_count;
    uint32_t refreshed_after_loss; /* the recorder's count of losses when /proc was last read */
    uint32_t all_stored_in;        /* the segment that has all its mappings */
    char *executable;              /* its path; NULL if unknown or not wanted */
    bool knows_executable;         /* else the next mapping of a file settles it */
    bool is_of_target;             /* it is the target, or descends from it */
    bool is_loading;               /* in exec, and the registers may still be the old program's */
};

struct wisp_thread {
    uint32_t tid;
    uint32_t serial; /* new with each change of a name or of the executable */
    struct wisp_process *process;
    char name[WISP_TASK_NAME_SIZE];
    uint32_t place;
    bool has_joins;
    uint64_t next_gap_fill;        /* the time from which its stack may be touched again */
    uint64_t exited_at;            /* 0 while it lives */
    struct wisp_thread_wait *wait; /* NULL unless its waits are followed */
};

struct wisp_exited_thread {
    uint32_t tid;
    uint64_t time;
};

/* Set the first seven fields, and zero the rest. */
struct wisp_processes {
    struct wisp_images *images;
    void (*mapping_ended)(void *context, const struct wisp_process *process, const struct wisp_mapping *mapping);
    void (*thread_ended)(void *context, struct wisp_thread *thread); /* only for one that has a `wait` or joins */
    void *context;
    uint32_t target_pid;
    const struct wisp_foreign *foreign;
    bool notes_executables;

    WISP_VECTOR(struct wisp_thread *) threads;
    struct wisp_map by_tid;
    WISP_VECTOR(struct wisp_exited_thread) exited;
    uint32_t last_serial;
};

/* The thread, or NULL. */
struct wisp_thread *wisp_processes_find(const struct wisp_processes *processes, uint32_t tid);
/* The thread, made if it is unknown. NULL when out of memory, and so for each of these. */
struct wisp_thread *wisp_processes_get(struct wisp_processes *processes, uint32_t pid, uint32_t tid);
struct wisp_thread *wisp_processes_rename(struct wisp_processes *processes, const struct wisp_raw_event *event);
/* `time` is the recording's; `wall_time` is 0 if unknown. */
struct wisp_thread *wisp_processes_fork(struct wisp_processes *processes, const struct wisp_raw_event *event,
                                        uint64_t time);
struct wisp_thread *wisp_processes_map(struct wisp_processes *processes, const struct wisp_raw_event *event,
                                       uint64_t time, uint64_t wall_time);
/* A thread is kept for a moment after its exit, since its last samples may still come. */
void wisp_processes_exit(struct wisp_processes *processes, uint32_t tid, uint64_t time);
void wisp_processes_forget_exited(struct wisp_processes *processes, uint64_t time);
void wisp_processes_destroy(struct wisp_processes *processes);

struct wisp_mapping *wisp_process_mapping_at(const struct wisp_process *process, uint64_t address);
/* Prepares the mapping's image, if that has not been done. */
void wisp_process_prepare_image(const struct wisp_process *process, const struct wisp_mapping *mapping);
