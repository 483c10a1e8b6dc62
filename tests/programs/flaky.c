/*
 * A library for LD_PRELOAD that makes the C library as unhelpful as it may be. It leaves child programs alone.
 *
 *   FLAKY_ALLOCATION=N   the Nth allocation fails, or with -N all from there on; with 0 their number is printed
 *   FLAKY_SEED=N         reads and writes are short or interrupted, at random
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

enum {
    CALLERS = 7
};

static atomic_long allocations;
static long failing;
static bool counts;
static atomic_uint seed;

__attribute__((constructor)) static void start(void)
{
    const char *allocation = getenv("FLAKY_ALLOCATION");
    const char *chosen_seed = getenv("FLAKY_SEED");
    failing = allocation ? strtol(allocation, NULL, 0) : 0;
    counts = allocation && !failing;
    seed = chosen_seed ? (unsigned)strtoul(chosen_seed, NULL, 0) : 0;
    unsetenv("LD_PRELOAD");
}

__attribute__((destructor)) static void end(void)
{
    if (counts)
        fprintf(stderr, "allocations: %ld\n", (long)allocations);
}

/* libdw and libelf crash when an allocation fails, so theirs succeed. */
static bool is_for_elfutils(void)
{
    static _Thread_local bool is_looking; /* the first look loads the unwinder, which allocates */
    void *callers[CALLERS];
    if (is_looking)
        return true;
    is_looking = true;
    int count = backtrace(callers, CALLERS);
    bool is_found = false;
    for (int i = 0; i < count && !is_found; i++) {
        struct dl_find_object found;
        const char *name = _dl_find_object(callers[i], &found) == 0 ? found.dlfo_link_map->l_name : "";
        is_found = strstr(name, "/libdw") || strstr(name, "/libelf");
    }
    is_looking = false;
    return is_found;
}

static bool runs_out(void)
{
    if ((!failing && !counts) || is_for_elfutils())
        return false;
    long number = ++allocations;
    if (number != failing && (failing >= 0 || number < -failing))
        return false;
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return runs_out() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return runs_out() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return runs_out() ? NULL : __libc_realloc(ptr, size);
}

/* Writes to a file may be short. Only a pipe has short reads and interruptions. */
static ssize_t transfer(long call, int fd, const void *bytes, size_t size)
{
    struct stat status;
    if (seed && size > 1 && fstat(fd, &status) == 0) {
        unsigned state = seed++;
        size_t chance = (size_t)rand_r(&state) >> 4;
        bool is_pipe = S_ISFIFO(status.st_mode);
        if (is_pipe && chance % 3 == 0) {
            errno = EINTR;
            return -1;
        }
        if (is_pipe ? fd <= STDERR_FILENO : call == SYS_write && S_ISREG(status.st_mode))
            size = 1 + chance % (chance & 4 ? size : (size + 15) / 16);
    }
    return syscall(call, fd, bytes, size);
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    return transfer(SYS_read, fd, buf, nbytes);
}

ssize_t write(int fd, const void *buf, size_t n)
{
    return transfer(SYS_write, fd, buf, n);
}
