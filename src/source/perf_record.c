#include "source/perf_record.h"

#define TRAILER_FIELDS                                                                               \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
     PERF_SAMPLE_IDENTIFIER)
#define FIELDS_BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define FIXED_FIELDS (TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD)

/* Each of those fields takes 8 bytes. */
static size_t size_of_fields(const struct wisp_perf_layout *layout, uint64_t fields)
{
    return (size_t)__builtin_popcountll(layout->sample_type & fields) * sizeof(uint64_t);
}

size_t wisp_perf_sample_fixed_size(const struct wisp_perf_layout *layout)
{
    return WISP_PERF_HEADER_SIZE + size_of_fields(layout, FIXED_FIELDS) + layout->read_size;
}

static uint64_t take_field(struct wisp_cursor *cursor, const struct wisp_perf_layout *layout, uint64_t field)
{
    return layout->sample_type & field ? wisp_take_u64(cursor) : 0;
}

static uint32_t take_cpu(struct wisp_cursor *cursor, const struct wisp_perf_layout *layout)
{
    if (!(layout->sample_type & PERF_SAMPLE_CPU))
        return WISP_UNKNOWN_CPU_NUMBER;
    uint32_t cpu = wisp_take_u32(cursor);
    wisp_skip(cursor, sizeof(uint32_t));
    return cpu;
}

static void take_task(struct wisp_cursor *cursor, struct wisp_raw_event *event)
{
    event->pid = wisp_take_u32(cursor);
    event->tid = wisp_take_u32(cursor);
}

