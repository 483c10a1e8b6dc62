/* Plumbing over system calls: clocks, whole reads and writes that survive EINTR, and one-line files of /proc. */
#pragma once

#include <pthread.h>
#include <sys/types.h>
#include <time.h>

#include "base/util.h"

/* Which file a mapping is of, as the kernel says it. */
struct wisp_file_identity {
    uint32_t major, minor;
    uint64_t inode; /* 0 if unknown */
};

uint64_t wisp_clock_ns(clockid_t clock);

static inline uint64_t wisp_now(void)
{
    return wisp_clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t wisp_timespec_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * WISP_NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static inline struct timespec wisp_ns_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / WISP_NS_PER_SECOND), .tv_nsec = (long)(ns % WISP_NS_PER_SECOND)};
}

/* Reads until `size` bytes or the end of the file. Returns the count, or -1 with errno. */
ssize_t wisp_read_fully(int fd, void *buffer, size_t size);
/* True only if all `size` bytes at `offset` were there. */
bool wisp_read_at(int fd, uint64_t offset, void *buffer, size_t size);
/* False with errno. */
bool wisp_write_fully(int fd, const void *data, size_t size);
/* Has the kernel put a file's data on the storage. A pipe or a device needs nothing. False with errno. */
bool wisp_sync_file(int fd);

/* Reads the start of a file as a string, without its last newline. False with errno. */
bool wisp_read_text(const char *path, char *text, size_t size);
/* The number in a file such as a sysctl's, or `otherwise`. */
long wisp_read_number(const char *path, long otherwise);

/* A temporary file with no name, or -1 with errno. The folder `beside`, which may be NULL, is the last resort. */
int wisp_open_scratch_file(const char *beside);

/* If `path` is /dev/fd/N and N is a pipe to write to: a duplicate, which needs no /dev and no /proc. Else -1. */
int wisp_reopen_own_pipe(const char *path);

/* For after much was freed. glibc would keep it, and would from then on keep large blocks too. */
void wisp_release_freed_memory(void);

/* Raises the limit on open files as far as this process may. */
void wisp_allow_many_files(void);

/* Asks that the calling thread get a CPU soon after it wakes. An ordinary user's keeps its niceness. */
void wisp_ask_to_run_promptly(int niceness);

/* Starts a thread with every signal blocked and a stack whose size is the same with any C library. False with errno. */
bool wisp_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
