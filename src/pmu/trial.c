#include "pmu/trial.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/system.h"

#define PERIOD 200000
#define LONGEST_SPIN (20 * WISP_NS_PER_MS)
/* A real-time thread may hold a CPU for good. */
#define LONGEST_WAIT (500 * WISP_NS_PER_MS)

enum {
    SPINS_BETWEEN_LOOKS = 20000,
    RING_PAGES = 2
};

enum outcome {
    NOT_TRIED,
    REFUSED,
    BUSY,
    DEAD,
    SILENT,
    WORKING
};

struct attempt {
    struct perf_event_attr attributes;
    unsigned cpu;
    pthread_t thread;
    bool started;
    atomic_bool abandoned;
    enum outcome outcome;
    int open_errno;
};

static bool spin_until_sample(const volatile struct perf_event_mmap_page *ring)
{
    uint64_t deadline = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID) + LONGEST_SPIN;
    while (ring->data_head == 0 && wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID) < deadline)
        for (volatile int spins = 0; spins < SPINS_BETWEEN_LOOKS; spins++)
            continue;
    return ring->data_head != 0;
}

static enum outcome sample_self(int fd)
{
    size_t size = RING_PAGES * (size_t)sysconf(_SC_PAGESIZE);
    void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return NOT_TRIED;
    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    bool sampled = spin_until_sample(ring);
    ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
    munmap(ring, size);

    struct {
        uint64_t count, time_running;
    } reading = {0};
    if (wisp_read_fully(fd, &reading, sizeof(reading)) != sizeof(reading) || reading.time_running == 0)
        return BUSY;
    if (reading.count == 0)
        return DEAD;
    return sampled ? WORKING : SILENT;
}

static void *attempt_on_cpu(void *argument)
{
    struct attempt *attempt = argument;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(attempt->cpu, &only);
    if (sched_setaffinity(0, sizeof(only), &only) != 0 || attempt->abandoned)
        return NULL;
    WISP_SCOPED_FD fd = wisp_perf_open(&attempt->attributes, WISP_THIS_THREAD, (int)attempt->cpu);
    attempt->open_errno = errno;
    attempt->outcome = fd < 0 ? REFUSED : sample_self(fd);
    return NULL;
}

static void finish(struct attempt *attempt, const struct timespec *deadline)
{
    if (pthread_timedjoin_np(attempt->thread, NULL, deadline) == 0)
        return;
    cpu_set_t anywhere;
    memset(&anywhere, UINT8_MAX, sizeof(anywhere));
    attempt->abandoned = true;
    pthread_setaffinity_np(attempt->thread, sizeof(anywhere), &anywhere);
    pthread_join(attempt->thread, NULL);
    attempt->outcome = NOT_TRIED;
}

static void note_outcome(const struct attempt *attempt, struct wisp_cycle_trial *trial)
{
    struct wisp_cpu_set *const sets[] = {[REFUSED] = &trial->refused,
                                         [BUSY] = &trial->busy,
                                         [DEAD] = &trial->dead,
                                         [SILENT] = &trial->silent,
                                         [WORKING] = &trial->working};
    if (attempt->outcome != NOT_TRIED)
        wisp_cpu_set_add(sets[attempt->outcome], attempt->cpu);
    if (attempt->outcome == REFUSED)
        trial->open_errno = attempt->open_errno;
}

static void try_each_cpu(const struct perf_event_attr *attributes, const struct wisp_cpu_set *cpus,
                         struct wisp_cycle_trial *trial)
{
    WISP_SCOPED_MEMORY struct attempt *attempts = calloc(wisp_cpu_set_count(cpus), sizeof(*attempts));
    size_t count = 0;
    for (unsigned cpu = 0; attempts && cpu < CPU_SETSIZE; cpu++) {
        if (!wisp_cpu_set_has(cpus, cpu))
            continue;
        struct attempt *attempt = &attempts[count++];
        attempt->attributes = *attributes;
        attempt->cpu = cpu;
        attempt->started = wisp_start_thread(&attempt->thread, attempt_on_cpu, attempt);
    }
    struct timespec deadline = wisp_ns_timespec(wisp_clock_ns(CLOCK_REALTIME) + LONGEST_WAIT);
    for (size_t i = 0; i < count; i++) {
        if (attempts[i].started)
            finish(&attempts[i], &deadline);
        note_outcome(&attempts[i], trial);
    }
}

void wisp_try_cycles(const struct wisp_event *cycles, bool may_see_kernel, struct wisp_cycle_trial *trial)
{
    struct wisp_event in_user_mode = *cycles; /* which is where the trial spins */
    in_user_mode.kernel_only = false;
    struct perf_event_attr attributes = wisp_perf_attributes(&in_user_mode, may_see_kernel);
    attributes.sample_period = PERIOD;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;

    memset(trial, 0, sizeof(*trial));
    struct wisp_cpu_set online;
    wisp_cpu_set_online(&online);
    WISP_SCOPED_FD fd = wisp_perf_open(&attributes, WISP_THIS_THREAD, WISP_ANY_CPU);
    if (fd >= 0) {
        wisp_drop_fd(&fd);
        try_each_cpu(&attributes, &online, trial);
    } else {
        trial->open_errno = errno;
        trial->refused = online;
    }
}
