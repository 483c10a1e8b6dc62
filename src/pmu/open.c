#include "pmu/open.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/system.h"

struct perf_event_attr wisp_perf_attributes(const struct wisp_event *event, bool may_see_kernel)
{
    struct perf_event_attr attributes;
    memset(&attributes, 0, sizeof(attributes));
    attributes.size = sizeof(attributes);
    attributes.type = event->type;
    attributes.config = event->config;
    attributes.disabled = true;
    attributes.exclude_user = event->kernel_only;
    attributes.exclude_kernel = event->user_only || !may_see_kernel;
    return attributes;
}

int wisp_perf_open(const struct perf_event_attr *attributes, int tid, int cpu)
{
    return wisp_perf_open_in_group(attributes, tid, cpu, -1);
}

int wisp_perf_open_in_group(const struct perf_event_attr *attributes, int tid, int cpu, int leader)
{
    /* The kernel writes to the struct when it finds it too large. Old ones refuse the flag for close-on-exec. */
    struct perf_event_attr copy = *attributes;
    int fd = (int)syscall(SYS_perf_event_open, &copy, tid, cpu, leader, 0UL);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

long wisp_perf_paranoid(void)
{
    return wisp_read_number("/proc/sys/kernel/perf_event_paranoid", WISP_PARANOID_UNKNOWN);
}
