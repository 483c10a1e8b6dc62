#include "source/oprofilefs_crew.h"

#include <sched.h>
#include <string.h>

bool wisp_crew_go_to_cpu(const struct wisp_crew_member *member)
{
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(member->cpu, &only);
    return !member->crew->is_dismissed && sched_setaffinity(0, sizeof(only), &only) == 0;
}

static void *run_member(void *argument)
{
    const struct wisp_crew_member *member = argument;
    member->crew->work(member);
    return NULL;
}

void wisp_crew_start(struct wisp_crew *crew, const struct wisp_cpu_set *cpus)
{
    crew->count = 0;
    crew->is_dismissed = false;
    crew->members = calloc(wisp_cpu_set_count(cpus), sizeof(*crew->members));
    for (unsigned cpu = 0; crew->members && cpu < CPU_SETSIZE; cpu++) {
        if (!wisp_cpu_set_has(cpus, cpu))
            continue;
        struct wisp_crew_member *member = &crew->members[crew->count];
        *member = (struct wisp_crew_member){.crew = crew, .cpu = cpu, .index = crew->count};
        crew->count += wisp_start_thread(&member->thread, run_member, member);
    }
}

void wisp_crew_finish(struct wisp_crew *crew, uint64_t patience)
{
    struct timespec deadline = wisp_ns_timespec(wisp_clock_ns(CLOCK_REALTIME) + patience);
    cpu_set_t anywhere;
    memset(&anywhere, UINT8_MAX, sizeof(anywhere));
    for (size_t i = 0; i < crew->count; i++) {
        pthread_t thread = crew->members[i].thread;
        if (pthread_timedjoin_np(thread, NULL, &deadline) == 0)
            continue;
        crew->is_dismissed = true;
        pthread_setaffinity_np(thread, sizeof(anywhere), &anywhere);
        pthread_join(thread, NULL);
    }
    free(crew->members);
    crew->members = NULL;
    crew->count = 0;
}
