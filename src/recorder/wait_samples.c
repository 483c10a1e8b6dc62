/*
 * A wait of a period or more is stored exactly, and counts as so many samples. Briefer ones can come by the hundred
 * thousand, so those are sampled: one for each period of their time together.
 */
#include "recorder/state.h"

static uint64_t whole_microseconds(uint64_t time)
{
    return time / WISP_NS_PER_US * WISP_NS_PER_US;
}

/* The gaps vary at random around the period, so as not to keep step with the program. */
static bool is_sampled(struct wisp_waits *waits, enum wisp_state state, uint64_t length, uint64_t period)
{
    waits->until_sample[state] -= (int64_t)length;
    if (waits->until_sample[state] > -(int64_t)period / 2)
        return false;
    waits->until_sample[state] += (int64_t)(period / 2 + wisp_hash_pair(++waits->draws, 0) % period);
    return true;
}

static uint64_t count_samples(struct wisp_waits *waits, enum wisp_state state, uint64_t length, uint64_t period)
{
    int64_t due = (int64_t)length + waits->remainder[state];
    int64_t count = WISP_MAX((due + (int64_t)period / 2) / (int64_t)period, 1);
    waits->remainder[state] = due - count * (int64_t)period;
    return (uint64_t)count;
}

static void store(struct wisp_recorder *recorder, const struct wisp_thread *thread, struct wisp_sample_message *sample,
                  struct wisp_wait_message *wait, const struct wisp_held_stack *stack)
{
    struct wisp_frames frames = wisp_held_frames(stack);
    struct wisp_frames waker_frames = {0};
    if (wait->waited && !(wait->goes_on && wait->state == WISP_STATE_BLOCKED)) {
        wait->waker = thread->wait->waker;
        wait->waker_ending = (uint8_t)thread->wait->waker_stack.ending;
        waker_frames = wisp_held_frames(&thread->wait->waker_stack);
    }
    sample->source = WISP_WALL_SOURCE;
    sample->cpu = thread->wait->cpu;
    sample->ending = (uint8_t)(frames.count ? stack->ending : WISP_ENDING_NO_STACK);
    wisp_outbox_follow_segments(&recorder->outbox);
    wisp_outbox_wait(&recorder->outbox, wait, &waker_frames);
    wisp_outbox_sample(&recorder->outbox, sample, thread, &frames, NULL);

    struct wisp_tally *tally = &recorder->tally;
    tally->wait_samples += wait->count;
    tally->whole_wait_samples += sample->ending == WISP_ENDING_WHOLE ? wait->count : 0;
    tally->time_in[wait->state] += sample->weight;
    if (wait->state == WISP_STATE_BLOCKED && sample->ending > WISP_ENDING_FLAT)
        tally->blocked_without_stack += sample->weight;
}

/* A look comes upon a brief sleep with a chance in proportion to its length. So one that was seen stands for the next.
 */
static const struct wisp_held_stack *stack_of_brief_wait(struct wisp_recorder *recorder, struct wisp_thread_wait *wait)
{
    if (wait->state != WISP_STATE_BLOCKED || wait->has_stack_to_leave_with)
        return &wait->stack;
    struct wisp_frames frames = wisp_held_frames(&wait->stack);
    if (frames.count > 0)
        wisp_hold_stack(&wait->last_brief, &recorder->images, &frames, wait->stack.ending);
    return &wait->last_brief;
}

static void store_span(struct wisp_recorder *recorder, struct wisp_thread *thread, uint64_t from, uint64_t to,
                       bool goes_on)
{
    struct wisp_thread_wait *own = thread->wait;
    uint64_t period = recorder->settings.wall.period;
    struct wisp_sample_message sample = {.time = whole_microseconds(to), .weight = period};
    struct wisp_wait_message wait = {.state = (uint8_t)own->state, .count = 1, .goes_on = goes_on};
    if (to - own->since < period) {
        const struct wisp_held_stack *stack = stack_of_brief_wait(recorder, own);
        if (is_sampled(&recorder->waits, own->state, to - from, period))
            store(recorder, thread, &sample, &wait, stack);
        return;
    }
    sample.weight = sample.time - whole_microseconds(from);
    wait.waited = sample.time - whole_microseconds(own->since);
    wait.count = count_samples(&recorder->waits, own->state, sample.weight, period);
    store(recorder, thread, &sample, &wait, &own->stack);
}

void wisp_store_wait(struct wisp_recorder *recorder, struct wisp_thread *thread, uint64_t to, bool goes_on)
{
    uint64_t from = thread->wait->stored_until;
    to = thread->wait->stored_until = WISP_MAX(to, from);
    if (from < recorder->paused_from && to > recorder->paused_from)
        store_span(recorder, thread, from, recorder->paused_from, true);
    if (to > recorder->paused_from)
        from = WISP_MAX(from, recorder->paused_until);
    if (from < to || (from == to && !goes_on))
        store_span(recorder, thread, from, to, goes_on);
}

bool wisp_round_to_periods(struct wisp_recorder *recorder, struct wisp_thread *thread, uint64_t *weight)
{
    struct wisp_thread_wait *own = wisp_wait_of(recorder, thread);
    int64_t *unrounded = own ? &own->unrounded : &recorder->waits.remainder[WISP_STATE_RUNNING];
    int64_t period = (int64_t)recorder->settings.wall.period;
    int64_t due = (int64_t)*weight + *unrounded;
    int64_t count = (due + period / 2) / period;
    *unrounded = due - count * period;
    *weight = (uint64_t)(count * period);
    if (count > 1)
        wisp_outbox_wait(&recorder->outbox, &(struct wisp_wait_message){.count = (uint64_t)count},
                         &(struct wisp_frames){0});
    return count > 0;
}

void wisp_count_running(struct wisp_recorder *recorder, struct wisp_thread *thread, uint64_t to, uint64_t sampled)
{
    struct wisp_thread_wait *own = thread->wait;
    uint64_t period = recorder->settings.wall.period;
    if (own->state != WISP_STATE_RUNNING || !recorder->settings.wall.hides_kernel || to < own->stored_until)
        return;
    bool was_paused = to > recorder->paused_from && own->stored_until < recorder->paused_until;
    own->unsampled = was_paused ? 0 : own->unsampled + (to - own->stored_until);
    own->unsampled -= WISP_MIN(sampled, own->unsampled);
    own->stored_until = to;

    /* The next sample may yet stand for this much. */
    uint64_t pending = WISP_MAX(recorder->waits.sampled_period, period) + period / 2;
    if (own->unsampled < pending + period / 2)
        return;
    struct wisp_wait_message wait = {.count = (own->unsampled - pending + period / 2) / period};
    struct wisp_sample_message sample = {.time = whole_microseconds(to), .weight = wait.count * period};
    struct wisp_frame frame = {.image = recorder->hidden_kernel_image, .into_function = WISP_UNKNOWN_DISTANCE};
    own->unsampled -= sample.weight;
    store(recorder, thread, &sample, &wait, &(struct wisp_held_stack){{&frame, 1, 1}, WISP_ENDING_NO_STACK});
}