/* Reads the fields at the end of a record that is no sample. */
static void decode_trailer(const struct wisp_perf_layout *layout, struct wisp_cursor cursor,
                           struct wisp_raw_event *event)
{
    event->cpu = WISP_UNKNOWN_CPU_NUMBER;
    if (!layout->sample_id_all)
        return;
    wisp_seek(&cursor, (uint64_t)cursor.size - size_of_fields(layout, TRAILER_FIELDS));
    if (layout->sample_type & PERF_SAMPLE_TID)
        take_task(&cursor, event);
    event->time = take_field(&cursor, layout, PERF_SAMPLE_TIME);
    wisp_skip(&cursor, size_of_fields(layout, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
    event->cpu = take_cpu(&cursor, layout);
}

uint64_t wisp_perf_record_time(const struct wisp_perf_layout *layout, struct wisp_bytes bytes)
{
    struct wisp_cursor cursor = wisp_cursor_over(bytes, layout->big_endian);
    if (wisp_take_u32(&cursor) == PERF_RECORD_SAMPLE) {
        wisp_seek(&cursor, WISP_PERF_HEADER_SIZE + size_of_fields(layout, FIELDS_BEFORE_TIME));
        return take_field(&cursor, layout, PERF_SAMPLE_TIME);
    }
    struct wisp_raw_event event = {0};
    decode_trailer(layout, cursor, &event);
    return event.time;
}

/* A chain is runs of addresses, each after a mark that says whose they are. */
static void decode_chain(struct wisp_cursor *cursor, struct wisp_perf_record *record)
{
    struct wisp_addresses *run = NULL;
    uint64_t count = wisp_take_u64(cursor);
    for (size_t i = 0; i < count && i < WISP_COUNT_OF(record->chain) && !cursor->overrun; i++) {
        uint64_t entry = record->chain[record->chain_length++] = wisp_take_u64(cursor);
        if (entry < (uint64_t)PERF_CONTEXT_MAX) {
            if (run)
                run->count++;
            continue;
        }
        run = entry == (uint64_t)PERF_CONTEXT_KERNEL ? &record->sample.kernel_chain : NULL;
        if (entry == (uint64_t)PERF_CONTEXT_USER)
            run = &record->sample.user_chain;
        if (run)
            *run = (struct wisp_addresses){&record->chain[i + 1], 0};
    }
}

/* Of the registers of `mask`, only those that the architecture describes are kept. */
static void plan_registers(struct wisp_register_plan *plan, const struct wisp_arch *arch, uint64_t mask)
{
    *plan = (struct wisp_register_plan){.arch = arch, .mask = mask};
    size_t place = 0;
    for (uint64_t described = arch ? arch->perf_mask : 0; mask; mask >>= 1, described >>= 1) {
        unsigned number = described & 1 ? arch->perf_registers[place++] : WISP_NO_REGISTER;
        if (!(mask & 1))
            continue;
        if (number != WISP_NO_REGISTER) {
            size_t to = number == WISP_PC_REGISTER
                            ? offsetof(struct wisp_registers, pc)
                            : offsetof(struct wisp_registers, values) + number * sizeof(uint64_t);
            plan->moves[plan->count++] = (struct wisp_register_move){plan->size, (uint16_t)to};
            plan->known |= number == WISP_PC_REGISTER ? 0 : 1U << number;
        }
        plan->size += sizeof(uint64_t);
    }
}

static void take_registers(const struct wisp_perf_layout *layout, struct wisp_cursor *cursor,
                           struct wisp_perf_record *record)
{
    const struct wisp_arch *arch = layout->kernel_arch;
    struct wisp_register_plan *plan = &record->register_plan;
    uint64_t mask = layout->register_mask || !arch ? layout->register_mask : arch->perf_mask;
    if (plan->arch != arch || plan->mask != mask)
        plan_registers(plan, arch, mask);
    const uint8_t *values = wisp_take_bytes(cursor, plan->size).data;
    if (!values)
        return;
    struct wisp_registers *registers = &record->sample.registers;
    for (const struct wisp_register_move *move = plan->moves, *end = move + plan->count; move < end; move++)
        memcpy((uint8_t *)registers + move->to, values + move->from, sizeof(uint64_t));
    if (cursor->big_endian != WISP_HOST_IS_BIG_ENDIAN) {
        registers->pc = __builtin_bswap64(registers->pc);
        for (size_t i = 0; i < WISP_MAX_REGISTERS; i++)
            registers->values[i] = __builtin_bswap64(registers->values[i]);
    }
    registers->known = plan->known;
}

static void decode_registers(const struct wisp_perf_layout *layout, struct wisp_cursor *cursor,
                             struct wisp_perf_record *record)
{
    struct wisp_raw_sample *sample = &record->sample;
    const struct wisp_arch *kernel_arch = layout->kernel_arch;
    uint64_t abi = wisp_take_u64(cursor);
    sample->kernel_thread = abi == PERF_SAMPLE_REGS_ABI_NONE;
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    struct wisp_registers *registers = &sample->registers;
    take_registers(layout, cursor, record);
    if (!kernel_arch)
        return;
    /* An arm64 kernel keeps a 32-bit task's registers in its first ones, under their own numbers. */
    bool is_compat = abi == PERF_SAMPLE_REGS_ABI_32 && kernel_arch->word_size == sizeof(uint64_t);
    sample->arch = is_compat ? kernel_arch->compat : kernel_arch;
    if (!sample->arch || sample->arch->word_size == sizeof(uint64_t))
        return;
    registers->pc = (uint32_t)registers->pc;
    for (unsigned number = 0; number <= sample->arch->lr; number++)
        registers->values[number] = (uint32_t)registers->values[number];
    registers->known &= (2U << sample->arch->lr) - 1;
}

static void decode_stack(const struct wisp_perf_layout *layout, struct wisp_cursor *cursor,
                         struct wisp_raw_sample *sample)
{
    struct wisp_bytes copy = wisp_take_bytes(cursor, wisp_take_u64(cursor));
    uint64_t used = copy.size ? wisp_take_u64(cursor) : 0;
    if (!sample->arch)
        return;
    if (used == 0 && layout->may_omit_used_size)
        used = copy.size;
    sample->memory.copy_address = sample->registers.values[sample->arch->sp];
    sample->memory.copy = (struct wisp_bytes){copy.data, (size_t)WISP_MIN(used, copy.size)};
}

/* The number of things that follow. No record holds more than the limit, which keeps a product from wrapping. */
static size_t take_count(struct wisp_cursor *cursor)
{
    uint64_t count = wisp_take_u64(cursor);
    return (size_t)WISP_MIN(count, WISP_PERF_MAX_RECORD_SIZE);
}

static void decode_sample(const struct wisp_perf_layout *layout, struct wisp_cursor *cursor, uint16_t misc,
                          struct wisp_perf_record *record)
{
    struct wisp_raw_sample *sample = &record->sample;
    *sample = (struct wisp_raw_sample){.memory.big_endian = layout->big_endian};
    sample->in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER;
    record->event.kind = WISP_RAW_SAMPLE;
    record->event.sample = sample;

    record->id = take_field(cursor, layout, PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_field(cursor, layout, PERF_SAMPLE_IP);
    if (layout->sample_type & PERF_SAMPLE_TID)
        take_task(cursor, &record->event);
    record->event.time = take_field(cursor, layout, PERF_SAMPLE_TIME);
    take_field(cursor, layout, PERF_SAMPLE_ADDR);
    if (layout->sample_type & PERF_SAMPLE_ID)
        record->id = wisp_take_u64(cursor);
    take_field(cursor, layout, PERF_SAMPLE_STREAM_ID);
    record->event.cpu = take_cpu(cursor, layout);
    sample->weight = layout->sample_type & PERF_SAMPLE_PERIOD ? wisp_take_u64(cursor) : layout->period;
    size_t members = layout->member_size ? take_count(cursor) : 0;
    record->counters = wisp_take_bytes(cursor, layout->read_size + members * layout->member_size);
    record->chain_length = 0;
    if (layout->sample_type & PERF_SAMPLE_CALLCHAIN)
        decode_chain(cursor, record);
    if (layout->sample_type & PERF_SAMPLE_RAW)
        record->tracepoint_data = wisp_take_bytes(cursor, wisp_take_u32(cursor));
    if (layout->sample_type & PERF_SAMPLE_BRANCH_STACK)
        record->branches =
            wisp_take_bytes(cursor, layout->branch_header_size + take_count(cursor) * layout->branch_size);
    if (layout->sample_type & PERF_SAMPLE_REGS_USER)
        decode_registers(layout, cursor, record);
    if (layout->sample_type & PERF_SAMPLE_STACK_USER)
        decode_stack(layout, cursor, sample);
}

static void decode_map(struct wisp_cursor *cursor, bool has_identity, uint16_t misc, struct wisp_raw_event *event)
{
    event->kind = WISP_RAW_MAP;
    take_task(cursor, event);
    struct wisp_raw_map *map = &event->map;
    map->start = wisp_take_u64(cursor);
    map->size = wisp_take_u64(cursor);
    map->offset = wisp_take_u64(cursor);
    if (has_identity) {
        enum {
            MISC_MMAP_BUILD_ID = 1 << 14,
            GENERATION_AND_PROTECTION = 16
        };
        struct wisp_file_identity file = {.major = wisp_take_u32(cursor)};
        file.minor = wisp_take_u32(cursor);
        file.inode = wisp_take_u64(cursor);
        wisp_skip(cursor, GENERATION_AND_PROTECTION);
        if (!(misc & MISC_MMAP_BUILD_ID))
            map->file = file;
    }
    map->path = wisp_take_string(cursor);
}

static void decode_task_change(struct wisp_cursor *cursor, enum wisp_raw_kind kind, struct wisp_raw_event *event)
{
    event->kind = kind;
    event->pid = wisp_take_u32(cursor);
    event->parent.pid = wisp_take_u32(cursor);
    event->tid = wisp_take_u32(cursor);
    event->parent.tid = wisp_take_u32(cursor);
}

static enum wisp_state state_after_switch(uint16_t misc)
{
    enum {
        MISC_SWITCH_OUT_PREEMPT = 1 << 14
    };
    if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
        return WISP_STATE_RUNNING;
    return misc & MISC_SWITCH_OUT_PREEMPT ? WISP_STATE_RUNNABLE : WISP_STATE_BLOCKED;
}

static bool decode_scheduling(uint32_t type, uint16_t misc, struct wisp_raw_event *event)
{
    event->kind = type == WISP_PERF_RECORD_TICK ? WISP_RAW_TICK : WISP_RAW_STATE;
    event->state = state_after_switch(misc);
    return type == WISP_PERF_RECORD_TICK || type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static bool decode_other(struct wisp_cursor *cursor, uint32_t type, uint16_t misc, struct wisp_perf_record *record)
{
    struct wisp_raw_event *event = &record->event;
    switch (type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        decode_map(cursor, type == PERF_RECORD_MMAP2, misc, event);
        return !(misc & PERF_RECORD_MISC_MMAP_DATA);
    case PERF_RECORD_COMM:
        event->kind = WISP_RAW_NAME;
        take_task(cursor, event);
        event->name.text = wisp_take_string(cursor);
        event->name.by_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        decode_task_change(cursor, type == PERF_RECORD_FORK ? WISP_RAW_FORK : WISP_RAW_EXIT, event);
        return true;
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        event->kind = WISP_RAW_LOST;
        record->id = type == PERF_RECORD_LOST ? wisp_take_u64(cursor) : 0;
        event->lost.count = wisp_take_u64(cursor);
        return true;
    case PERF_RECORD_THROTTLE:
        event->kind = WISP_RAW_THROTTLE;
        event->time = wisp_take_u64(cursor);
        record->id = wisp_take_u64(cursor);
        event->lost.count = 1;
        return true;
    default:
        return false;
    }
}

bool wisp_perf_record_decode(const struct wisp_perf_layout *layout, struct wisp_bytes bytes,
                             struct wisp_perf_record *record)
{
    struct wisp_cursor cursor = wisp_cursor_over(bytes, layout->big_endian);
    uint32_t type = wisp_take_u32(&cursor);
    uint16_t misc = wisp_take_u16(&cursor);
    wisp_skip(&cursor, sizeof(uint16_t));
    memset(&record->event, 0, sizeof(record->event));
    record->id = 0;
    if (type == PERF_RECORD_SAMPLE) {
        decode_sample(layout, &cursor, misc, record);
        return !cursor.overrun;
    }
    decode_trailer(layout, cursor, &record->event);
    if (decode_other(&cursor, type, misc, record))
        return !cursor.overrun;
    return layout->has_states && decode_scheduling(type, misc, &record->event);
}
