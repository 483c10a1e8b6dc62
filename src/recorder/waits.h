/*
 * The recorder's insides for --wall. waits.c follows each thread of the target from state to state, wait_samples.c
 * stores the time that it did not run, and sleepers.c finds the stacks that the source did not bring.
 * Times are the recording's.
 */
#pragma once

#include "recorder/held_stack.h"
#include "recorder/message.h"
#include "recorder/turns.h"

struct wisp_recorder;

struct wisp_thread_wait {
    bool is_known; /* else nothing has shown its state since `since` */
    enum wisp_state state;
    uint64_t since;
    uint64_t stored_until; /* or counted, while it runs */
    uint64_t off_cpu_since;
    uint64_t woken_at; /* while it is blocked; 0 until then */
    uint32_t cpu;      /* on which it last ran */
    bool was_preempted, was_woken_early, has_triggered;

    struct wisp_held_stack stack;
    bool has_stack_to_leave_with; /* that one is for the wait that is about to begin */
    bool awaits_look;             /* the copy was too short for that one, and a look may get further */
    struct wisp_held_stack last_sampled, last_brief;
    uint64_t sampled_at;
    /* The 1st, 2nd, 4th and so on of its samples since it slept. The last one may only show it winding down. */
    struct wisp_held_stack typical;
    uint64_t typical_at;
    uint32_t samples_since_sleep;
    struct wisp_thread_message waker; /* no name: none */
    struct wisp_held_stack waker_stack;

    uint64_t unsampled; /* running time that no sample stands for yet */
    int64_t unrounded;  /* what rounding its samples to periods has left over */
    bool is_wanted;     /* it is on the list for looks */
    uint64_t wanted_until;
};

/* What a sleeper's stack was, from one time to another for which the events may not be in yet. */
struct wisp_look {
    uint32_t tid;
    uint64_t from, to;
    struct wisp_held_stack stack;
};

struct wisp_waits {
    struct wisp_turns turns;
    bool saw_preemption;
    uint64_t next_storing;
    /* By state: the time until the next brief wait is sampled, and what rounding to samples has left over. */
    int64_t until_sample[WISP_STATE_COUNT], remainder[WISP_STATE_COUNT];
    uint32_t draws;
    uint64_t sampled_period; /* the weight of the latest sample of the clock, which an overload raises */

    WISP_VECTOR(uint32_t) wanted; /* tids */
    size_t next_wanted;
    uint64_t next_looks;                 /* by CLOCK_MONOTONIC */
    WISP_VECTOR(struct wisp_look) looks; /* oldest first */
};

/* waits.c. Each ignores a thread that is not the target's. */
struct wisp_thread_wait *wisp_wait_of(struct wisp_recorder *recorder, struct wisp_thread *thread);
void wisp_waits_take_state(struct wisp_recorder *recorder, struct wisp_thread *thread,
                           const struct wisp_raw_event *event);
void wisp_waits_take_sample(struct wisp_recorder *recorder, struct wisp_thread *thread,
                            const struct wisp_raw_sample *sample, const struct wisp_frames *frames,
                            enum wisp_ending ending);
/* Whether wisp_waits_take_sample has a use for its stack. A wake-up counts even without. */
bool wisp_waits_need_stack(struct wisp_recorder *recorder, struct wisp_thread *thread,
                           const struct wisp_raw_sample *sample);
void wisp_waits_take_birth(struct wisp_recorder *recorder, struct wisp_thread *thread);
/* It ends the last wait, if the source has not seen the thread wake. */
void wisp_waits_take_exit(struct wisp_recorder *recorder, struct wisp_thread *thread);
/* For a thread that was there at the start, which may never wake. */
void wisp_waits_take_resident(struct wisp_recorder *recorder, struct wisp_thread *thread);
void wisp_waits_take_loss(struct wisp_recorder *recorder);
/* Stores what has passed of every wait that goes on. */
void wisp_waits_store_all(struct wisp_recorder *recorder, uint64_t time);
void wisp_waits_forget_thread(struct wisp_recorder *recorder, struct wisp_thread *thread);

/* wait_samples.c */
/* Stores the thread's wait from `stored_until` on. */
void wisp_store_wait(struct wisp_recorder *recorder, struct wisp_thread *thread, uint64_t to, bool goes_on);
/*
 * Rounds the weight of a sample of running, which varies under ptrace and in an overload, to whole periods. Call it
 * just before that is stored, which then counts as so many samples. False for none: its weight goes to the next.
 */
bool wisp_round_to_periods(struct wisp_recorder *recorder, struct wisp_thread *thread, uint64_t *weight);
/* Counts running time up to now, less what `sampled` stands for, and stores any that a hidden kernel must have had. */
void wisp_count_running(struct wisp_recorder *recorder, struct wisp_thread *thread, uint64_t to, uint64_t sampled);

/* sleepers.c */
void wisp_sleepers_want(struct wisp_recorder *recorder, struct wisp_thread *thread);
void wisp_sleepers_look(struct wisp_recorder *recorder);
/* Gives the looks that were over by the recorder's time to their waits. */
void wisp_sleepers_settle(struct wisp_recorder *recorder);
void wisp_sleepers_free(struct wisp_recorder *recorder);
