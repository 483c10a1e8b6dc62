/* Attaches, follows new threads and programs, and passes on every signal and job-control stop that is not the tracer's.
 */
#include <inttypes.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "source/describe.h"
#include "source/ptrace_request.h"
#include "source/ptrace_tracer.h"

#define OPTIONS (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)
#define LONGEST_SETTLING WISP_NS_PER_SECOND

enum {
    EVENT_SHIFT = 16,
    MOST_FRUITLESS_LISTINGS = 8,
    STATE_TEXT_SIZE = 32,
    PROC_PATH_SIZE = 32
};

static bool is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static void resume(uint32_t tid, int signal)
{
    wisp_ptrace(PTRACE_CONT, tid, 0, (uintptr_t)signal);
}

static struct wisp_traced_thread *add_thread(struct wisp_tracer *tracer, uint32_t pid, uint32_t tid)
{
    struct wisp_traced_thread *thread = wisp_tasks_add(&tracer->tasks, pid, tid);
    if (!thread) {
        tracer->out_of_memory = true;
        return NULL;
    }
    thread->is_new = tracer->method == WISP_PTRACE_ATTACH;
    if (thread->process->thread_count == 1)
        wisp_guardian_note(&tracer->guardian, pid, WISP_WARD_RUNNING);
    return thread;
}

/* A new thread's first stop may come before its parent's report of it, so that report is not used. */
static struct wisp_traced_thread *adopt(struct wisp_tracer *tracer, uint32_t tid)
{
    uint32_t pid = wisp_process_of_thread(tid);
    struct wisp_traced_thread *thread = pid ? add_thread(tracer, pid, tid) : NULL;
    if (!thread)
        return NULL;
    struct wisp_raw_event event = {.kind = WISP_RAW_FORK, .time = wisp_now(), .pid = pid, .tid = tid};
    event.parent.pid = event.parent.tid = tid == pid ? thread->status.parent_pid : pid;
    wisp_raw_send(&tracer->client.sink, &event);
    return thread;
}

static void take_exit(struct wisp_tracer *tracer, struct wisp_traced_thread *thread)
{
    uint32_t pid = thread->process->pid;
    wisp_raw_send(&tracer->client.sink,
                  &(struct wisp_raw_event){.kind = WISP_RAW_EXIT, .time = wisp_now(), .pid = pid, .tid = thread->tid});
    if (thread->process->thread_count == 1)
        wisp_guardian_note(&tracer->guardian, pid, WISP_WARD_NONE);
    wisp_tasks_remove(&tracer->tasks, thread);
}

