/*
 * Waits, where there are no records of switches. A look shows whether a thread sleeps. The scheduler's account of its
 * time on a CPU and in the queue for one says how long it was awake, so no duration rests on a count of looks.
 */
#include "source/ptrace_tracer.h"

static void send_state(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, enum wisp_state state,
                       uint64_t time)
{
    struct wisp_raw_event event = {.kind = WISP_RAW_STATE, .pid = thread->process->pid, .tid = thread->tid};
    event.time = thread->waits.told_until = WISP_MAX(WISP_MIN(time, tracer->look_began), thread->waits.told_until);
    event.cpu = thread->status.cpu;
    event.state = state;
    wisp_raw_send(&tracer->client.sink, &event);
}

/* It lies between the last two looks, unless the thread has been waiting for a CPU since before then. */
static uint64_t estimate_waking(const struct wisp_seen_waits *seen, const struct wisp_schedule *now, bool is_asleep,
                                uint64_t time)
{
    uint64_t awake = now->cpu_time - seen->asleep.cpu_time + now->wait_time - seen->asleep.wait_time;
    uint64_t latest = time - WISP_MIN(awake, time);
    /* The account of a thread that is running on another CPU is behind. */
    bool is_exact = !is_asleep && now->cpu_time != seen->asleep.cpu_time;
    return is_exact || latest < seen->looked_at ? latest : seen->looked_at + (latest - seen->looked_at) / 2;
}

static void wake(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, const struct wisp_schedule *now,
                 bool is_asleep)
{
    struct wisp_seen_waits *seen = &thread->waits;
    seen->woke_at = estimate_waking(seen, now, is_asleep, tracer->look_began);
    seen->is_asleep = false;
    send_state(tracer, thread, WISP_STATE_RUNNABLE, seen->woke_at);
    send_state(tracer, thread, WISP_STATE_RUNNING, seen->woke_at + now->wait_time - seen->wait_time);
    seen->wait_time = now->wait_time;
}

static uint64_t estimate_sleeping(const struct wisp_seen_waits *seen, const struct wisp_schedule *now, uint64_t time)
{
    uint64_t awake = now->cpu_time - seen->asleep.cpu_time + now->wait_time - seen->asleep.wait_time;
    uint64_t estimate = WISP_MAX(seen->woke_at + awake, seen->looked_at);
    return WISP_MIN(estimate, time);
}

static void start_afresh(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, const struct wisp_schedule *now)
{
    if (thread->waits.is_asleep)
        send_state(tracer, thread, WISP_STATE_RUNNING, tracer->look_began);
    thread->waits = (struct wisp_seen_waits){.told_until = thread->waits.told_until,
                                             .asleep = *now,
                                             .wait_time = now->wait_time,
                                             .woke_at = tracer->look_began};
}

void wisp_tracer_follow_waits(struct wisp_tracer *tracer, struct wisp_traced_thread *thread)
{
    struct wisp_seen_waits *seen = &thread->waits;
    struct wisp_schedule account = thread->schedule;
    account.wait_time += thread->held_time; /* it would have run then, too */
    const struct wisp_schedule *now = &account;
    uint64_t time = tracer->look_began;
    bool is_asleep = strchr("SDTt", thread->status.state);
    /* A thread that calls exec takes over the main one's number, and brings its own account. */
    if (!seen->looked_at || now->cpu_time < seen->asleep.cpu_time || now->wait_time < seen->wait_time)
        start_afresh(tracer, thread, now);

    bool has_run = now->turns != seen->asleep.turns || now->cpu_time != seen->asleep.cpu_time;
    if (seen->is_asleep && (has_run || (!is_asleep && !tracer->tasks.has_schedstat)))
        wake(tracer, thread, now, is_asleep);
    else if (seen->is_asleep && !is_asleep && seen->was_queued)
        send_state(tracer, thread, WISP_STATE_RUNNABLE, seen->looked_at);
    seen->was_queued = !is_asleep;

    uint64_t awake_until = is_asleep ? estimate_sleeping(seen, now, time) : time;
    if (!seen->is_asleep && now->wait_time > seen->wait_time) {
        /* The account has a wait only once it is over. What finds no room since the last news is told later. */
        send_state(tracer, thread, WISP_STATE_RUNNABLE, awake_until - (now->wait_time - seen->wait_time));
        uint64_t told_from = seen->told_until;
        send_state(tracer, thread, WISP_STATE_RUNNING, awake_until);
        seen->wait_time += seen->told_until - told_from;
    }
    /* The mappings are not read every time that they may have changed, and a sleeper's stack needs them. */
    if (is_asleep && (!seen->is_asleep || thread->process->mappings_may_differ))
        wisp_tracer_describe(tracer, thread);
    if (!seen->is_asleep && is_asleep) {
        send_state(tracer, thread, WISP_STATE_BLOCKED, awake_until);
        seen->is_asleep = true;
        seen->asleep = *now;
    }
    seen->looked_at = time;
}
