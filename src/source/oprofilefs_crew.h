/* One thread on each CPU, for work that the oprofile driver ties to the CPU that does it. */
#pragma once

#include <stdatomic.h>

#include "base/cpu_set.h"
#include "base/system.h"

struct wisp_crew;

struct wisp_crew_member {
    struct wisp_crew *crew;
    unsigned cpu;
    size_t index;
    pthread_t thread;
};

struct wisp_crew {
    /* It goes to its CPU itself, and must return soon after the dismissal. */
    void (*work)(const struct wisp_crew_member *member);
    void *context;

    struct wisp_crew_member *members;
    size_t count;
    atomic_uint is_dismissed;
};

/* Set `work` and `context` first. Short of memory or threads, some CPUs get none. */
void wisp_crew_start(struct wisp_crew *crew, const struct wisp_cpu_set *cpus);
/* False if that is offline or forbidden to this process, and after the dismissal. */
bool wisp_crew_go_to_cpu(const struct wisp_crew_member *member);
/* Waits until all have done or `patience` is over, and ends the rest, even where a real-time thread holds their CPU. */
void wisp_crew_finish(struct wisp_crew *crew, uint64_t patience);

static inline void wisp_crew_sleep(uint64_t duration)
{
    struct timespec time = wisp_ns_timespec(duration);
    nanosleep(&time, NULL);
}