static void check_privileges(const struct wisp_tracer *tracer, const struct wisp_traced_thread *thread)
{
    char path[PROC_PATH_SIZE];
    struct stat file;
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/exe", thread->tid);
    if (geteuid() == 0 || !tracer->client.report || stat(path, &file) != 0 ||
        !(((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
          ((file.st_mode & S_ISGID) && file.st_gid != getegid())))
        return;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_NOT_PERMITTED, "%s is set-user-id or set-group-id, which ptrace turns off",
                      thread->name);
    wisp_finding_set_consequence(&finding, "it ran without its privileges, and may have failed");
    wisp_finding_set_fix(&finding, "run wisprof itself with those privileges: sudo wisprof record -- COMMAND");
    wisp_finding_set_subject(&finding, thread->name);
    tracer->client.report(tracer->client.context, &finding);
}

/* The thread that called exec has taken the main one's number, and the end of its old one is never reported. */
static void take_exec(struct wisp_tracer *tracer, struct wisp_traced_thread *thread)
{
    struct wisp_traced_tasks *tasks = &tracer->tasks;
    struct wisp_traced_process *process = thread->process;
    bool had_others = process->thread_count > 1;
    for (size_t i = tasks->threads.count; i > 0 && process->thread_count > 1; i--)
        if (tasks->threads.items[i - 1]->process == process && tasks->threads.items[i - 1] != thread)
            take_exit(tracer, tasks->threads.items[i - 1]);
    if (had_others || process->awaits_exec) {
        wisp_tasks_begin_account(tasks, thread);
        thread->asked_at = thread->waits.looked_at = 0;
    }
    *process = (struct wisp_traced_process){.pid = process->pid, .thread_count = 1, .mappings_may_differ = true};
    thread->restarts = (struct wisp_restarts){0};
    thread->copy_size = 0;
    wisp_tasks_read_status(tasks, thread);
    wisp_tracer_send_name(tracer, thread, true);
    check_privileges(tracer, thread);
}

/* Any stop serves for a sample that was asked for, and since Linux 3.4 it also uses up the request. */
static void go_on(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, int signal, bool is_inside_call)
{
    uint64_t began = wisp_now();
    struct wisp_stopped_thread stopped;
    if ((thread->asked_at || !is_inside_call) && wisp_fetch_registers(&stopped, thread->tid, tracer->native_layout)) {
        if (thread->asked_at)
            wisp_tracer_sample(tracer, thread, &stopped);
        if (!is_inside_call)
            wisp_restart_interrupted_call(&stopped, signal, &thread->restarts);
    }
    if (thread->asked_at) {
        /* The period is one of the program's time, however long its stack takes. */
        thread->seen_at = wisp_now();
        tracer->pace.next_look += thread->seen_at - began;
        thread->asked_at = 0;
    }
    resume(thread->tid, signal);
}

static void release_held(struct wisp_tracer *tracer, struct wisp_traced_process *process)
{
    process->is_suspended = false;
    wisp_guardian_note(&tracer->guardian, process->pid, WISP_WARD_RUNNING);
    WISP_FOR_EACH (thread, &tracer->tasks.threads) {
        if ((*thread)->process == process && (*thread)->is_held) {
            (*thread)->is_held = false;
            resume((*thread)->tid, 0);
        }
    }
}

void wisp_tracer_check_held(struct wisp_tracer *tracer, const struct wisp_traced_thread *thread)
{
    uint64_t pending = wisp_read_status_mask(thread->tid, "ShdPnd") | wisp_read_status_mask(thread->tid, "SigPnd");
    if (pending & wisp_signal_bit(SIGCONT))
        release_held(tracer, thread->process);
}

/* Before Linux 3.0 a job-control stop stays one that SIGCONT ends, but only as long as the tracer makes no request. */
static bool is_plainly_stopped(uint32_t tid)
{
    char state[STATE_TEXT_SIZE];
    return wisp_read_status_field(tid, "State", state, sizeof(state)) && strstr(state, "(stopped)");
}

static void take_old_job_stop(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, bool needs_holding)
{
    thread->asked_at = 0;
    if (thread->process->is_suspended) {
        wisp_guardian_note(&tracer->guardian, thread->process->pid, WISP_WARD_SUSPENDED);
        thread->is_held = needs_holding;
    } else if (needs_holding) {
        resume(thread->tid, 0); /* SIGCONT has overtaken this report */
    }
}

/* The sender is 0 for the kernel, and for a tracer outside the thread's namespace. */
static bool is_own_signal(struct wisp_traced_thread *thread, const siginfo_t *info)
{
    if (info->si_signo == SIGSTOP && thread->is_new && info->si_pid == 0) {
        thread->is_new = false;
        return true;
    }
    bool is_usual = info->si_signo == SIGURG || info->si_signo == SIGWINCH || info->si_signo == SIGSTOP;
    return is_usual && info->si_code == SI_TKILL && (info->si_pid == getpid() || info->si_pid == 0);
}

/* Without PTRACE_SEIZE, the tracer's own stops, the program's signals and job-control stops are all reported alike. */
static void take_old_stop(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, int signal)
{
    siginfo_t info;
    if (is_stop_signal(signal) && is_plainly_stopped(thread->tid)) {
        take_old_job_stop(tracer, thread, false);
        return;
    }
    if (thread->is_new)
        wisp_ptrace(PTRACE_SETOPTIONS, thread->tid, 0, OPTIONS);
    if (!wisp_ptrace(PTRACE_GETSIGINFO, thread->tid, 0, (uintptr_t)&info)) {
        if (errno == EINVAL)
            take_old_job_stop(tracer, thread, true);
        return;
    }
    if (info.si_signo != signal)
        return; /* it has gone on to another stop, whose report will follow */
    if (is_own_signal(thread, &info))
        signal = 0;
    else if (is_stop_signal(signal))
        thread->process->is_suspended = true;
    else if (signal == SIGCONT)
        release_held(tracer, thread->process);
    /* SIGCONT has discarded the first SIGSTOP, if that was still to come. */
    thread->is_new = thread->is_new && signal != SIGCONT;
    go_on(tracer, thread, signal, false);
}

static void take_stop(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, int signal, int event)
{
    if (event == PTRACE_EVENT_STOP && is_stop_signal(signal)) {
        thread->asked_at = 0;
        wisp_ptrace(PTRACE_LISTEN, thread->tid, 0, 0);
    } else if (event) {
        if (event == PTRACE_EVENT_EXEC)
            take_exec(tracer, thread);
        go_on(tracer, thread, 0, event != PTRACE_EVENT_STOP);
    } else if (tracer->method == WISP_PTRACE_SEIZE) {
        go_on(tracer, thread, signal, false);
    } else {
        take_old_stop(tracer, thread, signal);
    }
}

void wisp_tracer_serve(struct wisp_tracer *tracer, uint64_t deadline)
{
    int status = 0;
    uint32_t tid = wisp_pace_wait(&tracer->pace, deadline, &status);
    if (!tid)
        return;
    struct wisp_traced_thread *thread = wisp_tasks_find(&tracer->tasks, tid);
    if (!WIFSTOPPED(status)) {
        if (thread)
            take_exit(tracer, thread);
        return;
    }
    if (!thread)
        thread = adopt(tracer, tid);
    if (thread)
        take_stop(tracer, thread, WSTOPSIG(status), status >> EVENT_SHIFT);
    else
        wisp_ptrace(PTRACE_DETACH, tid, 0, 0);
}

/* One that sleeps has blocked the signal, or is in a wait that nothing interrupts. */
static bool expects_stop(struct wisp_tracer *tracer)
{
    WISP_FOR_EACH (item, &tracer->tasks.threads) {
        struct wisp_traced_thread *thread = *item;
        if ((thread->asked_at || thread->is_new) && !thread->process->is_suspended &&
            wisp_tasks_read_status(&tracer->tasks, thread) && !strchr("SZX", thread->status.state))
            return true;
    }
    return false;
}

void wisp_tracer_settle(struct wisp_tracer *tracer)
{
    uint64_t limit = wisp_now() + LONGEST_SETTLING;
    for (uint64_t now = wisp_now(); now < limit && expects_stop(tracer); now = wisp_now())
        wisp_tracer_serve(tracer, now + WISP_NS_PER_MS);
}

/* A refusal is no failure for a thread that is ending, or that is traced already because its parent is. */
static bool attach_thread(struct wisp_tracer *tracer, uint32_t pid, uint32_t tid)
{
    struct wisp_task_status status;
    if (!wisp_read_task_status(pid, tid, &status) || strchr("ZX", status.state))
        return true;
    bool is_suspended = status.state == 'T';
    bool is_attached = tracer->method == WISP_PTRACE_SEIZE ? wisp_ptrace(PTRACE_SEIZE, tid, 0, OPTIONS)
                                                           : wisp_ptrace(PTRACE_ATTACH, tid, 0, 0);
    if (!is_attached) {
        int cause = errno;
        bool is_harmless = wisp_read_status_number(tid, "TracerPid") == tracer->pace.tid ||
                           !wisp_read_task_status(pid, tid, &status) || strchr("ZX", status.state);
        errno = cause;
        return is_harmless;
    }
    struct wisp_traced_thread *thread = add_thread(tracer, pid, tid);
    if (thread && is_suspended) {
        thread->process->is_suspended = true;
        wisp_guardian_note(&tracer->guardian, pid, WISP_WARD_SUSPENDED);
    }
    return true;
}

/*
 * A thread that is not yet traced may start others, even one that ends before it can be attached to. So they are listed
 * until no unknown one turns up. Some stay unknown, such as a main thread that has exited. False with errno.
 */
static bool attach_threads(struct wisp_tracer *tracer, uint32_t pid)
{
    struct wisp_ids tids = {0};
    bool is_allowed = true;
    unsigned fruitless = 0;
    for (bool found_new = true; is_allowed && found_new && wisp_list_threads(pid, &tids);) {
        size_t known = tracer->tasks.threads.count;
        bool saw_unknown = false;
        for (size_t i = 0; i < tids.count && is_allowed; i++) {
            if (wisp_tasks_find(&tracer->tasks, tids.items[i]))
                continue;
            saw_unknown = true;
            is_allowed = attach_thread(tracer, pid, tids.items[i]);
        }
        int cause = errno;
        found_new = tracer->tasks.threads.count > known || (saw_unknown && ++fruitless < MOST_FRUITLESS_LISTINGS);
        wisp_tracer_settle(tracer);
        errno = cause;
    }
    WISP_FREE_VECTOR(&tids);
    return is_allowed;
}

bool wisp_tracer_attach(struct wisp_tracer *tracer, struct wisp_error *error)
{
    const struct wisp_target *target = &tracer->sampling.target;
    if (target->kind == WISP_TARGET_PROCESS)
        wisp_describe_process(target->pid, wisp_now(), &tracer->client.sink);
    bool is_allowed = attach_threads(tracer, target->pid);
    if (tracer->out_of_memory)
        return wisp_fail_memory(error);
    if (!is_allowed || tracer->tasks.threads.count == 0) {
        wisp_ptrace_explain_refusal(target, is_allowed ? ESRCH : errno, &error->finding);
        return false;
    }
    tracer->tasks.threads.items[0]->process->awaits_exec = target->kind == WISP_TARGET_COMMAND;
    return true;
}
