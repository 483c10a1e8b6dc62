#include "source/ptrace_pace.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/thread_timer.h"
#include "source/source.h"
#include "target/command.h"

#define ALARM_SIGNAL SIGVTALRM
/* An alarm that rings just before the wait begins is missed, so it rings again. */
#define ALARM_REPEAT WISP_NS_PER_MS

enum {
    COST_SPREAD = 32, /* in looks */
    HIGHEST_PRIORITY = -20
};

static volatile sig_atomic_t has_rung;

static void hear_alarm(int number)
{
    (void)number;
    has_rung = true;
}

bool wisp_pace_start(struct wisp_ptrace_pace *pace, uint64_t period)
{
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC, &resolution);
    *pace = (struct wisp_ptrace_pace){.period = period,
                                      .resolution = wisp_timespec_ns(resolution),
                                      .interval = period,
                                      .random = (uint32_t)wisp_now() | 1,
                                      .tid = (pid_t)syscall(SYS_gettid)};
    wisp_ask_to_run_promptly(HIGHEST_PRIORITY); /* else it sees programs only where they give up the CPU */
    sigaction(ALARM_SIGNAL, &(struct sigaction){.sa_handler = hear_alarm}, NULL);
    return wisp_make_thread_timer(CLOCK_MONOTONIC, ALARM_SIGNAL, &pace->timer);
}

void wisp_pace_finish(struct wisp_ptrace_pace *pace)
{
    timer_delete(pace->timer);
}

/* From 0 to `limit`, by xorshift. */
static uint64_t draw(struct wisp_ptrace_pace *pace, uint64_t limit)
{
    pace->random ^= pace->random << 13;
    pace->random ^= pace->random >> 17;
    pace->random ^= pace->random << 5;
    return limit * (pace->random >> 16) >> 16;
}

void wisp_pace_plan_look(struct wisp_ptrace_pace *pace)
{
    /* The first sample in a big file costs far more than the rest, and says nothing about them. */
    uint64_t own_cpu_time = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t cost = WISP_MIN(own_cpu_time - pace->own_cpu_time, wisp_pace_interval(pace));
    pace->own_cpu_time = own_cpu_time;
    pace->cost = (pace->cost * (COST_SPREAD - 1) + cost) / COST_SPREAD;

    uint64_t affordable = pace->cost * (100 - WISP_OVERLOADED_CPU_PERCENT) / WISP_OVERLOADED_CPU_PERCENT;
    pace->interval = WISP_MAX(pace->period, affordable);
    pace->next_look = wisp_now() + pace->interval / 2 + draw(pace, pace->interval);
}

uint64_t wisp_pace_interval(const struct wisp_ptrace_pace *pace)
{
    return WISP_MAX(pace->interval, pace->resolution);
}

static void set_alarm(struct wisp_ptrace_pace *pace, uint64_t time)
{
    struct itimerspec setting = {.it_value = wisp_ns_timespec(time), .it_interval = wisp_ns_timespec(ALARM_REPEAT)};
    if (time != pace->alarm_time)
        timer_settime(pace->timer, TIMER_ABSTIME, &setting, NULL);
    pace->alarm_time = time;
}

/* The alarm is let through only here, so that it interrupts nothing else. */
uint32_t wisp_pace_wait(struct wisp_ptrace_pace *pace, uint64_t deadline, int *status)
{
    struct rusage usage;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, ALARM_SIGNAL);
    set_alarm(pace, deadline);
    has_rung = false;
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    pid_t tid = wisp_wait_for_traced(has_rung ? WNOHANG : 0, status, &usage);
    if (tid < 0 && errno == ECHILD && !has_rung)
        pause();
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    return tid > 0 ? (uint32_t)tid : 0;
}

void wisp_pace_wake(const struct wisp_ptrace_pace *pace)
{
    syscall(SYS_tgkill, getpid(), pace->tid, ALARM_SIGNAL);
}
