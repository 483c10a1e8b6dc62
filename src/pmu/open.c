#include "pmu/open.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/system.h"

/* The highest kernel.perf_event_paranoid at which an ordinary user may profile each of these. */
enum {
    PARANOID_WHOLE_CPUS = 0,
    PARANOID_KERNEL = 1,
    PARANOID_USER_CODE = 2
};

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
    /* The kernel writes to the struct when it finds it too large. Old ones refuse the flag for close-on-exec. */
    struct perf_event_attr copy = *attributes;
    int fd = (int)syscall(SYS_perf_event_open, &copy, tid, cpu, -1, 0UL);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

long wisp_perf_paranoid(void)
{
    return wisp_read_number("/proc/sys/kernel/perf_event_paranoid", WISP_PARANOID_UNKNOWN);
}

static bool fail_without_support(struct wisp_finding *finding)
{
    if (wisp_perf_paranoid() == WISP_PARANOID_UNKNOWN) {
        wisp_finding_init(finding, WISP_NO_PERF_EVENTS, "this kernel has no perf_event");
    } else {
        wisp_finding_init(finding, WISP_NO_PERF_EVENTS,
                          "this kernel has perf_event, but a system-call filter or an emulator hides it");
        wisp_finding_set_fix(finding, "run wisprof outside the sandbox or emulator, or let it call perf_event_open");
    }
    return false;
}

static bool fail_not_permitted(bool whole_cpus, int cause, struct wisp_finding *finding)
{
    long paranoid = wisp_perf_paranoid();
    int needed = whole_cpus ? PARANOID_WHOLE_CPUS : PARANOID_USER_CODE;
    bool is_filtered = cause == EPERM && prctl(PR_GET_SECCOMP) > 0;
    if (is_filtered) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED,
                          "a seccomp filter, such as a container's, forbids perf_event_open");
        wisp_finding_set_fix(finding, "allow that call (Docker: --cap-add PERFMON), or record from outside with -p");
    } else if (paranoid > needed) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "kernel.perf_event_paranoid is %ld, which keeps %s from %s",
                          paranoid, geteuid() == 0 ? "a root without CAP_SYS_ADMIN" : "ordinary users",
                          whole_cpus ? "profiling whole CPUs" : "profiling");
        if (whole_cpus)
            wisp_finding_set_fix(finding, "run wisprof with sudo, or run: sudo sysctl kernel.perf_event_paranoid=%d",
                                 PARANOID_WHOLE_CPUS);
        else
            wisp_finding_set_fix(finding,
                                 "run: sudo sysctl kernel.perf_event_paranoid=%d (or %d, to see the kernel too), "
                                 "or run wisprof with sudo",
                                 PARANOID_USER_CODE, PARANOID_KERNEL);
    } else {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "a security policy, such as SELinux, forbids perf_event (%s)",
                          strerror(cause));
        wisp_finding_set_fix(finding, "run wisprof as root, or allow perf_event in the policy");
    }
    return false;
}

bool wisp_perf_check_access(bool whole_cpus, bool *may_see_kernel, struct wisp_error *error)
{
    const struct wisp_event clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
    int cpu = whole_cpus ? sched_getcpu() : WISP_ANY_CPU;
    if (whole_cpus && cpu < 0)
        cpu = 0;
    for (int with_kernel = 1; with_kernel >= 0; with_kernel--) {
        struct perf_event_attr attributes = wisp_perf_attributes(&clock, with_kernel);
        WISP_SCOPED_FD fd = wisp_perf_open(&attributes, whole_cpus ? WISP_ALL_THREADS : WISP_THIS_THREAD, cpu);
        *may_see_kernel = with_kernel;
        if (fd >= 0)
            return true;
        if (errno == ENOSYS)
            return fail_without_support(&error->finding);
        if (errno != EACCES && errno != EPERM)
            return wisp_fail_errno(error, "cannot open the kernel's CPU clock");
    }
    return fail_not_permitted(whole_cpus, errno, &error->finding);
}
