#include "base/text.h"
#include "recorder/state.h"

#define INTERRUPT_NAME "[interrupt]"

static bool is_followed(const struct wisp_recorder *recorder, const struct wisp_thread *thread)
{
    const struct wisp_wall_settings *wall = &recorder->settings.wall;
    if (!wall->period || thread->exited_at || thread->tid == WISP_RELEASED_TASK)
        return false;
    return wall->pid ? thread->process->is_of_target : thread->tid != 0 && thread->process->pid != recorder->own_pid;
}

struct wisp_thread_wait *wisp_wait_of(struct wisp_recorder *recorder, struct wisp_thread *thread)
{
    if (!is_followed(recorder, thread))
        return NULL;
    if (!thread->wait) {
        thread->wait = calloc(1, sizeof(*thread->wait));
        recorder->out_of_memory = recorder->out_of_memory || !thread->wait;
    }
    return thread->wait;
}

static bool is_waiting(const struct wisp_thread_wait *wait)
{
    return wait->is_known && wait->state != WISP_STATE_RUNNING;
}

static void begin(struct wisp_recorder *recorder, struct wisp_thread_wait *wait, enum wisp_state state, uint64_t time)
{
    wait->is_known = true;
    wait->state = state;
    wait->since = wait->stored_until = WISP_MAX(time, wait->stored_until);
    wait->woken_at = 0;
    wait->waker.name[0] = '\0';
    wisp_forget_stack(&wait->waker_stack, &recorder->images);
}

static void hold_copy(struct wisp_recorder *recorder, struct wisp_held_stack *copy, const struct wisp_held_stack *of)
{
    struct wisp_frames frames = wisp_held_frames(of);
    wisp_hold_stack(copy, &recorder->images, &frames, of->ending);
}

static void hold_sampled(struct wisp_recorder *recorder, struct wisp_thread_wait *wait,
                         const struct wisp_frames *frames, enum wisp_ending ending)
{
    wisp_hold_stack(&wait->last_sampled, &recorder->images, frames, ending);
    wait->sampled_at = recorder->time;
    uint32_t earlier = wait->samples_since_sleep++;
    bool count_has_doubled = (earlier & wait->samples_since_sleep) == 0;
    if (count_has_doubled) {
        wisp_hold_stack(&wait->typical, &recorder->images, frames, ending);
        wait->typical_at = recorder->time;
    }
}

static void check_trigger(struct wisp_recorder *recorder, const struct wisp_thread *thread, uint64_t time)
{
    const struct wisp_wall_settings *wall = &recorder->settings.wall;
    struct wisp_thread_wait *wait = thread->wait;
    /* A wait counts only from the end of a pause. */
    uint64_t from = WISP_MAX(wait->off_cpu_since, time > recorder->paused_from ? recorder->paused_until : 0);
    if (!wall->trigger_wait || wait->has_triggered || time < from || time - from < wall->trigger_wait ||
        (wall->trigger_thread && !wisp_names_task(wall->trigger_thread, thread->tid, thread->name)))
        return;
    char text[WISP_MARKER_SIZE];
    snprintf(text, sizeof(text), WISP_TRIGGER_MARKER " %s has waited for %s", thread->name,
             wisp_format_duration(wall->trigger_wait).text);
    recorder->tally.triggered_at = from + wall->trigger_wait;
    wisp_recorder_marker(recorder, recorder->tally.triggered_at, text);
    wait->has_triggered = true;
    recorder->tally.triggers++;
}

/* A woken thread is blocked up to its waking, and runnable from then on. */
static void settle_waking(struct wisp_recorder *recorder, struct wisp_thread *thread)
{
    struct wisp_thread_wait *wait = thread->wait;
    if (wait->state != WISP_STATE_BLOCKED || !wait->woken_at)
        return;
    wisp_store_wait(recorder, thread, wait->woken_at, false);
    begin(recorder, wait, WISP_STATE_RUNNABLE, wait->woken_at);
}

/* A thread queues where it was preempted, or where it was woken to. It may have been moved since. */
static void name_holder(struct wisp_recorder *recorder, struct wisp_thread_wait *wait, uint32_t new_cpu, uint64_t time)
{
    const struct wisp_turns *turns = &recorder->waits.turns;
    uint64_t half = (time - wait->since) / 2;
    struct wisp_holder holder = wisp_turns_holder(turns, wait->was_preempted ? wait->cpu : new_cpu, wait->since, time);
    struct wisp_holder other = wisp_turns_holder(turns, wait->was_preempted ? new_cpu : wait->cpu, wait->since, time);
    if (holder.time < half && other.time > holder.time)
        holder = other;
    const struct wisp_thread *thread = wisp_processes_find(&recorder->processes, holder.tid);
    if (!holder.tid || !thread || (holder.time < half && !recorder->settings.wall.sees_whole_cpus))
        return;
    wait->waker = wisp_thread_message_of(thread);
    const struct wisp_thread_wait *its = thread->wait;
    if (its && its->sampled_at > wait->since)
        hold_copy(recorder, &wait->waker_stack, its->typical_at > wait->since ? &its->typical : &its->last_sampled);
}

