/*
 * A bounded queue of byte buffers from one thread to another.
 *
 * The bound is on the bytes waiting. Buffers are swapped in and out rather than copied, and a few are kept for reuse,
 * so the memory in use follows the backlog.
 */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "base/vector.h"

enum {
    WISP_QUEUE_SPARES = 2,
    WISP_QUEUE_STOCK = 4 /* enough for the producer, the queue, and a consumer that holds two */
};

struct wisp_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    WISP_VECTOR(struct wisp_buffer) waiting;
    size_t first_waiting;
    size_t bytes, max_bytes;
    struct wisp_buffer spares[WISP_QUEUE_STOCK];
    size_t spare_count;
    bool closed;
};

enum wisp_queue_result {
    WISP_QUEUE_ITEM,
    WISP_QUEUE_TIMEOUT,
    WISP_QUEUE_CLOSED, /* and empty */
};

void wisp_queue_init(struct wisp_queue *queue, size_t max_bytes);
/* Before it is used, gives it spare buffers whose pages are there, as far as memory allows. */
void wisp_queue_stock(struct wisp_queue *queue, size_t capacity);
void wisp_queue_destroy(struct wisp_queue *queue);

/* How many more bytes fit. */
size_t wisp_queue_room(struct wisp_queue *queue);
/* Waits until there is any room, or the queue is closed. */
void wisp_queue_wait_for_room(struct wisp_queue *queue);
/* Takes over *buffer, whatever the bound, and leaves an empty one in its place. False when out of memory. */
bool wisp_queue_push(struct wisp_queue *queue, struct wisp_buffer *buffer);
/*
 * Swaps the oldest buffer into *buffer, whose old contents go. Waits no longer than until `deadline`, a time of
 * wisp_now().
 */
enum wisp_queue_result wisp_queue_pop(struct wisp_queue *queue, struct wisp_buffer *buffer, uint64_t deadline);
/* Says that nothing more will be pushed. */
void wisp_queue_close(struct wisp_queue *queue);
