/* start_stop: prints the nanoseconds of a start and stop pair of libwisprof, and of the two bare reads that it needs.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#include <wisprof/counters.h>

enum {
    PAIRS = 2000,
    ROUNDS = 201
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static int open_bare(uint64_t event, int leader)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof(attributes),
                                         .config = event,
                                         .disabled = leader < 0,
                                         .exclude_kernel = 1,
                                         .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                        PERF_FORMAT_TOTAL_TIME_RUNNING};
    return (int)syscall(SYS_perf_event_open, &attributes, 0, -1, leader, 0UL);
}

static double time_bare_pair(int leader)
{
    uint64_t reading[8];
    double start = now();
    for (int i = 0; i < 2 * PAIRS; i++)
        if (read(leader, reading, sizeof(reading)) <= 0)
            return 0;
    return (now() - start) / PAIRS;
}

static double time_library_pair(wisp_counters *counters)
{
    double start = now();
    for (int i = 0; i < PAIRS; i++) {
        wisp_counters_start(counters);
        wisp_counters_stop(counters);
    }
    return (now() - start) / PAIRS;
}

int main(void)
{
    wisp_counters *counters = wisp_counters_open("task-clock,page-faults");
    int leader = open_bare(PERF_COUNT_SW_TASK_CLOCK, -1);
    if (wisp_counters_value(counters, 1, NULL) != WISP_COUNTED || open_bare(PERF_COUNT_SW_PAGE_FAULTS, leader) < 0 ||
        ioctl(leader, PERF_EVENT_IOC_ENABLE, 0) != 0) {
        fprintf(stderr, "%s\n", wisp_counters_explain(counters, 1));
        return EXIT_FAILURE;
    }
    /* In turns, so that both meet the same disturbances. */
    for (int round = 0; round < ROUNDS; round++)
        printf("%.1f %.1f\n", time_library_pair(counters), time_bare_pair(leader));
    wisp_counters_close(counters);
    return EXIT_SUCCESS;
}
