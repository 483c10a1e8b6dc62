#include "source/perf_drain.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "source/stack_gap.h"

#define MAX_QUEUED_BYTES (sizeof(void *) == 4 ? 3 * WISP_MIB : 64 * WISP_MIB)
/* Stacks come at each switch then, however long the recorder takes over new code. */
#define LEAST_QUEUE_FOR_SWITCHES (8 * WISP_MIB)

/* Where one process had a gap, the next may too: without an access flag in hardware, each forked child has. */
#define ALERT_AFTER_GAP (100 * WISP_NS_PER_MS)
/* A new program's gap cuts its stacks until the next poll, which matters where one short program follows another. */
#define WATCHFUL_AFTER_EXEC (500 * WISP_NS_PER_MS)

#define TICK_INTERVAL (50 * WISP_NS_PER_MS)

#define FULL_ROUND_SIZE (192 * WISP_KIB)

/* Old kernels' wake-ups cannot be relied on, and a slow event never fills a quarter of a ring. */
enum {
    UNHURRIED_POLL_MS = 50,
    POLL_MS = 10,
    WATCHFUL_POLL_MS = 5,
    HURRIED_POLL_MS = 2,
    ALERT_POLL_MS = 1,
    NICENESS = -10
};

void wisp_drain_init(struct wisp_drain *drain, struct wisp_rings *rings, struct wisp_rings *switch_rings,
                     const struct wisp_perf_layout *layout)
{
    drain->switch_rings = switch_rings;
    drain->rings = rings;
    drain->layout = layout;
    drain->stop_fd = -1;
    wisp_queue_init(&drain->rounds, MAX_QUEUED_BYTES);
}

/*
 * The recorder fills gaps too, but a new program's come just while it is stalled on that program's code. Only a main
 * thread is tried here, since nothing that could block a read lies above the top of its stack.
 */
static void fill_gap_early(struct wisp_drain *drain, struct wisp_bytes sample)
{
    const struct wisp_perf_record *record = &drain->record;
    if (sample.size == 0 || !wisp_perf_record_decode(drain->layout, sample, &drain->record) ||
        record->event.tid != record->event.pid)
        return;
    uint64_t gap = wisp_stack_gap(&record->sample.memory);
    struct wisp_tried_gap *tried = &drain->tried_gaps[record->event.pid % WISP_TRIED_GAPS];
    if (!gap || (tried->pid == record->event.pid && tried->gap == gap))
        return;
    *tried = (struct wisp_tried_gap){gap, record->event.pid};
    if (wisp_fill_stack_gap(record->event.pid, &record->sample.memory, gap))
        drain->alert_until = wisp_now() + ALERT_AFTER_GAP;
}

/* It comes before the reading, so that all records older than it are in the same round. */
static void add_tick(struct wisp_drain *drain, struct wisp_buffer *round)
{
    struct {
        struct perf_event_header header;
        uint64_t task, time, id, cpu;
    } tick = {{.type = WISP_PERF_RECORD_TICK, .size = sizeof(tick)}, .time = wisp_now()};
    if (drain->switch_rings->count == 0 || tick.time < drain->next_tick)
        return;
    drain->next_tick = tick.time + TICK_INTERVAL;
    wisp_put_bytes(round, &tick, sizeof(tick));
}

static void read_rings(struct wisp_drain *drain, struct wisp_buffer *round)
{
    add_tick(drain, round);
    WISP_FOR_EACH (ring, drain->rings) {
        fill_gap_early(drain, wisp_ring_read(ring, drain->layout, round));
        if (!ring->brought_exec)
            continue;
        drain->watchful_until = wisp_now() + WATCHFUL_AFTER_EXEC;
        if (drain->on_exec)
            drain->on_exec(drain->context);
    }
    WISP_FOR_EACH (ring, drain->switch_rings)
        wisp_ring_read(ring, drain->layout, round);
}

static void queue_round(struct wisp_drain *drain, struct wisp_buffer *round)
{
    if (!wisp_queue_push(&drain->rounds, round)) {
        drain->out_of_memory = true;
        wisp_buffer_free(round);
    }
}

static void note_delay(struct wisp_drain *drain, uint64_t delay)
{
    unsigned delay_ms = (unsigned)(delay / WISP_NS_PER_MS);
    if (delay_ms > drain->longest_delay_ms)
        drain->longest_delay_ms = delay_ms;
}

static void watch_backlog(struct wisp_drain *drain)
{
    bool had_backlog = drain->has_backlog;
    drain->has_backlog = wisp_drain_backlog_percent(drain) >= WISP_OVERLOADED_BACKLOG_PERCENT;
    if (drain->has_backlog && !had_backlog && drain->on_backlog)
        drain->on_backlog(drain->context);
}

