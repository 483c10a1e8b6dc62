#include "pmu/trial.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/system.h"

#define PERIOD 200000
#define PERIOD_THROUGH_SLEEP 2000000 /* other programs are sampled meanwhile */
#define CLOCK_PERIOD WISP_NS_PER_MS

#define SPIN_FOR_A_COUNT (2 * WISP_NS_PER_MS)
#define SPIN_FOR_A_TURN (25 * WISP_NS_PER_MS) /* counters that are shared rotate at each tick */
#define LONGEST_SPIN WISP_NS_PER_SECOND
/* A real-time thread may hold a CPU for good. */
#define WAIT_FOR_A_CPU (500 * WISP_NS_PER_MS)
#define WAIT_FOR_A_RESULT (3 * WISP_NS_PER_SECOND)
/* Old kernels measure a counter's running time in ticks. */
#define TIME_SLACK (20 * WISP_NS_PER_MS)

enum {
    SPINS_BETWEEN_LOOKS = 2000,
    RING_PAGES = 2,
    WANTED_SAMPLES = 3,
    /* A counter is silent once it has overflowed so often, and the clock has interrupted so often meanwhile. */
    OVERFLOWS_FOR_SILENCE = 10,
    TICKS_FOR_SILENCE = 20,
    MOST_EVENTS_PER_NS = 32
};

struct attempt {
    const struct wisp_trial_plan *plan;
    unsigned cpu;
    struct wisp_event event; /* as that CPU has it */
    pthread_t thread;
    bool started;
    atomic_bool arrived, abandoned;
    unsigned results; /* a bit for each */
    int open_errno;
};

struct reading {
    uint64_t count, time_enabled, time_running;
};

/* Mapped read-only, a ring is overwritten and never fills up. */
struct ring {
    struct perf_event_mmap_page *page; /* NULL if it could not be mapped */
    uint64_t head;
};

static size_t ring_size(void)
{
    return RING_PAGES * (size_t)sysconf(_SC_PAGESIZE);
}

static struct ring map_ring(int fd)
{
    void *page = fd < 0 ? MAP_FAILED : mmap(NULL, ring_size(), PROT_READ, MAP_SHARED, fd, 0);
    return (struct ring){.page = page == MAP_FAILED ? NULL : page};
}

static void drop_ring(struct ring *ring)
{
    if (ring->page)
        munmap(ring->page, ring_size());
}

static bool has_news(struct ring *ring)
{
    uint64_t before = ring->head;
    ring->head = ((const volatile struct perf_event_mmap_page *)ring->page)->data_head;
    return ring->head != before;
}

static void spin(void)
{
    for (volatile int spins = 0; spins < SPINS_BETWEEN_LOOKS; spins++)
        continue;
}

