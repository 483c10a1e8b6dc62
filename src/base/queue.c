#include "base/queue.h"

#include "base/system.h"

void wisp_queue_init(struct wisp_queue *queue, size_t max_bytes)
{
    *queue = (struct wisp_queue){.max_bytes = max_bytes};

    /* A real-time producer must not wait behind a consumer that is starved while it holds the lock. */
    pthread_mutexattr_t lock_attributes;
    pthread_mutexattr_init(&lock_attributes);
    pthread_mutexattr_setprotocol(&lock_attributes, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(&queue->lock, &lock_attributes) != 0)
        pthread_mutex_init(&queue->lock, NULL);
    pthread_mutexattr_destroy(&lock_attributes);

    pthread_condattr_t condition_attributes;
    pthread_condattr_init(&condition_attributes);
    pthread_condattr_setclock(&condition_attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->changed, &condition_attributes);
    pthread_condattr_destroy(&condition_attributes);
}

void wisp_queue_stock(struct wisp_queue *queue, size_t capacity)
{
    for (uint8_t *data = NULL; queue->spare_count < WISP_QUEUE_STOCK && (data = malloc(capacity));) {
        memset(data, 1, capacity); /* zeros would become a calloc, which touches nothing */
        queue->spares[queue->spare_count++] = (struct wisp_buffer){.data = data, .capacity = capacity};
    }
}

void wisp_queue_destroy(struct wisp_queue *queue)
{
    for (size_t i = queue->first_waiting; i < queue->waiting.count; i++)
        wisp_buffer_free(&queue->waiting.items[i]);
    for (size_t i = 0; i < queue->spare_count; i++)
        wisp_buffer_free(&queue->spares[i]);
    WISP_FREE_VECTOR(&queue->waiting);
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
}

size_t wisp_queue_room(struct wisp_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    size_t room = queue->bytes < queue->max_bytes ? queue->max_bytes - queue->bytes : 0;
    pthread_mutex_unlock(&queue->lock);
    return room;
}

void wisp_queue_wait_for_room(struct wisp_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->bytes >= queue->max_bytes && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

bool wisp_queue_push(struct wisp_queue *queue, struct wisp_buffer *buffer)
{
    pthread_mutex_lock(&queue->lock);
    bool pushed = !buffer->failed && WISP_PUSH(&queue->waiting, *buffer);
    if (pushed) {
        queue->bytes += buffer->size;
        *buffer = queue->spare_count ? queue->spares[--queue->spare_count] : (struct wisp_buffer){0};
    }
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
    return pushed;
}

static void recycle(struct wisp_queue *queue, struct wisp_buffer *buffer)
{
    if (buffer->data && queue->spare_count < WISP_QUEUE_SPARES)
        queue->spares[queue->spare_count++] = (struct wisp_buffer){.data = buffer->data, .capacity = buffer->capacity};
    else
        free(buffer->data);
}

static struct wisp_buffer take_oldest(struct wisp_queue *queue)
{
    struct wisp_buffer oldest = queue->waiting.items[queue->first_waiting++];
    size_t left = queue->waiting.count - queue->first_waiting;
    if (left <= queue->first_waiting) {
        memmove(queue->waiting.items, queue->waiting.items + queue->first_waiting, left * sizeof(oldest));
        queue->waiting.count = left;
        queue->first_waiting = 0;
    }
    if (queue->bytes >= queue->max_bytes)
        pthread_cond_broadcast(&queue->changed);
    queue->bytes -= oldest.size;
    return oldest;
}

enum wisp_queue_result wisp_queue_pop(struct wisp_queue *queue, struct wisp_buffer *buffer, uint64_t deadline)
{
    struct timespec until = wisp_ns_timespec(deadline);
    pthread_mutex_lock(&queue->lock);
    int waited = 0;
    while (queue->waiting.count == 0 && !queue->closed && waited == 0)
        waited = pthread_cond_timedwait(&queue->changed, &queue->lock, &until);

    enum wisp_queue_result result = queue->closed ? WISP_QUEUE_CLOSED : WISP_QUEUE_TIMEOUT;
    if (queue->waiting.count > 0) {
        recycle(queue, buffer);
        *buffer = take_oldest(queue);
        result = WISP_QUEUE_ITEM;
    }
    pthread_mutex_unlock(&queue->lock);
    return result;
}

void wisp_queue_close(struct wisp_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}
