/*
 * When the tracer looks at its threads: at random intervals around the period, so that it cannot fall into step with
 * the program, and less often if that costs too much. It also lets the tracer wait for a stop and a time at once.
 * For the tracer's thread, but for wisp_pace_wake.
 */
#pragma once

#include "base/system.h"

struct wisp_ptrace_pace {
    uint64_t period;     /* as asked for */
    uint64_t resolution; /* of the kernel's timers */
    uint64_t interval;   /* the period, or longer */
    uint64_t next_look;
    uint64_t own_cpu_time, cost; /* the tracer's: in all, and the running mean for one look */
    uint32_t random;
    pid_t tid;
    timer_t timer;
    uint64_t alarm_time;
};

/* False with errno. */
bool wisp_pace_start(struct wisp_ptrace_pace *pace, uint64_t period);
void wisp_pace_finish(struct wisp_ptrace_pace *pace);
/* Call it after each look. */
void wisp_pace_plan_look(struct wisp_ptrace_pace *pace);
/* The mean time between looks. */
uint64_t wisp_pace_interval(const struct wisp_ptrace_pace *pace);
/* A traced thread that has stopped or ended, with its wait status; or 0, at about `deadline` at the latest. */
uint32_t wisp_pace_wait(struct wisp_ptrace_pace *pace, uint64_t deadline, int *status);
/* Ends such a wait early. */
void wisp_pace_wake(const struct wisp_ptrace_pace *pace);