static uint64_t own_cpu_time(void)
{
    return wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static struct reading read_since(int fd, struct reading start)
{
    struct reading now = start;
    wisp_read_fully(fd, &now, sizeof(now));
    return (struct reading){now.count - start.count, now.time_enabled - start.time_enabled,
                            now.time_running - start.time_running};
}

static enum wisp_trial_result try_counting(int fd)
{
    struct reading start = read_since(fd, (struct reading){0});
    struct reading gain;
    uint64_t began = own_cpu_time();
    do {
        spin();
        gain = read_since(fd, start);
    } while (gain.count == 0 && own_cpu_time() - began < (gain.time_running ? SPIN_FOR_A_COUNT : SPIN_FOR_A_TURN));

    if (gain.count == 0)
        return gain.time_enabled > 0 && gain.time_running == 0 ? WISP_TRIAL_HELD : WISP_TRIAL_DEAD;
    return gain.count / MOST_EVENTS_PER_NS > gain.time_running + TIME_SLACK ? WISP_TRIAL_GARBAGE : WISP_TRIAL_COUNTS;
}

static int open_clock(void)
{
    const struct wisp_event clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
    struct perf_event_attr attributes = wisp_perf_attributes(&clock, false);
    attributes.sample_period = CLOCK_PERIOD;
    attributes.disabled = false;
    return wisp_perf_open(&attributes, WISP_THIS_THREAD, WISP_ANY_CPU);
}

static uint64_t period_of(const struct wisp_trial_plan *plan)
{
    return plan->idle_spell ? PERIOD_THROUGH_SLEEP : PERIOD;
}

/* Time alone cannot show silence: a busy host holds back all of a guest's interrupts. The clock's are the control. */
static unsigned try_interrupts(int fd, struct ring *ring, uint64_t period)
{
    WISP_SCOPED_FD clock = open_clock();
    WISP_SCOPED(drop_ring) struct ring clock_ring = map_ring(clock);
    struct reading start = read_since(fd, (struct reading){0});
    uint64_t deadline = own_cpu_time() + LONGEST_SPIN;
    has_news(ring);
    for (unsigned samples = 0, ticks = 0; clock_ring.page && own_cpu_time() < deadline;) {
        spin();
        ticks += has_news(&clock_ring);
        samples += has_news(ring);
        if (samples == WANTED_SAMPLES)
            return 1U << WISP_TRIAL_INTERRUPTS;
        if (ticks < TICKS_FOR_SILENCE)
            continue;
        if (read_since(fd, start).count >= OVERFLOWS_FOR_SILENCE * period)
            return 1U << WISP_TRIAL_SILENT;
        ticks = 0;
    }
    return 0;
}

/* A period of 0 only counts. */
static int open_counter(const struct attempt *attempt, uint64_t period, bool with_kernel)
{
    struct perf_event_attr attributes = wisp_perf_attributes(&attempt->event, with_kernel);
    attributes.sample_period = period;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    return wisp_perf_open(&attributes, attempt->plan->uses_whole_cpus ? WISP_ALL_THREADS : WISP_THIS_THREAD,
                          (int)attempt->cpu);
}

static unsigned measure(int fd, const struct wisp_trial_plan *plan, bool samples)
{
    WISP_SCOPED(drop_ring) struct ring ring = map_ring(samples ? fd : -1);
    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
    if (plan->idle_spell) {
        spin();
        struct timespec spell = wisp_ns_timespec(plan->idle_spell);
        nanosleep(&spell, NULL);
    }
    enum wisp_trial_result counting = try_counting(fd);
    return 1U << counting |
           (counting == WISP_TRIAL_COUNTS && ring.page ? try_interrupts(fd, &ring, period_of(plan)) : 0);
}

static bool lacks_filter(const struct attempt *attempt)
{
    WISP_SCOPED_FD fd = open_counter(attempt, 0, false);
    return fd < 0 && wisp_may_mean_no_filter(errno);
}

static void attempt_here(struct attempt *attempt)
{
    const struct wisp_trial_plan *plan = attempt->plan;
    WISP_SCOPED_FD fd = plan->samples ? open_counter(attempt, period_of(plan), plan->may_see_kernel) : -1;
    bool samples = fd >= 0;
    if (!samples)
        fd = open_counter(attempt, 0, plan->may_see_kernel);
    if (fd < 0)
        return;
    attempt->results = measure(fd, plan, samples);
    if (plan->samples && !samples)
        attempt->results |= 1U << WISP_TRIAL_NO_INTERRUPT;
    if (plan->may_see_kernel && lacks_filter(attempt))
        attempt->results |= 1U << WISP_TRIAL_UNFILTERED;
}

static void *attempt_on_cpu(void *argument)
{
    struct attempt *attempt = argument;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(attempt->cpu, &only);
    if (sched_setaffinity(0, sizeof(only), &only) == 0 && !attempt->abandoned) {
        attempt->arrived = true;
        attempt_here(attempt);
    }
    return NULL;
}

/* A refusal needs no visit to the CPU. */
static bool needs_visit(struct attempt *attempt)
{
    const struct wisp_trial_plan *plan = attempt->plan;
    if (plan->event ? !wisp_event_for_cpu(plan->event, attempt->cpu, &attempt->event)
                    : !wisp_event_witness(attempt->cpu, plan->witness, &attempt->event))
        return false;
    attempt->event.user_only = attempt->event.kernel_only = false;
    WISP_SCOPED_FD fd = open_counter(attempt, 0, plan->may_see_kernel);
    if (fd >= 0)
        return true;
    if (errno == EBUSY || errno == ENOSPC) {
        attempt->results = 1U << WISP_TRIAL_HELD;
    } else if (errno != EMFILE && errno != ENFILE) {
        attempt->results = 1U << WISP_TRIAL_REFUSED;
        attempt->open_errno = errno;
    }
    return false;
}

static bool ends_by(const struct attempt *attempt, uint64_t time)
{
    struct timespec deadline = wisp_ns_timespec(time);
    return pthread_timedjoin_np(attempt->thread, NULL, &deadline) == 0;
}

static void finish(struct attempt *attempt, uint64_t began)
{
    if (ends_by(attempt, began + WAIT_FOR_A_CPU) || (attempt->arrived && ends_by(attempt, began + WAIT_FOR_A_RESULT)))
        return;
    cpu_set_t anywhere;
    memset(&anywhere, UINT8_MAX, sizeof(anywhere));
    attempt->abandoned = true;
    pthread_setaffinity_np(attempt->thread, sizeof(anywhere), &anywhere);
    pthread_join(attempt->thread, NULL);
    attempt->results = 0;
}

static void note_results(const struct attempt *attempt, struct wisp_trial *trial)
{
    for (unsigned result = 0; result < WISP_TRIAL_RESULT_COUNT; result++)
        if (attempt->results & 1U << result)
            wisp_cpu_set_add(&trial->cpus[result], attempt->cpu);
    if (attempt->open_errno)
        trial->open_errno = attempt->open_errno;
}

void wisp_try_counter(const struct wisp_trial_plan *plan, const struct wisp_cpu_set *cpus, struct wisp_trial *trial)
{
    memset(trial, 0, sizeof(*trial));
    WISP_SCOPED_MEMORY struct attempt *attempts = calloc(wisp_cpu_set_count(cpus) + 1, sizeof(*attempts));
    size_t count = 0;
    for (unsigned cpu = 0; attempts && cpu < CPU_SETSIZE; cpu++) {
        if (!wisp_cpu_set_has(cpus, cpu))
            continue;
        struct attempt *attempt = &attempts[count++];
        attempt->plan = plan;
        attempt->cpu = cpu;
        attempt->started = needs_visit(attempt) && wisp_start_thread(&attempt->thread, attempt_on_cpu, attempt);
    }
    uint64_t began = wisp_clock_ns(CLOCK_REALTIME);
    for (size_t i = 0; i < count; i++) {
        if (attempts[i].started)
            finish(&attempts[i], began);
        note_results(&attempts[i], trial);
    }
}

void wisp_try_counter_here(const struct wisp_trial_plan *plan, struct wisp_trial *trial)
{
    int cpu = sched_getcpu();
    struct attempt attempt = {.plan = plan, .cpu = (unsigned)WISP_MAX(cpu, 0)};
    cpu_set_t affinity;
    if (needs_visit(&attempt) && sched_getaffinity(0, sizeof(affinity), &affinity) == 0) {
        attempt_on_cpu(&attempt);
        sched_setaffinity(0, sizeof(affinity), &affinity);
    }
    memset(trial, 0, sizeof(*trial));
    note_results(&attempt, trial);
}
