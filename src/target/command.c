#include "target/command.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>

#include "base/system.h"

enum {
    READ_END,
    WRITE_END
};

#define POLL_MICROSECONDS 500

/* The end of the latest command, for when its tracer is the one to hear of it. */
static struct {
    pid_t pid;
    atomic_int may_be_in_transit, is_known;
    int status;
    struct rusage usage;
} end;

__attribute__((noreturn)) static void run_child(char *const *arguments, bool output_to_stderr, int release_fd,
                                                int failure_fd)
{
    char released = 0;
    if (wisp_read_fully(release_fd, &released, 1) != 1)
        _exit(EXIT_FAILURE);
    if (output_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(arguments[0], arguments);

    int cause = errno;
    wisp_write_fully(failure_fd, &cause, sizeof(cause));
    _exit(cause == ENOENT || cause == ENOTDIR ? WISP_EXIT_NOT_FOUND : WISP_EXIT_CANNOT_RUN);
}

bool wisp_command_prepare(struct wisp_command *command, char *const *arguments, bool output_to_stderr,
                          struct wisp_error *error)
{
    int release[2] = {-1, -1};
    int failure[2] = {-1, -1};
    pid_t pid = pipe2(release, O_CLOEXEC) == 0 && pipe2(failure, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0) {
        close(release[WRITE_END]);
        run_child(arguments, output_to_stderr, release[READ_END], failure[WRITE_END]);
    }
    wisp_drop_fd(&release[READ_END]);
    wisp_drop_fd(&failure[WRITE_END]);
    *command = (struct wisp_command){.pid = WISP_MAX(pid, 0),
                                     .name = arguments[0],
                                     .release_fd = release[WRITE_END],
                                     .failure_fd = failure[READ_END]};
    end.pid = pid;
    atomic_store(&end.is_known, false);
    if (pid > 0)
        return true;
    wisp_command_cancel(command);
    return wisp_fail_errno(error, "cannot start a process for %s", arguments[0]);
}

static bool fail_to_run(const char *name, int cause, struct wisp_error *error)
{
    bool exists = cause == ENOENT && access(name, F_OK) == 0;
    if (exists && strchr(name, '/'))
        return wisp_fail(error, "cannot run %s: its interpreter or loader is missing", name);
    if (exists)
        return wisp_fail(error, "cannot run %s: it is not on the PATH; did you mean ./%s?", name, name);
    if (cause == ENOENT && !strchr(name, '/'))
        return wisp_fail(error, "cannot run %s: command not found", name);
    errno = cause;
    return wisp_fail_errno(error, "cannot run %s", name);
}

bool wisp_command_release(struct wisp_command *command, struct wisp_error *error)
{
    const char released = 1;
    wisp_write_fully(command->release_fd, &released, 1);
    wisp_drop_fd(&command->release_fd);

    int cause = 0;
    bool failed = wisp_read_fully(command->failure_fd, &cause, sizeof(cause)) == sizeof(cause);
    wisp_drop_fd(&command->failure_fd);
    if (!failed)
        return true;
    wisp_command_reap(command);
    return fail_to_run(command->name, cause, error);
}

void wisp_command_cancel(struct wisp_command *command)
{
    wisp_drop_fd(&command->release_fd);
    wisp_drop_fd(&command->failure_fd);
    wisp_command_reap(command);
}

bool wisp_command_has_ended(const struct wisp_command *command)
{
    /* The stops of a traced child are told even to those who did not ask. */
    siginfo_t change = {0};
    return command->pid == 0 || waitid(P_PID, (id_t)command->pid, &change, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           (change.si_pid != 0 && change.si_code != CLD_TRAPPED && change.si_code != CLD_STOPPED);
}

pid_t wisp_wait_for_traced(int options, int *status, struct rusage *usage)
{
    atomic_store(&end.may_be_in_transit, true);
    pid_t tid = wait4(-1, status, options | __WALL | __WNOTHREAD, usage);
    if (tid > 0 && tid == end.pid && !WIFSTOPPED(*status)) {
        end.status = *status;
        end.usage = *usage;
        atomic_store(&end.is_known, true);
    }
    atomic_store(&end.may_be_in_transit, false);
    return tid;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * WISP_NS_PER_SECOND + (uint64_t)time.tv_usec * WISP_NS_PER_US;
}

void wisp_command_reap(struct wisp_command *command)
{
    if (command->pid == 0)
        return;
    /* A plain wait could take a stop away from a tracer. */
    while (!wisp_command_has_ended(command))
        usleep(POLL_MICROSECONDS);
    int status = 0;
    struct rusage usage = {0};
    if (wait4(command->pid, &status, 0, &usage) < 0) {
        while (atomic_load(&end.may_be_in_transit) && !atomic_load(&end.is_known))
            usleep(POLL_MICROSECONDS);
        status = end.status;
        usage = end.usage;
    }
    command->pid = 0;
    command->exit_status = WIFSIGNALED(status) ? WISP_EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    command->cpu_time = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
}
