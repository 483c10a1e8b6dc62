/* What /proc and the kernel tell of a live process. It may end at any moment, so every call here can fail. */
#pragma once

#include "base/system.h"
#include "base/vector.h"

enum {
    WISP_TASK_NAME_SIZE = 64
};

enum wisp_target_kind {
    WISP_TARGET_COMMAND,
    WISP_TARGET_PROCESS,
    WISP_TARGET_SYSTEM
};

/* What is to be measured. */
struct wisp_target {
    enum wisp_target_kind kind;
    uint32_t pid;     /* a command has not called exec yet */
    const char *name; /* of a process that is still to be found, while `pid` is 0 */
};

struct wisp_ids {
    uint32_t *items;
    size_t count, capacity;
};

/* Each replaces the list, and returns false if there is none to be had. */
bool wisp_list_processes(struct wisp_ids *pids);
bool wisp_list_threads(uint32_t pid, struct wisp_ids *tids);

struct wisp_task_status {
    char name[WISP_TASK_NAME_SIZE];
    char state; /* R, S, Z and so on */
    bool is_kernel_thread;
    unsigned thread_count;
    unsigned realtime_priority; /* 0 unless it is scheduled in real time */
    uint32_t parent_pid;
    uint32_t cpu;                    /* on which it ran last */
    uint64_t user_time, system_time; /* in nanoseconds, but in steps of 10 ms */
    uint64_t page_faults;
    uint32_t blocked_signals, caught_signals; /* up to signal 31 */
};

/* A signal's place in the sets that /proc shows. */
static inline uint64_t wisp_signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

/* A file of /proc/PID/task/TID; -1 with errno. One that is kept open can be read again and again, at less cost. */
int wisp_open_task_file(uint32_t pid, uint32_t tid, const char *name);
bool wisp_reread_text(int fd, char *text, size_t size);
bool wisp_read_task_text(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size);
/* `fd` is of the file "stat". */
bool wisp_reread_task_status(int fd, struct wisp_task_status *status);

bool wisp_read_task_status(uint32_t pid, uint32_t tid, struct wisp_task_status *status);
/* Whether this process is in a namespace that numbers processes in its own way. */
bool wisp_is_in_container(void);
/* The process that a thread belongs to, or 0. */
uint32_t wisp_process_of_thread(uint32_t tid);
bool wisp_process_has_ended(uint32_t pid);
/* In nanoseconds, of all its threads; or 0. */
uint64_t wisp_process_cpu_time(uint32_t pid);
/* The number after "NAME:" in /proc/PID/status, or -1. */
long wisp_read_status_number(uint32_t pid, const char *name);
/* The same for a set of signals or capabilities, or 0. */
uint64_t wisp_read_status_mask(uint32_t tid, const char *name);
bool wisp_read_status_field(uint32_t tid, const char *name, char *value, size_t size);

/* Where a thread entered the kernel. Both addresses are 0 for one that has no user side. */
struct wisp_sleep {
    bool is_asleep;
    uint64_t sp, pc;
};

/* It does not disturb the thread. False with errno. */
bool wisp_read_sleep(uint32_t pid, uint32_t tid, struct wisp_sleep *sleep);

struct wisp_proc_mapping {
    uint64_t start, end, offset;
    bool readable, executable;
    struct wisp_file_identity file;
    const char *path; /* empty for anonymous memory; valid during the visit */
};

bool wisp_visit_mappings(uint32_t pid, void (*visit)(void *context, const struct wisp_proc_mapping *mapping),
                         void *context);

/* Reads another process's memory without stopping it. Returns how many bytes came before the first gap. */
size_t wisp_read_process_memory(uint32_t pid, uint64_t address, void *bytes, size_t size);