static void store_until(struct wisp_recorder *recorder, struct wisp_thread *thread, uint32_t cpu, uint64_t time,
                        bool goes_on)
{
    struct wisp_thread_wait *wait = thread->wait;
    settle_waking(recorder, thread);
    if (wait->state == WISP_STATE_RUNNABLE && time >= wait->since + recorder->settings.wall.period)
        name_holder(recorder, wait, cpu, time);
    wisp_store_wait(recorder, thread, time, goes_on);
    check_trigger(recorder, thread, time);
}

static void come_onto_cpu(struct wisp_recorder *recorder, struct wisp_thread *thread, uint32_t cpu)
{
    struct wisp_thread_wait *wait = thread->wait;
    /* With no waking since it left, it never slept: it was woken on its way out, or the kernel marks no preemption. */
    bool never_slept = recorder->settings.wall.sees_wakers && !wait->woken_at && wait->since > 0 &&
                       (wait->was_woken_early || !recorder->waits.saw_preemption);
    if (wait->state == WISP_STATE_BLOCKED && never_slept)
        wait->state = WISP_STATE_RUNNABLE;
    if (is_waiting(wait))
        store_until(recorder, thread, cpu, recorder->time, false);
    if (is_waiting(wait) || !wait->is_known)
        begin(recorder, wait, WISP_STATE_RUNNING, recorder->time);
    wait->was_woken_early = wait->has_stack_to_leave_with = false;
}

static void leave_cpu(struct wisp_recorder *recorder, struct wisp_thread *thread, enum wisp_state state, uint32_t cpu)
{
    struct wisp_thread_wait *wait = thread->wait;
    if (wait->is_known)
        wisp_count_running(recorder, thread, recorder->time, 0);
    begin(recorder, wait, state, recorder->time);
    wait->off_cpu_since = wait->since;
    wait->cpu = cpu;
    wait->was_preempted = state == WISP_STATE_RUNNABLE;
    wait->has_triggered = false;
    if (!wait->was_preempted)
        wait->samples_since_sleep = 0;
    if (!wait->has_stack_to_leave_with && wait->was_preempted)
        hold_copy(recorder, &wait->stack, &wait->last_sampled);
    else if (!wait->has_stack_to_leave_with)
        wisp_forget_stack(&wait->stack, &recorder->images);
    wait->awaits_look = wait->stack.ending == WISP_ENDING_COPY_ENDED || wait->stack.ending == WISP_ENDING_NO_STACK;
    if (wait->awaits_look && !wait->was_preempted)
        wisp_sleepers_want(recorder, thread);
}

void wisp_waits_take_state(struct wisp_recorder *recorder, struct wisp_thread *thread,
                           const struct wisp_raw_event *event)
{
    struct wisp_thread_wait *wait = wisp_wait_of(recorder, thread);
    recorder->waits.saw_preemption |= event->state == WISP_STATE_RUNNABLE;
    if (wait && event->state == WISP_STATE_RUNNING)
        come_onto_cpu(recorder, thread, event->cpu);
    else if (wait && !is_waiting(wait))
        leave_cpu(recorder, thread, event->state, event->cpu);
    else if (wait && event->state == WISP_STATE_RUNNABLE && !wait->woken_at)
        wait->woken_at = WISP_MAX(recorder->time, 1);

    /* Where all threads are seen, the next one's arrival ends a turn. */
    if (recorder->settings.wall.has_exact_switches &&
        (event->state == WISP_STATE_RUNNING || !recorder->settings.wall.sees_whole_cpus))
        wisp_turns_add(&recorder->waits.turns, event->cpu, event->state == WISP_STATE_RUNNING ? thread->tid : 0,
                       recorder->time);
}

bool wisp_waits_need_stack(struct wisp_recorder *recorder, struct wisp_thread *thread,
                           const struct wisp_raw_sample *sample)
{
    if (sample->role == WISP_OF_WAIT)
        return wisp_wait_of(recorder, thread);
    const struct wisp_thread *woken = wisp_processes_find(&recorder->processes, sample->woken);
    struct wisp_thread_wait *wait = woken ? woken->wait : NULL;
    if (!wait || !wait->is_known)
        return false;
    wait->was_woken_early |= wait->state == WISP_STATE_RUNNING;
    if (wait->state != WISP_STATE_BLOCKED)
        return false;
    if (!wait->woken_at) {
        wait->woken_at = WISP_MAX(recorder->time, 1);
        wait->waker = sample->in_interrupt
                          ? (struct wisp_thread_message){.name = INTERRUPT_NAME, .process_name = INTERRUPT_NAME}
                          : wisp_thread_message_of(thread);
    }
    /* A brief wait is stored without its waker. */
    return wait->woken_at - wait->since >= recorder->settings.wall.period;
}

