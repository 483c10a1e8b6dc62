/* Finds the threads that are running, and asks them to stop. Sleepers are never disturbed. */
#include <sched.h>
#include <signal.h>

#include "source/ptrace_request.h"
#include "source/ptrace_tracer.h"

/* A signal may be blocked just after it was chosen, and SIGCONT discards a SIGSTOP. */
#define LONGEST_WAIT_FOR_STOP (50 * WISP_NS_PER_MS)

enum {
    LOOKS_AS_SLEEPER = 16,
    /* In a crowd, those that have not run for long are looked at less often. */
    CROWD = 32,
    LONG_IDLE_LOOKS = 64,
    IDLE_STRIDE = 8
};

/*
 * One that does no harm if the tracer is killed while it is on its way. A spare SIGWINCH only makes a program look at
 * its terminal again. SIGSTOP comes last, since it discards any SIGCONT that the program has yet to handle.
 */
static int choose_signal(const struct wisp_task_status *status)
{
    if (!((status->blocked_signals | status->caught_signals) & wisp_signal_bit(SIGURG)))
        return SIGURG;
    return status->blocked_signals & wisp_signal_bit(SIGWINCH) ? SIGSTOP : SIGWINCH;
}

static bool ask_to_stop(struct wisp_tracer *tracer, const struct wisp_traced_thread *thread)
{
    if (tracer->method == WISP_PTRACE_SEIZE)
        return wisp_ptrace(PTRACE_INTERRUPT, thread->tid, 0, 0);
    int signal = choose_signal(&thread->status);
    /* SIGSTOP discards a SIGCONT that other threads may be waiting for. */
    if (signal == SIGSTOP && thread->process->is_suspended)
        wisp_tracer_check_held(tracer, thread);
    return syscall(SYS_tgkill, thread->process->pid, thread->tid, signal) == 0;
}

/* One that has woken and still waits for a CPU is in state R as well, but has had no new turn. */
static bool is_running(struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread)
{
    struct wisp_schedule before = thread->schedule;
    if (!(tasks->has_schedstat || wisp_tasks_read_status(tasks, thread)) || !wisp_tasks_read_schedule(tasks, thread))
        return false;
    bool has_run = thread->schedule.turns != before.turns || thread->schedule.cpu_time != before.cpu_time;
    thread->idle_looks = has_run ? 0 : thread->idle_looks + 1;
    if (tasks->has_schedstat && ((thread->was_resting && !has_run) || !wisp_tasks_read_status(tasks, thread)))
        return false;

    thread->was_resting = thread->status.state != 'R';
    if (thread->status.state == 'S' || thread->status.state == 'D')
        thread->looks_as_sleeper = LOOKS_AS_SLEEPER;
    else if (thread->looks_as_sleeper > 0)
        thread->looks_as_sleeper--;
    return !thread->was_resting;
}

/* A request does not end a wait for a disk or for a child of vfork, and that wait must not go unseen. */
static bool is_beyond_asking(const struct wisp_tracer *tracer, struct wisp_traced_thread *thread)
{
    return (tracer->method == WISP_PTRACE_ATTACH && tracer->look_began > thread->asked_at + LONGEST_WAIT_FOR_STOP) ||
           (tracer->sampling.wall && wisp_tasks_read_status(&tracer->tasks, thread) && thread->status.state == 'D');
}

static bool is_due(const struct wisp_tracer *tracer, struct wisp_traced_thread *thread)
{
    if (thread->process->awaits_exec || thread->process->is_too_wide)
        return false;
    if (thread->asked_at)
        return is_beyond_asking(tracer, thread);
    return tracer->tasks.threads.count <= CROWD || thread->idle_looks < LONG_IDLE_LOOKS ||
           (tracer->looks + thread->place) % IDLE_STRIDE == 0;
}

static void look_at(struct wisp_tracer *tracer, struct wisp_traced_thread *thread)
{
    bool runs = is_running(&tracer->tasks, thread);
    if (tracer->sampling.wall && (runs || wisp_tasks_read_status(&tracer->tasks, thread)))
        wisp_tracer_follow_waits(tracer, thread);
    bool is_asked = runs && !thread->is_held && ask_to_stop(tracer, thread);
    thread->asked_at = is_asked ? tracer->look_began : 0;
    if (!is_asked)
        thread->seen_at = tracer->look_began;
}

void wisp_tracer_look(struct wisp_tracer *tracer)
{
    tracer->looks++;
    tracer->look_began = wisp_now();
    tracer->look_cpu = sched_getcpu();
    WISP_FOR_EACH (item, &tracer->tasks.threads) {
        struct wisp_traced_thread *thread = *item;
        if (thread->is_held || is_due(tracer, thread))
            look_at(tracer, thread);
        if (thread->is_held)
            wisp_tracer_check_held(tracer, thread);
    }
}
