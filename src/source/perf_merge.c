#include "source/perf_merge.h"

static int compare_records(const void *left, const void *right)
{
    const struct wisp_held_record *a = left;
    const struct wisp_held_record *b = right;
    return a->time != b->time ? WISP_COMPARE(a->time, b->time) : WISP_COMPARE(a->offset, b->offset);
}

static bool index_round(struct wisp_perf_round *round, const struct wisp_perf_layout *layout, uint64_t time)
{
    bool sorted = true;
    size_t first_untimed = 0;
    round->records.count = round->released = 0;
    for (size_t offset = 0; round->bytes.size - offset >= WISP_PERF_HEADER_SIZE;) {
        const uint8_t *start = round->bytes.data + offset;
        uint16_t size =
            (uint16_t)wisp_load(start + offsetof(struct perf_event_header, size), sizeof(size), layout->big_endian);
        if (size < WISP_PERF_HEADER_SIZE || size > round->bytes.size - offset)
            break;
        /*
         * Old kernels give only samples a time. Other records take that of the sample before them, or of the one after
         * if that is earlier, as it can be where the next CPU's ring starts.
         */
        uint64_t own_time = wisp_perf_record_time(layout, (struct wisp_bytes){start, size});
        sorted = sorted && (own_time == 0 || own_time >= time);
        for (; own_time && first_untimed < round->records.count; first_untimed++)
            round->records.items[first_untimed].time = WISP_MIN(time, own_time);
        first_untimed += own_time != 0;
        time = own_time ? own_time : time;
        if (!WISP_PUSH(&round->records, (struct wisp_held_record){time, (uint32_t)offset, size}))
            return false;
        offset += size;
    }
    if (!sorted)
        WISP_SORT(&round->records, compare_records);
    return true;
}

static const struct wisp_held_record *next_record(const struct wisp_perf_round *round)
{
    return round->released < round->records.count ? &round->records.items[round->released] : NULL;
}

bool wisp_perf_merge_round(struct wisp_perf_merge *merge, const struct wisp_perf_layout *layout,
                           struct wisp_buffer *round, void (*deliver)(void *context, struct wisp_bytes record),
                           void *context)
{
    struct wisp_perf_round spent = merge->earlier;
    merge->earlier = merge->later;
    merge->later = spent;
    merge->later.bytes = *round;
    *round = spent.bytes;
    if (!index_round(&merge->later, layout, merge->latest_time))
        return false;

    for (const struct wisp_held_record *old = next_record(&merge->earlier); old; old = next_record(&merge->earlier)) {
        const struct wisp_held_record *new = next_record(&merge->later);
        struct wisp_perf_round *from = new &&new->time < old->time ? &merge->later : &merge->earlier;
        const struct wisp_held_record *record = &from->records.items[from->released++];
        merge->latest_time = record->time;
        deliver(context, (struct wisp_bytes){from->bytes.data + record->offset, record->size});
    }
    return true;
}

void wisp_perf_merge_free(struct wisp_perf_merge *merge)
{
    wisp_buffer_free(&merge->earlier.bytes);
    wisp_buffer_free(&merge->later.bytes);
    WISP_FREE_VECTOR(&merge->earlier.records);
    WISP_FREE_VECTOR(&merge->later.records);
}
