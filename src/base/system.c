#include "base/system.h"

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define THREAD_STACK_SIZE (512 * WISP_KIB)

uint64_t wisp_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return wisp_timespec_ns(now);
}

ssize_t wisp_read_fully(int fd, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = read(fd, (char *)buffer + done, size - done);
        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

bool wisp_read_at(int fd, uint64_t offset, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return false;
    }
    return true;
}

bool wisp_write_fully(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool wisp_read_text(const char *path, char *text, size_t size)
{
    text[0] = '\0';
    WISP_SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : wisp_read_fully(fd, text, size - 1);
    if (length < 0)
        return false;
    if (length > 0 && text[length - 1] == '\n')
        length--;
    text[length] = '\0';
    return true;
}

long wisp_read_number(const char *path, long otherwise)
{
    char text[32];
    if (!wisp_read_text(path, text, sizeof(text)))
        return otherwise;
    char *end = NULL;
    long value = strtol(text, &end, 10);
    return end == text ? otherwise : value;
}

bool wisp_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    pthread_attr_destroy(&attributes);
    errno = result;
    return result == 0;
}

void wisp_release_freed_memory(void)
{
#ifdef __GLIBC__
    const int large_block_size = 256 * WISP_KIB;
    mallopt(M_MMAP_THRESHOLD, large_block_size);
    malloc_trim(0);
#endif
}

void wisp_ask_to_run_promptly(int niceness)
{
    int policy = SCHED_OTHER;
    struct sched_param parameters;
    if (pthread_getschedparam(pthread_self(), &policy, &parameters) != 0)
        return;
    /* On Linux this concerns one thread. */
    setpriority(PRIO_PROCESS, 0, WISP_MIN(getpriority(PRIO_PROCESS, 0), niceness));
#ifdef SYS_sched_setattr
    /* Since Linux 6.12 any user's thread may ask for short slices, and then goes first when it wakes. */
    const uint64_t shortest_slice = 100 * WISP_NS_PER_US;
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } attributes = {.size = sizeof(attributes), .nice = getpriority(PRIO_PROCESS, 0), .slice = shortest_slice};
    if (policy == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attributes, 0);
#endif
}

void wisp_allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* Android has no /tmp, and a board's may be missing or read-only. */
int wisp_reopen_own_pipe(const char *path)
{
    static const char folder[] = "/dev/fd/";
    if (strncmp(path, folder, strlen(folder)) != 0)
        return -1;
    char *end = NULL;
    long fd = strtol(path + strlen(folder), &end, 10);
    struct stat status;
    bool is_pipe = !*end && fd > 0 && fd <= INT_MAX && fstat((int)fd, &status) == 0 && S_ISFIFO(status.st_mode);
    return is_pipe && (fcntl((int)fd, F_GETFL) & (O_WRONLY | O_NONBLOCK)) == O_WRONLY
               ? fcntl((int)fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
               : -1;
}

int wisp_open_scratch_file(const char *beside)
{
    const char *folders[] = {getenv("TMPDIR"), "/tmp", "/data/local/tmp", "/dev/shm", beside};
    for (size_t i = 0; i < WISP_COUNT_OF(folders); i++) {
        char path[PATH_MAX];
        if (!folders[i] || snprintf(path, sizeof(path), "%s/wisprof-XXXXXX", folders[i]) >= PATH_MAX)
            continue;
        int fd = mkostemp(path, O_CLOEXEC);
        if (fd >= 0) {
            unlink(path);
            return fd;
        }
    }
    return -1;
}

bool wisp_sync_file(int fd)
{
    return fdatasync(fd) == 0 || errno == EINVAL || errno == EROFS || errno == EINTR;
}
