/* Makes the recorder's kind of sample from the many that other tools ask the kernel for. */
#include "import/perf_replay.h"

#define WORD sizeof(uint64_t)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
    FIRST_JOINED_CHAIN_TYPE = 2,
    BRANCH_SIZE = 3 * WORD
};

static void keep_addresses(struct wisp_perf_replay *replay, uint64_t key, uint32_t tid, struct wisp_cursor *body)
{
    size_t place = replay->chains_kept++ % WISP_LOOSE_CHAIN_COUNT;
    struct wisp_loose_chain *chain = &replay->chains[place];
    if (wisp_map_get(&replay->chain_numbers, chain->key, chain->tid) == place + 1)
        wisp_map_remove(&replay->chain_numbers, chain->key, chain->tid);
    chain->key = key;
    chain->tid = tid;
    chain->addresses.count = 0;
    bool had_memory = wisp_map_put(&replay->chain_numbers, key, tid, (uint32_t)place + 1);
    for (uint64_t left = wisp_take_u64(body); left > 0 && chain->addresses.count < WISP_MAX_STACK_DEPTH; left--) {
        uint64_t address = wisp_take_u64(body);
        if (body->overrun)
            break;
        had_memory = had_memory && (address >= (uint64_t)PERF_CONTEXT_MAX || WISP_PUSH(&chain->addresses, address));
    }
    replay->out_of_memory = replay->out_of_memory || !had_memory;
}

/* The kernel's deferred chains go by a cookie, and simpleperf's joined ones by thread and time. */
bool wisp_replay_keep_chain(struct wisp_perf_replay *replay, const struct wisp_perf_entry *entry)
{
    struct wisp_cursor body = wisp_perf_body(entry, replay->file->big_endian);
    if (entry->type == WISP_PERF_DEFERRED_CHAIN) {
        keep_addresses(replay, wisp_take_u64(&body), UINT32_MAX, &body);
        return !body.overrun;
    }
    wisp_skip(&body, sizeof(uint32_t));
    uint32_t tid = wisp_take_u32(&body);
    if (wisp_take_u64(&body) >= FIRST_JOINED_CHAIN_TYPE)
        keep_addresses(replay, wisp_take_u64(&body), tid, &body);
    return !body.overrun;
}

static struct wisp_addresses loose_chain(const struct wisp_perf_replay *replay, uint64_t key, uint32_t tid)
{
    uint32_t number = wisp_map_get(&replay->chain_numbers, key, tid);
    const struct wisp_loose_chain *chain = number ? &replay->chains[number - 1] : NULL;
    return chain ? (struct wisp_addresses){chain->addresses.items, chain->addresses.count} : (struct wisp_addresses){0};
}

/* The processor's own record of the open calls. It goes after the kernel's chain, in the same array. */
static void take_call_branches(struct wisp_perf_record *record, const struct wisp_perf_layout *layout)
{
    struct wisp_raw_sample *sample = &record->sample;
    struct wisp_cursor cursor = wisp_cursor_over(record->branches, layout->big_endian);
    wisp_skip(&cursor, layout->branch_header_size);
    size_t count = wisp_cursor_left(&cursor) / layout->branch_size;
    if (count == 0 || record->chain_length + count >= WISP_COUNT_OF(record->chain))
        return;
    uint64_t *chain = record->chain + record->chain_length;
    for (size_t i = 0; i < count; i++) {
        struct wisp_cursor branch = wisp_take_cursor(&cursor, BRANCH_SIZE);
        chain[i + 1] = wisp_take_u64(&branch);
        if (i == 0)
            chain[0] = wisp_take_u64(&branch);
    }
    if (sample->user_chain.count > 0)
        chain[0] = sample->user_chain.items[0];
    sample->user_chain = (struct wisp_addresses){chain, count + 1};
    sample->chain_is_unwound = true;
}

/* A precise event knows the sampled address better than the chain, which starts where the interrupt came. */
static void start_chain_at_ip(struct wisp_perf_record *record)
{
    const struct wisp_raw_sample *sample = &record->sample;
    struct wisp_addresses chain = sample->in_kernel ? sample->kernel_chain : sample->user_chain;
    if (chain.count > 0 && sample->ip)
        record->chain[chain.items - record->chain] = sample->ip;
}

