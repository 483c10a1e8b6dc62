#include "pmu/access.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/system.h"

/* 0, or the errno. */
static int open_clock(bool whole_cpus, bool with_kernel)
{
    const struct wisp_event clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};
    struct perf_event_attr attributes = wisp_perf_attributes(&clock, with_kernel);
    int own_cpu = sched_getcpu();
    WISP_SCOPED_FD fd = whole_cpus ? wisp_perf_open(&attributes, WISP_ALL_THREADS, WISP_MAX(own_cpu, 0))
                                   : wisp_perf_open(&attributes, WISP_THIS_THREAD, WISP_ANY_CPU);
    return fd < 0 ? errno : 0;
}

/* systemd's filters kill by default, and so do those of Android's apps. */
static bool filter_kills(void)
{
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        wisp_perf_open(&(struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .disabled = true, .exclude_kernel = true},
                       WISP_THIS_THREAD, WISP_ANY_CPU);
        _exit(EXIT_SUCCESS);
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS;
}

static bool is_denial(int cause)
{
    return cause == EACCES || cause == EPERM;
}

static bool is_android(void)
{
    return access("/system/bin/getprop", F_OK) == 0;
}

static void describe_barriers(bool whole_cpus, struct wisp_perf_access *access)
{
    *access = (struct wisp_perf_access){
        .whole_cpus = whole_cpus,
        .paranoid = wisp_perf_paranoid(),
        .is_root = geteuid() == 0,
        .has_seccomp_filter = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0,
        .selinux_enforces = wisp_read_number("/sys/fs/selinux/enforce", 0) == 1,
        .is_android = is_android(),
    };
}

void wisp_perf_try_access_in_place(bool whole_cpus, struct wisp_perf_access *access)
{
    describe_barriers(whole_cpus, access);
    access->refusal = open_clock(whole_cpus, true);
    access->may_see_kernel = !access->refusal;
    if (is_denial(access->refusal))
        access->refusal = open_clock(whole_cpus, false);
}

void wisp_perf_try_access(bool whole_cpus, struct wisp_perf_access *access)
{
    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0 && filter_kills()) {
        describe_barriers(whole_cpus, access);
        access->refusal = EPERM;
    } else {
        wisp_perf_try_access_in_place(whole_cpus, access);
    }
}

static void explain_absence(const struct wisp_perf_access *access, struct wisp_finding *finding)
{
    if (access->refusal != ENOSYS) {
        wisp_finding_init(finding, WISP_NO_PERF_EVENTS, "this kernel's perf_event cannot open even its clock (%s)",
                          strerror(access->refusal));
    } else if (access->paranoid == WISP_PARANOID_UNKNOWN) {
        wisp_finding_init(finding, WISP_NO_PERF_EVENTS, "this kernel has no perf_event");
    } else {
        wisp_finding_init(finding, WISP_NO_PERF_EVENTS,
                          "this kernel has perf_event, but a system-call filter or an emulator hides it");
        wisp_finding_set_fix(finding, "run wisprof outside the sandbox or emulator, or let it call perf_event_open");
    }
}

static void explain_paranoid(const struct wisp_perf_access *access, struct wisp_finding *finding)
{
    wisp_finding_init(finding, WISP_NOT_PERMITTED, "kernel.perf_event_paranoid is %ld, which keeps %s from %s",
                      access->paranoid, access->is_root ? "a root without CAP_SYS_ADMIN" : "ordinary users",
                      access->whole_cpus ? "profiling whole CPUs" : "using perf_event");
    if (access->whole_cpus)
        wisp_finding_set_fix(finding, "run wisprof with sudo, or run: sudo sysctl kernel.perf_event_paranoid=%d",
                             WISP_PARANOID_WHOLE_CPUS);
    else
        wisp_finding_set_fix(finding,
                             "run: sudo sysctl kernel.perf_event_paranoid=%d (or %d, to see the kernel too), "
                             "or run wisprof with sudo",
                             WISP_PARANOID_USER_CODE, WISP_PARANOID_KERNEL);
}

static void explain_denial(const struct wisp_perf_access *access, struct wisp_finding *finding)
{
    bool is_too_paranoid = access->paranoid > (access->whole_cpus ? WISP_PARANOID_WHOLE_CPUS : WISP_PARANOID_USER_CODE);
    /* The sysctl and SELinux answer EACCES; a filter usually answers EPERM, but may choose. */
    if (access->has_seccomp_filter && (access->refusal == EPERM || (!is_too_paranoid && !access->selinux_enforces))) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED,
                          "a seccomp filter, such as a container's, forbids perf_event_open");
        wisp_finding_set_fix(finding, "allow that call (Docker: --cap-add PERFMON), or record from outside with -p");
    } else if (access->is_android && is_too_paranoid && access->whole_cpus) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "Android lets only root profile whole CPUs");
        wisp_finding_set_fix(finding, "run: adb root");
    } else if (access->is_android && is_too_paranoid) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "Android's security.perf_harden forbids perf_event");
        wisp_finding_set_fix(finding, "run: adb shell setprop security.perf_harden 0");
    } else if (is_too_paranoid) {
        explain_paranoid(access, finding);
    } else {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "%s forbids perf_event (%s)",
                          access->selinux_enforces ? "SELinux" : "a security policy", strerror(access->refusal));
        wisp_finding_set_fix(finding, access->is_android
                                          ? "run wisprof after adb root, or with run-as in a debuggable app"
                                          : "run wisprof as root, or allow perf_event in the policy");
    }
}

void wisp_perf_explain_no_access(const struct wisp_perf_access *access, struct wisp_error *error)
{
    int cause = access->refusal;
    if (cause == EMFILE || cause == ENFILE || cause == ENOMEM)
        wisp_fail(error, "cannot open the kernel's CPU clock: %s", strerror(cause));
    else if (is_denial(cause))
        explain_denial(access, &error->finding);
    else
        explain_absence(access, &error->finding);
}

void wisp_perf_explain_hidden_kernel(const struct wisp_perf_access *access, struct wisp_finding *finding)
{
    if (access->paranoid > WISP_PARANOID_KERNEL) {
        wisp_finding_init(finding, WISP_KERNEL_HIDDEN,
                          "kernel.perf_event_paranoid is %ld, which hides time in the kernel", access->paranoid);
        return;
    }
    wisp_finding_init(finding, WISP_KERNEL_HIDDEN, "%s hides time in the kernel",
                      access->selinux_enforces ? "SELinux" : "a security policy");
    wisp_finding_set_fix(finding, "run wisprof as root, or allow perf_event's kernel access in the policy");
}
