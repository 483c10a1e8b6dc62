#include "source/ptrace_access.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "source/ptrace_registers.h"
#include "source/ptrace_request.h"

/* The values of kernel.yama.ptrace_scope. */
enum {
    YAMA_SAME_USER,
    YAMA_DESCENDANTS,
    YAMA_ADMINISTRATOR,
    YAMA_NOBODY
};

static bool explain_yama(const struct wisp_target *target, struct wisp_finding *finding)
{
    long scope = wisp_read_number("/proc/sys/kernel/yama/ptrace_scope", YAMA_SAME_USER);
    long needed = target->kind == WISP_TARGET_COMMAND ? YAMA_DESCENDANTS : YAMA_SAME_USER;
    if (scope <= needed || (scope < YAMA_NOBODY && geteuid() == 0))
        return false;
    wisp_finding_init(finding, WISP_NOT_PERMITTED, "kernel.yama.ptrace_scope is %ld, which forbids tracing %s", scope,
                      scope == YAMA_DESCENDANTS ? "a process that is already running" : "any process");
    if (scope >= YAMA_NOBODY)
        wisp_finding_set_fix(finding, "set it lower in /etc/sysctl.d, and restart the machine");
    else
        wisp_finding_set_fix(finding, "%srun wisprof with sudo, or run: sudo sysctl kernel.yama.ptrace_scope=%ld",
                             scope == YAMA_DESCENDANTS ? "let wisprof start the program, " : "", needed);
    return true;
}

static bool explain_other_tracer(uint32_t pid, struct wisp_finding *finding)
{
    long tracer = wisp_read_status_number(pid, "TracerPid");
    if (tracer <= 0)
        return false;
    wisp_finding_init(finding, WISP_NOT_PERMITTED, "process %" PRIu32 " is already traced by process %" PRIu32, pid,
                      wisp_process_of_thread((uint32_t)tracer));
    wisp_finding_set_fix(finding, "detach that debugger or tracer first");
    return true;
}

void wisp_ptrace_explain_refusal(const struct wisp_target *target, int cause, struct wisp_finding *finding)
{
    bool is_running = target->kind == WISP_TARGET_PROCESS;
    if (is_running && wisp_process_has_ended(target->pid)) {
        wisp_finding_init(finding, WISP_TOO_SHORT, "process %" PRIu32 " has ended", target->pid);
        wisp_finding_set_fix(finding, "name a running process, or let wisprof start the program");
    } else if (explain_other_tracer(is_running ? target->pid : (uint32_t)getpid(), finding)) {
        return;
    } else if (is_running && geteuid() != 0 && wisp_read_status_number(target->pid, "Uid") != (long)getuid()) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "process %" PRIu32 " belongs to another user", target->pid);
        wisp_finding_set_fix(finding, "run wisprof as that user, or with sudo");
    } else if (cause == ENOSYS || !explain_yama(target, finding)) {
        bool is_hidden = cause == ENOSYS || prctl(PR_GET_SECCOMP) > 0;
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "%s forbids ptrace (%s)",
                          is_hidden ? "a system-call filter or an emulator" : "a security policy or the program itself",
                          strerror(cause));
        if (is_hidden)
            wisp_finding_set_fix(finding, "run wisprof outside the sandbox or emulator, or allow that call "
                                          "(Docker: --cap-add SYS_PTRACE)");
    }
}

static void dispose_of(pid_t child)
{
    int cause = errno;
    int status = 0;
    kill(child, SIGKILL);
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status))
        continue;
    errno = cause;
}

/* A refusal comes with errno. */
static enum wisp_ptrace_method try_on_child(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(EXIT_SUCCESS);
    }
    if (child < 0)
        return WISP_PTRACE_REFUSED;
    /* A kernel that does not know the request says ESRCH, as if there were no such thread. */
    enum wisp_ptrace_method method = WISP_PTRACE_REFUSED;
    if (wisp_ptrace(PTRACE_SEIZE, (uint32_t)child, 0, 0))
        method = WISP_PTRACE_SEIZE;
    else if (wisp_ptrace(PTRACE_ATTACH, (uint32_t)child, 0, 0))
        method = WISP_PTRACE_ATTACH;
    dispose_of(child);
    return method;
}

/* Opening a process's memory takes the same right as tracing it. */
static bool may_trace_process(const struct wisp_target *target, struct wisp_finding *finding)
{
    struct wisp_task_status status;
    bool exists = wisp_read_task_status(target->pid, target->pid, &status);
    if (exists && status.is_kernel_thread) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "ptrace cannot sample a kernel thread");
        wisp_finding_set_fix(finding, "use a kernel with perf_event, and run wisprof as root");
        return false;
    }
    if (explain_other_tracer(target->pid, finding))
        return false;
    WISP_SCOPED_FD fd = wisp_open_task_file(target->pid, target->pid, "mem");
    /* A main thread that has exited has no memory to open, though the others run on. */
    if (exists && (fd >= 0 || status.state == 'Z' || (errno != EACCES && errno != EPERM)))
        return true;
    wisp_ptrace_explain_refusal(target, EPERM, finding);
    return false;
}

static bool can_serve(const struct wisp_target *target, struct wisp_finding *finding)
{
    struct wisp_task_status own;
    if (target->kind == WISP_TARGET_SYSTEM) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "ptrace cannot sample the whole system");
        wisp_finding_set_fix(finding, "name a command, or a process with -p");
    } else if (!wisp_native_register_layout()) {
        wisp_finding_init(finding, WISP_NO_PERF_EVENTS, "wisprof can sample by ptrace only on ARM and x86");
    } else if (!wisp_read_task_status((uint32_t)getpid(), (uint32_t)getpid(), &own)) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED, "sampling by ptrace needs /proc, which is not mounted");
        wisp_finding_set_fix(finding, "run: mount -t proc proc /proc");
    } else {
        return target->kind == WISP_TARGET_COMMAND || may_trace_process(target, finding);
    }
    return false;
}

enum wisp_ptrace_method wisp_ptrace_find_method(const struct wisp_target *target, struct wisp_finding *finding)
{
    if (!can_serve(target, finding))
        return WISP_PTRACE_REFUSED;
    enum wisp_ptrace_method method = try_on_child();
    if (method == WISP_PTRACE_REFUSED)
        wisp_ptrace_explain_refusal(&(struct wisp_target){.kind = WISP_TARGET_COMMAND}, errno, finding);
    return method;
}