static void choose_chain(struct wisp_perf_replay *replay, const struct wisp_perf_stored_event *event)
{
    struct wisp_perf_record *record = &replay->record;
    struct wisp_raw_sample *sample = &record->sample;
    if (event->has_call_branches)
        take_call_branches(record, &event->layout);
    start_chain_at_ip(record);
    size_t length = record->chain_length;
    if (length >= 2 && record->chain[length - 2] == CONTEXT_USER_DEFERRED)
        sample->user_chain = loose_chain(replay, record->chain[length - 1], UINT32_MAX);
    struct wisp_addresses joined = loose_chain(replay, record->event.time, record->event.tid);
    if (joined.count > sample->user_chain.count)
        sample->user_chain = joined;
    if (sample->user_chain.count == 0)
        return;
    /* simpleperf unwinds on the device, and leaves the chain in place of the registers and the copy. */
    bool was_unwound = (event->layout.sample_type & PERF_SAMPLE_STACK_USER) && sample->kernel_thread;
    sample->chain_is_unwound =
        sample->chain_is_unwound || was_unwound || joined.count > 0 || replay->file->is_simpleperf;
    sample->kernel_thread = false;
}

static bool can_unwind(const struct wisp_perf_stored_event *event, const struct wisp_raw_sample *sample)
{
    if (!sample->arch || !(event->layout.sample_type & PERF_SAMPLE_STACK_USER) || !sample->registers.pc ||
        !(sample->registers.known >> sample->arch->sp & 1))
        return false;
    if (event->arch_is_guessed && !sample->in_kernel && sample->registers.pc != sample->ip)
        return false;
    return sample->user_chain.count == 0 ||
           (sample->memory.copy.size > 0 && !(sample->chain_is_unwound && sample->user_chain.count > 1));
}

static void send(struct wisp_perf_replay *replay, uint32_t source, uint64_t weight)
{
    struct wisp_raw_sink sink = wisp_recorder_sink(replay->recorder);
    replay->record.sample.source = source;
    replay->record.sample.weight = weight;
    wisp_raw_send(&sink, &replay->record.event);
}

/* How far a counter has come since its last sample. */
static uint64_t advance(struct wisp_perf_replay *replay, uint64_t id, uint32_t tid, uint64_t value)
{
    uint32_t number = wisp_map_get(&replay->counter_of_id, id, tid);
    if (!number) {
        number = (uint32_t)replay->counters.count + 1;
        if (!WISP_PUSH(&replay->counters, 0) || !wisp_map_put(&replay->counter_of_id, id, tid, number)) {
            replay->out_of_memory = true;
            return 0;
        }
    }
    uint64_t last = replay->counters.items[number - 1];
    replay->counters.items[number - 1] = value;
    return value > last ? value - last : 0;
}

/* The leader's sample is one of each member that has counted since the last. */
static void send_to_group(struct wisp_perf_replay *replay, const struct wisp_perf_stored_event *leader)
{
    struct wisp_cursor cursor = wisp_cursor_over(replay->record.counters, leader->layout.big_endian);
    wisp_skip(&cursor, leader->layout.read_size);
    uint32_t tid = leader->is_inherited ? replay->record.event.tid : 0; /* each thread then has its own count */
    while (wisp_cursor_left(&cursor) > 0) {
        struct wisp_cursor member = wisp_take_cursor(&cursor, leader->layout.member_size);
        uint64_t value = wisp_take_u64(&member);
        uint64_t id = wisp_take_u64(&member);
        const struct wisp_perf_stored_event *event = wisp_stored_event_with_id(&replay->file->events, id);
        uint64_t weight = event && event->source ? advance(replay, id, tid, value) : 0;
        if (weight)
            send(replay, event->source, weight);
    }
}

void wisp_replay_sample(struct wisp_perf_replay *replay, const struct wisp_perf_stored_event *event, uint16_t misc)
{
    struct wisp_perf_record *record = &replay->record;
    struct wisp_raw_sample *sample = &record->sample;
    uint64_t fields = event->layout.sample_type;
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode > PERF_RECORD_MISC_USER) /* in a guest or the hypervisor, whose addresses mean nothing here */
        *sample = (struct wisp_raw_sample){.weight = sample->weight};
    /* A precise event can bring the last user address with the mode of the kernel that was entered since. */
    bool has_user_address =
        sample->ip && sample->ip <= INT64_MAX && replay->file->machine.kernel_mark_address > INT64_MAX;
    sample->in_kernel = mode == PERF_RECORD_MISC_KERNEL && !has_user_address;
    sample->is_flat = !(fields & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) && !event->has_call_branches;
    if (!(fields & PERF_SAMPLE_TID))
        record->event.pid = record->event.tid = replay->last_mapping_pid;
    if (mode <= PERF_RECORD_MISC_USER)
        choose_chain(replay, event);
    if (!can_unwind(event, sample))
        sample->arch = NULL;

    bool has_group = event->layout.member_size && (event->read_format & PERF_FORMAT_ID);
    replay->has_unread_counters = replay->has_unread_counters || (has_group && replay->file->is_simpleperf);
    if (has_group && !replay->file->is_simpleperf)
        send_to_group(replay, event);
    else
        send(replay, event->source, sample->weight);
}
