#include "target/supervise.h"

#include <inttypes.h>

/* How long to go on measuring a command that was told to end. */
#define GRACE WISP_NS_PER_SECOND
/* How long a traced command gets to act on Ctrl-Z, which it cannot do once its tracer has stopped. */
#define TIME_TO_SUSPEND (200 * WISP_NS_PER_MS)

static pid_t terminal_stand_in;

void wisp_supervisor_take_for_terminal(pid_t pid)
{
    terminal_stand_in = pid;
}

static bool is_from_terminal(const siginfo_t *info)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo != SIGHUP;
    return terminal_stand_in && info->si_pid == terminal_stand_in &&
           (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

void wisp_supervisor_init(struct wisp_supervisor *supervisor, const struct wisp_target *target,
                          struct wisp_command *command)
{
    static const int always[] = {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGCONT};
    static const int unless_ignored[] = {SIGHUP, SIGTSTP, SIGTTIN};
    static const int passed_on[] = {SIGUSR1, SIGUSR2};
    *supervisor = (struct wisp_supervisor){.target = *target, .command = command, .deadline = WISP_NEVER};
    sigemptyset(&supervisor->signals);
    sigemptyset(&supervisor->kept);
    for (size_t i = 0; i < WISP_COUNT_OF(always); i++)
        sigaddset(&supervisor->signals, always[i]);
    for (size_t i = 0; i < WISP_COUNT_OF(unless_ignored); i++)
        if (!is_ignored(unless_ignored[i]))
            sigaddset(&supervisor->signals, unless_ignored[i]);
    for (size_t i = 0; command && i < WISP_COUNT_OF(passed_on); i++)
        sigaddset(&supervisor->signals, passed_on[i]);

    /* Without the flag, each stop of a traced thread would wake this one. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);
    signal(SIGPIPE, SIG_IGN); /* these two become failed writes */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGTTOU, SIG_IGN); /* an interactive command may keep the terminal for itself */
}

void wisp_supervisor_hold_signals(const struct wisp_supervisor *supervisor)
{
    sigprocmask(SIG_BLOCK, &supervisor->signals, NULL);
}

static int take_signal(const sigset_t *signals, uint64_t longest, siginfo_t *info)
{
    struct timespec timeout = wisp_ns_timespec(longest);
    return sigtimedwait(signals, info, &timeout);
}

static sigset_t only(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static void suspend(const struct wisp_supervisor *supervisor, int number)
{
    long tracer = wisp_read_status_number(supervisor->target.pid, "TracerPid");
    bool is_tracing = tracer > 0 && wisp_process_of_thread((uint32_t)tracer) == (uint32_t)getpid();
    if (is_tracing && supervisor->target.kind != WISP_TARGET_COMMAND) {
        fputs("\nwisprof: suspending it would hold up the traced process; Ctrl-C ends the recording\n", stderr);
        return;
    }
    sigset_t continuing = only(SIGCONT);
    if (is_tracing && take_signal(&continuing, TIME_TO_SUSPEND, NULL) == SIGCONT)
        return;
    sigset_t suspending = only(number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &suspending, NULL);
    sigprocmask(SIG_BLOCK, &suspending, NULL);
}

void wisp_supervisor_keep(struct wisp_supervisor *supervisor, int number)
{
    sigaddset(&supervisor->signals, number);
    sigaddset(&supervisor->kept, number);
    sigprocmask(SIG_BLOCK, &supervisor->kept, NULL);
}

static void deal_with(struct wisp_supervisor *supervisor, const siginfo_t *info)
{
    int number = info->si_signo;
    if (number == SIGCHLD || number == SIGCONT)
        return;
    if (number == SIGTSTP || number == SIGTTIN) {
        suspend(supervisor, number);
        return;
    }
    const struct wisp_command *command = supervisor->command;
    if (!command || wisp_command_has_ended(command)) {
        supervisor->deadline = 0;
        return;
    }
    /* What the terminal sends, the command gets itself. It may go on after Ctrl-C, and then so does the measuring. */
    if (!is_from_terminal(info) && info->si_pid != command->pid)
        kill(command->pid, number);
    if (number == SIGTERM || number == SIGHUP)
        supervisor->deadline = WISP_MIN(supervisor->deadline, wisp_now() + GRACE);
}

int wisp_supervisor_wait(struct wisp_supervisor *supervisor, uint64_t longest)
{
    siginfo_t info;
    int number = take_signal(&supervisor->signals, longest, &info);
    if (number > 0 && sigismember(&supervisor->kept, number))
        return number;
    if (number > 0)
        deal_with(supervisor, &info);
    return 0;
}

bool wisp_supervisor_is_done(const struct wisp_supervisor *supervisor)
{
    return wisp_now() >= supervisor->deadline || (supervisor->command && wisp_command_has_ended(supervisor->command)) ||
           (supervisor->target.kind == WISP_TARGET_PROCESS && wisp_process_has_ended(supervisor->target.pid));
}

void wisp_supervisor_finish(struct wisp_supervisor *supervisor)
{
    if (!supervisor->command)
        return;
    while (!wisp_command_has_ended(supervisor->command))
        wisp_supervisor_wait(supervisor, WISP_NS_PER_SECOND);
    wisp_command_reap(supervisor->command);
}

void wisp_describe_target(const struct wisp_target *target, char *const *command, char *text, size_t size)
{
    struct wisp_task_status status = {0};
    *text = '\0';
    if (target->kind == WISP_TARGET_SYSTEM) {
        snprintf(text, size, "all CPUs");
    } else if (target->kind == WISP_TARGET_PROCESS) {
        wisp_read_task_status(target->pid, target->pid, &status);
        snprintf(text, size, "pid %" PRIu32 " (%s)", target->pid, status.name);
    } else {
        for (char *const *word = command; *word && strlen(text) + 1 < size; word++)
            snprintf(text + strlen(text), size - strlen(text), "%s%s", word == command ? "" : " ", *word);
    }
}
