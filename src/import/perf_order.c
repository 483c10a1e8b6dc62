#include "import/perf_order.h"

#include "base/system.h"

/* Beyond this, only the place of a record in a file is kept. */
#define COPY_BUDGET (4 * WISP_MIB)
/* At either limit the oldest record is delivered. */
#define MAX_COPIED_BYTES (24 * WISP_MIB)
#define MAX_WAITING (128 * WISP_KIB)

static bool comes_before(const struct wisp_waiting_record *a, const struct wisp_waiting_record *b)
{
    return a->time != b->time ? a->time < b->time : a->serial < b->serial;
}

/* The records are a binary heap, with the oldest first. There must be room for one more. */
static void push(struct wisp_perf_order *order, struct wisp_waiting_record record)
{
    struct wisp_waiting_record *items = order->waiting.items;
    size_t place = order->waiting.count++;
    for (; place > 0 && comes_before(&record, &items[(place - 1) / 2]); place = (place - 1) / 2)
        items[place] = items[(place - 1) / 2];
    items[place] = record;
}

static struct wisp_waiting_record pop(struct wisp_perf_order *order)
{
    struct wisp_waiting_record *items = order->waiting.items;
    struct wisp_waiting_record oldest = items[0];
    size_t count = --order->waiting.count;
    size_t place = 0;
    for (size_t child = 1; child < count; place = child, child = 2 * child + 1) {
        child += child + 1 < count && comes_before(&items[child + 1], &items[child]);
        if (!comes_before(&items[child], &items[count]))
            break;
        items[place] = items[child];
    }
    items[place] = items[count];
    return oldest;
}

static const uint8_t *read_again(struct wisp_perf_order *order, const struct wisp_waiting_record *record)
{
    order->scratch.size = 0;
    uint8_t *bytes = wisp_buffer_extend(&order->scratch, record->size);
    if (bytes && wisp_read_at(record->fd, record->offset, bytes, record->size))
        return bytes;
    order->failure = bytes ? EIO : ENOMEM;
    return NULL;
}

static void deliver_oldest(struct wisp_perf_order *order)
{
    struct wisp_waiting_record record = pop(order);
    const uint8_t *bytes = record.copy ? record.copy : read_again(order, &record);
    if (bytes)
        order->deliver(order->context, (struct wisp_bytes){bytes, record.size}, record.time, record.offset);
    order->copied_bytes -= record.copy ? record.size : 0;
    free(record.copy);
}

void wisp_perf_order_add(struct wisp_perf_order *order, const struct wisp_perf_entry *entry, uint64_t time)
{
    while (order->waiting.count >= MAX_WAITING || order->copied_bytes >= MAX_COPIED_BYTES)
        deliver_oldest(order);
    size_t size = entry->bytes.size;
    bool needs_copy = entry->fd < 0 || order->copied_bytes < COPY_BUDGET;
    uint8_t *copy = needs_copy ? malloc(size) : NULL;
    if ((needs_copy && !copy) || !WISP_RESERVE(&order->waiting, order->waiting.count + 1)) {
        free(copy);
        order->failure = ENOMEM;
        return;
    }
    if (copy) {
        memcpy(copy, entry->bytes.data, size);
        order->copied_bytes += size;
    }
    push(order, (struct wisp_waiting_record){time, order->serial++, entry->offset, copy, (uint32_t)size, entry->fd});
    order->latest_time = WISP_MAX(order->latest_time, time);
}

void wisp_perf_order_release(struct wisp_perf_order *order, uint64_t time)
{
    while (order->waiting.count > 0 && order->waiting.items[0].time <= time)
        deliver_oldest(order);
}

void wisp_perf_order_end_round(struct wisp_perf_order *order)
{
    if (order->latest_of_last_round)
        wisp_perf_order_release(order, order->latest_of_last_round);
    order->latest_of_last_round = order->latest_time;
}

void wisp_perf_order_free(struct wisp_perf_order *order)
{
    WISP_FOR_EACH (record, &order->waiting)
        free(record->copy);
    WISP_FREE_VECTOR(&order->waiting);
    wisp_buffer_free(&order->scratch);
}
