#include "pmu/group.h"

#include <fcntl.h>
#include <sys/syscall.h>

int wisp_perf_open_in_group(const struct perf_event_attr *attributes, int tid, int cpu, int leader)
{
    struct perf_event_attr copy = *attributes;
    int fd = (int)syscall(SYS_perf_event_open, &copy, tid, cpu, leader, 0UL);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}