/* Each waking comes twice, and only one of the two has a copy of the stack. */
static void take_waker_stack(struct wisp_recorder *recorder, uint32_t woken, const struct wisp_frames *frames,
                             enum wisp_ending ending)
{
    struct wisp_held_stack *held = &wisp_processes_find(&recorder->processes, woken)->wait->waker_stack;
    if (frames->count > held->frames.count)
        wisp_hold_stack(held, &recorder->images, frames, ending);
}

void wisp_waits_take_sample(struct wisp_recorder *recorder, struct wisp_thread *thread,
                            const struct wisp_raw_sample *sample, const struct wisp_frames *frames,
                            enum wisp_ending ending)
{
    if (sample->role == WISP_OF_WAKER) {
        take_waker_stack(recorder, sample->woken, frames, ending);
        return;
    }
    struct wisp_thread_wait *wait = wisp_wait_of(recorder, thread);
    if (wait && sample->role == WISP_OF_WAIT && !is_waiting(wait)) {
        wisp_hold_stack(&wait->stack, &recorder->images, frames, ending);
        wait->has_stack_to_leave_with = true;
    } else if (wait && sample->role == WISP_OF_RUNNING && sample->source == WISP_WALL_SOURCE) {
        hold_sampled(recorder, wait, frames, ending);
        recorder->waits.sampled_period = sample->weight;
        if (!wait->is_known)
            begin(recorder, wait, WISP_STATE_RUNNING, recorder->time);
        wisp_count_running(recorder, thread, recorder->time, sample->weight);
    }
}

void wisp_waits_take_birth(struct wisp_recorder *recorder, struct wisp_thread *thread)
{
    struct wisp_thread_wait *wait = recorder->settings.wall.has_exact_switches ? wisp_wait_of(recorder, thread) : NULL;
    if (!wait)
        return;
    begin(recorder, wait, WISP_STATE_RUNNABLE, recorder->time);
    wait->off_cpu_since = wait->since;
    wait->cpu = WISP_UNKNOWN_CPU_NUMBER;
}

void wisp_waits_take_exit(struct wisp_recorder *recorder, struct wisp_thread *thread)
{
    if (thread->wait && !thread->exited_at && is_waiting(thread->wait))
        come_onto_cpu(recorder, thread, thread->wait->cpu);
}

void wisp_waits_take_resident(struct wisp_recorder *recorder, struct wisp_thread *thread)
{
    if (recorder->settings.wall.is_attached && !thread->wait && wisp_wait_of(recorder, thread)) {
        thread->wait->cpu = WISP_UNKNOWN_CPU_NUMBER;
        wisp_sleepers_want(recorder, thread);
    }
}

void wisp_waits_take_loss(struct wisp_recorder *recorder)
{
    recorder->waits.turns.count = 0;
    WISP_FOR_EACH (thread, &recorder->processes.threads) {
        struct wisp_thread_wait *wait = (*thread)->wait;
        if (!wait)
            continue;
        begin(recorder, wait, WISP_STATE_RUNNING, recorder->time);
        wait->is_known = wait->has_stack_to_leave_with = false;
        wisp_sleepers_want(recorder, *thread);
    }
}

void wisp_waits_store_all(struct wisp_recorder *recorder, uint64_t time)
{
    WISP_FOR_EACH (thread, &recorder->processes.threads) {
        const struct wisp_thread_wait *wait = (*thread)->wait;
        if (wait && is_waiting(wait) && !(*thread)->exited_at && time >= wait->since + recorder->settings.wall.period)
            store_until(recorder, *thread, wait->cpu, time, true);
        else if (wait && wait->is_known && !(*thread)->exited_at)
            wisp_count_running(recorder, *thread, time, 0);
    }
}

void wisp_waits_forget_thread(struct wisp_recorder *recorder, struct wisp_thread *thread)
{
    struct wisp_thread_wait *wait = thread->wait;
    if (!wait)
        return;
    struct wisp_held_stack *stacks[] = {&wait->stack, &wait->last_sampled, &wait->typical, &wait->last_brief,
                                        &wait->waker_stack};
    for (size_t i = 0; i < WISP_COUNT_OF(stacks); i++)
        wisp_free_held_stack(stacks[i], &recorder->images);
    free(wait);
    thread->wait = NULL;
}