static int poll_ms(const struct wisp_drain *drain, uint64_t now)
{
    if (drain->serves_looks || now < drain->alert_until)
        return ALERT_POLL_MS;
    if (drain->hurry)
        return HURRIED_POLL_MS;
    if (drain->is_unhurried)
        return now < drain->watchful_until ? POLL_MS : UNHURRIED_POLL_MS;
    return now < drain->watchful_until ? WATCHFUL_POLL_MS : POLL_MS;
}

static size_t count_watched(const struct wisp_drain *drain)
{
    return 1 + drain->rings->count + drain->switch_rings->count;
}

static void drain_until_stopped(struct wisp_drain *drain, struct pollfd *watched)
{
    struct wisp_buffer round = {0};
    uint64_t now = wisp_now();
    uint64_t queued_at = now;
    bool reader_holds_records = false; /* it keeps a round back until the next one comes, even an empty one */
    for (bool has_room = true; !watched[0].revents;) {
        uint64_t before = now;
        poll(watched, has_room ? count_watched(drain) : 1, poll_ms(drain, now));
        now = wisp_now();
        note_delay(drain, now - before);
        /* Without room the records stay in the rings, where the kernel counts what it has to drop. */
        has_room = wisp_queue_room(&drain->rounds) > 0;
        if (!has_room) {
            drain->was_held_up = true;
            continue;
        }
        read_rings(drain, &round);
        /* Waking the reader costs more than unwinding a few samples. */
        bool is_due = drain->hurry || round.size >= FULL_ROUND_SIZE || now - queued_at >= POLL_MS * WISP_NS_PER_MS;
        if (is_due && (round.size > 0 || round.failed || reader_holds_records || drain->insists)) {
            reader_holds_records = round.size > 0;
            queue_round(drain, &round);
            queued_at = now;
            watch_backlog(drain);
        }
    }
    queue_round(drain, &round);
    wisp_buffer_free(&round);
}

static void *run(void *argument)
{
    struct wisp_drain *drain = argument;
    wisp_ask_to_run_promptly(NICENESS);

    WISP_SCOPED_MEMORY struct pollfd *watched = calloc(count_watched(drain), sizeof(*watched));
    if (!watched) {
        drain->out_of_memory = true;
        return NULL;
    }
    struct pollfd *next = watched;
    *next++ = (struct pollfd){.fd = drain->stop_fd, .events = POLLIN};
    WISP_FOR_EACH (ring, drain->rings)
        *next++ = (struct pollfd){.fd = ring->fd, .events = POLLIN};
    WISP_FOR_EACH (ring, drain->switch_rings)
        *next++ = (struct pollfd){.fd = ring->fd, .events = POLLIN};
    drain_until_stopped(drain, watched);
    return NULL;
}

bool wisp_drain_start(struct wisp_drain *drain)
{
    if (drain->switch_rings->count > 0)
        drain->rounds.max_bytes = WISP_MAX(drain->rounds.max_bytes, LEAST_QUEUE_FOR_SWITCHES);
    drain->stop_fd = eventfd(0, EFD_CLOEXEC);
    drain->running = drain->stop_fd >= 0 && wisp_start_thread(&drain->thread, run, drain);
    return drain->running;
}

unsigned wisp_drain_backlog_percent(struct wisp_drain *drain)
{
    return (unsigned)((drain->rounds.max_bytes - wisp_queue_room(&drain->rounds)) / (drain->rounds.max_bytes / 100));
}

bool wisp_drain_is_caught_up(struct wisp_drain *drain)
{
    return wisp_queue_room(&drain->rounds) == drain->rounds.max_bytes;
}

static void reveal_losses(struct wisp_rings *rings)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        return;
    WISP_FOR_EACH (ring, rings) {
        if (ring->may_hide_loss) {
            wisp_ring_reveal_loss(ring);
            sched_setaffinity(0, sizeof(allowed), &allowed);
        }
    }
}

void wisp_drain_stop(struct wisp_drain *drain)
{
    if (drain->running) {
        eventfd_write(drain->stop_fd, 1);
        pthread_join(drain->thread, NULL);
        drain->running = false;

        struct wisp_buffer round = {0};
        read_rings(drain, &round);
        reveal_losses(drain->rings);
        reveal_losses(drain->switch_rings);
        drain->next_tick = 0;
        read_rings(drain, &round);
        queue_round(drain, &round);
        wisp_buffer_free(&round);
    }
    wisp_queue_close(&drain->rounds);
}

void wisp_drain_destroy(struct wisp_drain *drain)
{
    wisp_drain_stop(drain);
    wisp_drop_fd(&drain->stop_fd);
    wisp_queue_destroy(&drain->rounds);
}
