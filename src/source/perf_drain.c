#include "source/perf_drain.h"

#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#define MAX_QUEUED_BYTES (sizeof(void *) == 4 ? 1536 * WISP_KIB : 64 * WISP_MIB)

/* Old kernels' wake-ups cannot be relied on, and a slow event never fills a quarter of a ring. */
enum {
    POLL_MS = 10,
    HURRIED_POLL_MS = 2,
    NICENESS = -10
};

void wisp_drain_init(struct wisp_drain *drain, struct wisp_rings *rings, const struct wisp_perf_layout *layout)
{
    *drain = (struct wisp_drain){.rings = rings, .layout = layout, .stop_fd = -1};
    wisp_queue_init(&drain->rounds, MAX_QUEUED_BYTES);
}

/* Returns whether there was anything. */
static bool queue_round(struct wisp_drain *drain, struct wisp_buffer *round, bool even_if_empty)
{
    WISP_FOR_EACH (ring, drain->rings)
        wisp_ring_read(ring, drain->layout, round);
    bool any = round->size > 0;
    if ((any || even_if_empty || round->failed) && !wisp_queue_push(&drain->rounds, round)) {
        drain->out_of_memory = true;
        wisp_buffer_free(round);
    }
    return any;
}

static void note_delay(struct wisp_drain *drain, uint64_t *last_round)
{
    uint64_t now = wisp_now();
    unsigned delay_ms = (unsigned)((now - *last_round) / WISP_NS_PER_MS);
    if (delay_ms > drain->longest_delay_ms)
        drain->longest_delay_ms = delay_ms;
    *last_round = now;
}

static void drain_until_stopped(struct wisp_drain *drain, struct pollfd *watched)
{
    struct wisp_buffer round = {0};
    uint64_t last_round = wisp_now();
    bool holds_records = false; /* the reader keeps a round back until the next one comes, even an empty one */
    for (bool has_room = true; !watched[0].revents;) {
        poll(watched, has_room ? 1 + drain->rings->count : 1, drain->hurry ? HURRIED_POLL_MS : POLL_MS);
        note_delay(drain, &last_round);
        /* Without room the records stay in the rings, where the kernel counts what it has to drop. */
        has_room = wisp_queue_room(&drain->rounds) > 0;
        if (has_room)
            holds_records = queue_round(drain, &round, holds_records);
        else
            drain->was_held_up = true;
    }
    wisp_buffer_free(&round);
}

static void *run(void *argument)
{
    struct wisp_drain *drain = argument;
    /* On Linux this concerns the calling thread alone. It is refused to ordinary users, which is fine. */
    setpriority(PRIO_PROCESS, 0, WISP_MIN(getpriority(PRIO_PROCESS, 0), NICENESS));

    WISP_SCOPED_MEMORY struct pollfd *watched = calloc(1 + drain->rings->count, sizeof(*watched));
    if (!watched) {
        drain->out_of_memory = true;
        return NULL;
    }
    watched[0] = (struct pollfd){.fd = drain->stop_fd, .events = POLLIN};
    for (size_t i = 0; i < drain->rings->count; i++)
        watched[1 + i] = (struct pollfd){.fd = drain->rings->items[i].fd, .events = POLLIN};
    drain_until_stopped(drain, watched);
    return NULL;
}

bool wisp_drain_start(struct wisp_drain *drain)
{
    drain->stop_fd = eventfd(0, EFD_CLOEXEC);
    drain->running = drain->stop_fd >= 0 && wisp_start_thread(&drain->thread, run, drain);
    return drain->running;
}

static void reveal_losses(struct wisp_drain *drain)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        return;
    WISP_FOR_EACH (ring, drain->rings) {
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
        queue_round(drain, &round, false);
        reveal_losses(drain);
        queue_round(drain, &round, false);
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
