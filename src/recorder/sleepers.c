/*
 * /proc tells where a sleeping thread entered the kernel, and its stack stays as it is until it wakes. So a sleeper can
 * be unwound in place, undisturbed. Whether it slept right through a look is known only when the events up to then are
 * in.
 */
#include <inttypes.h>

#include "recorder/state.h"

/*
 * Events come late. So where the source brings no stacks of waits at all, a thread that has just slept is looked at for
 * this long, whatever they say of it.
 */
#define STAYS_WANTED (100 * WISP_NS_PER_MS)
/* The first look into some code costs far more than the rest, and says nothing about them. */
#define DEAREST_ROUND WISP_NS_PER_MS

enum {
    LOOKS_PER_ROUND = 8,
    REST_FACTOR = 9, /* times as long as the looks took */
    MAX_UNSETTLED_LOOKS = 256
};

void wisp_sleepers_want(struct wisp_recorder *recorder, struct wisp_thread *thread)
{
    struct wisp_thread_wait *wait = thread->wait;
    wait->wanted_until = recorder->settings.wall.has_stacks_of_waits ? 0 : recorder->time + STAYS_WANTED;
    if (!wait->is_wanted)
        wait->is_wanted = WISP_PUSH(&recorder->waits.wanted, thread->tid);
}

static bool has_its_stack(const struct wisp_thread_wait *wait)
{
    return wait->state == WISP_STATE_BLOCKED && wait->stack.frames.count > 0 && !wait->awaits_look;
}

static void report_hidden_sleeper(struct wisp_recorder *recorder, const struct wisp_thread *thread, int cause)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_BROKEN_STACKS, "cannot read /proc/%" PRIu32 "/syscall: %s", thread->tid,
                      strerror(cause));
    wisp_finding_set_consequence(&finding, "waits have their lengths, but may have no stacks");
    wisp_finding_set_fix(&finding, cause == ENOENT ? "use a kernel that has this file, as ARM's have since Linux 3.7"
                                                   : "run wisprof as root, or have it start the program");
    wisp_finding_set_subject(&finding, WISP_SLEEPERS_SUBJECT);
    wisp_recorder_finding(recorder, &finding);
    recorder->tally.has_hidden_sleepers = true;
}

/* False if there is no point in looking again. */
static bool look_at(struct wisp_recorder *recorder, struct wisp_thread *thread)
{
    struct wisp_look look = {.tid = thread->tid, .from = wisp_now() - recorder->settings.start_time};
    struct wisp_sleep sleep;
    struct wisp_task_status status;
    bool is_shown = wisp_read_sleep(thread->process->pid, thread->tid, &sleep);
    int cause = errno;
    bool may_be_dead = !is_shown || (sleep.is_asleep && !sleep.pc);
    if (may_be_dead &&
        (!wisp_read_task_status(thread->process->pid, thread->tid, &status) || strchr("ZX", status.state)))
        return false;
    if (!is_shown && !recorder->tally.has_hidden_sleepers)
        report_hidden_sleeper(recorder, thread, cause);
    if (is_shown ? !sleep.is_asleep : !strchr("SDT", status.state))
        return is_shown;
    look.to = is_shown ? wisp_recorder_unwind_sleeper(recorder, thread, &sleep, &look.stack) : wisp_now();
    look.to -= recorder->settings.start_time;
    if (!WISP_PUSH(&recorder->waits.looks, look))
        wisp_free_held_stack(&look.stack, &recorder->images);
    /* One look is all that a kernel thread or a hidden stack has to give. Other code may be news still. */
    return look.stack.frames.count > 0 || (!may_be_dead && recorder->time < thread->wait->wanted_until);
}

/* False if it is to go off the list. */
static bool attend(struct wisp_recorder *recorder, struct wisp_thread *thread, unsigned *looks)
{
    const struct wisp_thread_wait *wait = thread->wait;
    bool lacks_stack = !wait->is_known || (wait->state == WISP_STATE_BLOCKED && !has_its_stack(wait));
    if (thread->exited_at || (!lacks_stack && recorder->time > wait->wanted_until))
        return false;
    if (wait->is_known && has_its_stack(wait))
        return true;
    ++*looks;
    return look_at(recorder, thread);
}

void wisp_sleepers_look(struct wisp_recorder *recorder)
{
    struct wisp_waits *waits = &recorder->waits;
    unsigned looks = 0;
    uint64_t began = waits->wanted.count > 0 ? wisp_now() : 0;
    recorder->feedback.is_looking = began && !recorder->settings.wall.has_stacks_of_waits;
    if (!began || began < waits->next_looks)
        return;
    for (size_t left = waits->wanted.count;
         left > 0 && looks < LOOKS_PER_ROUND && waits->looks.count < MAX_UNSETTLED_LOOKS; left--) {
        uint32_t *tid = &waits->wanted.items[waits->next_wanted++ % waits->wanted.count];
        struct wisp_thread *thread = wisp_processes_find(&recorder->processes, *tid);
        if (thread && thread->wait && attend(recorder, thread, &looks))
            continue;
        if (thread && thread->wait)
            thread->wait->is_wanted = false;
        *tid = waits->wanted.items[--waits->wanted.count];
    }
    uint64_t cost = wisp_now() - began;
    waits->next_looks = began + cost + REST_FACTOR * WISP_MIN(cost, DEAREST_ROUND);
}

/* The kernel's frames are the innermost, and have no image. */
static void replace_user_frames(struct wisp_recorder *recorder, struct wisp_held_stack *stack,
                                const struct wisp_held_stack *seen)
{
    struct wisp_frames frames = {.items = recorder->frames};
    WISP_FOR_EACH (frame, &stack->frames)
        if (!frame->image && frames.count + seen->frames.count < WISP_MAX_STACK_DEPTH)
            frames.items[frames.count++] = *frame;
    WISP_FOR_EACH (frame, &seen->frames)
        frames.items[frames.count++] = *frame;
    wisp_hold_stack(stack, &recorder->images, &frames, seen->ending);
}

static void settle_look(struct wisp_recorder *recorder, struct wisp_look *look)
{
    const struct wisp_thread *thread = wisp_processes_find(&recorder->processes, look->tid);
    struct wisp_thread_wait *wait = thread ? thread->wait : NULL;
    if (wait && !wait->is_known && wait->since <= look->from) {
        /* It has not run since nothing was known of it. */
        wait->is_known = true;
        wait->state = WISP_STATE_BLOCKED;
        wait->off_cpu_since = wait->since;
        wisp_forget_stack(&wait->stack, &recorder->images);
    }
    if (wait && wait->state == WISP_STATE_BLOCKED && wait->since <= look->from && !has_its_stack(wait)) {
        if (wait->stack.frames.count == 0 || look->stack.ending == WISP_ENDING_WHOLE)
            replace_user_frames(recorder, &wait->stack, &look->stack);
        wait->awaits_look = false;
    }
    wisp_free_held_stack(&look->stack, &recorder->images);
}

void wisp_sleepers_settle(struct wisp_recorder *recorder)
{
    struct wisp_waits *waits = &recorder->waits;
    while (waits->looks.count > 0 && waits->looks.items[0].to <= recorder->time) {
        settle_look(recorder, waits->looks.items);
        memmove(waits->looks.items, waits->looks.items + 1, --waits->looks.count * sizeof(*waits->looks.items));
    }
}

void wisp_sleepers_free(struct wisp_recorder *recorder)
{
    WISP_FOR_EACH (look, &recorder->waits.looks)
        wisp_free_held_stack(&look->stack, &recorder->images);
    WISP_FREE_VECTOR(&recorder->waits.looks);
    WISP_FREE_VECTOR(&recorder->waits.wanted);
}
