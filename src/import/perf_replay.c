#include "import/perf_replay.h"

enum {
    RECORDS_PER_ROUND = 256,
    MISC_MMAP_BUILD_ID = 1 << 14,
    MAP_IDENTITY_AT = 40,
    MAP_PROTECTION_AT = 64,
    MAX_MAP_BUILD_ID_SIZE = 20,
    TASK_TIME_AT = 24,
    KSYMBOL_IS_GONE = 1,
};

static void describe_run(const struct wisp_perf_file *file, struct wisp_writer *writer)
{
    char cpus[sizeof("4294967295")] = "";
    if (file->cpu_count)
        snprintf(cpus, sizeof(cpus), "%u", (unsigned)file->cpu_count);
    const char *const properties[][2] = {
        {WISP_PROPERTY_TARGET, file->command},
        {WISP_PROPERTY_HOST, file->machine.host},
        {WISP_PROPERTY_KERNEL, file->machine.release},
        {WISP_PROPERTY_MACHINE, file->machine.arch},
        {WISP_PROPERTY_CPUS, cpus},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(properties); i++)
        if (*properties[i][1])
            wisp_writer_property(writer, properties[i][0], properties[i][1]);
}

bool wisp_replay_start(struct wisp_perf_replay *replay)
{
    struct wisp_perf_file *file = replay->file;
    if (replay->recorder || replay->out_of_memory)
        return !replay->out_of_memory;
    describe_run(file, replay->writer);
    wisp_catalog_settle(&file->machine.catalog);
    WISP_FOR_EACH (event, &file->events.all)
        event->layout.may_omit_used_size = file->is_simpleperf;
    wisp_stored_events_write(&file->events, file->machine.arch, file->is_simpleperf ? "simpleperf" : "perf",
                             replay->writer);
    replay->foreign = wisp_machine_foreign(&file->machine);
    replay->recorder =
        wisp_recorder_start(replay->writer, &(struct wisp_recorder_settings){.foreign = &replay->foreign});
    replay->out_of_memory = !replay->recorder;
    return replay->recorder != NULL;
}

bool wisp_replay_decode(struct wisp_perf_replay *replay, const struct wisp_perf_stored_event *event,
                        const struct wisp_perf_entry *entry)
{
    if (!wisp_perf_record_decode(&event->layout, entry->bytes, &replay->record))
        return false;
    if (entry->type != PERF_RECORD_MMAP2)
        return true;
    struct wisp_raw_map *map = &replay->record.event.map;
    struct wisp_cursor cursor = wisp_cursor_over(entry->bytes, event->layout.big_endian);
    if (entry->misc & MISC_MMAP_BUILD_ID) {
        wisp_seek(&cursor, MAP_IDENTITY_AT);
        uint8_t size = wisp_take_u8(&cursor);
        wisp_seek(&cursor, MAP_IDENTITY_AT + sizeof(uint32_t));
        map->build_id = wisp_take_bytes(&cursor, WISP_MIN(size, MAX_MAP_BUILD_ID_SIZE));
    }
    wisp_seek(&cursor, MAP_PROTECTION_AT);
    map->protection = wisp_take_u32(&cursor);
    return true;
}

static bool take_kernel_symbol(struct wisp_perf_file *file, const struct wisp_perf_entry *entry)
{
    struct wisp_cursor body = wisp_perf_body(entry, file->big_endian);
    uint64_t start = wisp_take_u64(&body);
    uint32_t size = wisp_take_u32(&body);
    wisp_skip(&body, sizeof(uint16_t));
    uint16_t flags = wisp_take_u16(&body);
    const char *name = wisp_take_string(&body);
    if (!body.overrun && !(flags & KSYMBOL_IS_GONE))
        wisp_machine_add_kernel_symbol(&file->machine, start, size, name);
    return !body.overrun;
}

/* The tool describes the tasks that it finds with forks, which would make them forget their names and mappings. */
static bool is_made_up_fork(const struct wisp_perf_entry *entry, bool big_endian)
{
    struct wisp_cursor cursor = wisp_cursor_over(entry->bytes, big_endian);
    wisp_seek(&cursor, TASK_TIME_AT);
    return entry->type == PERF_RECORD_FORK && wisp_take_u64(&cursor) == 0;
}

static void send_other(struct wisp_perf_replay *replay, const struct wisp_perf_entry *entry)
{
    struct wisp_raw_event *raw = &replay->record.event;
    unsigned mode = entry->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (raw->kind == WISP_RAW_MAP) {
        if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
            return;
        if (mode == PERF_RECORD_MISC_KERNEL || raw->pid == UINT32_MAX) {
            wisp_machine_map_kernel(&replay->file->machine, &raw->map);
            return;
        }
        replay->last_mapping_pid = raw->pid;
    }
    /* At its end perf sums up what the kernel has told of already. */
    bool is_sum = entry->type == PERF_RECORD_LOST_SAMPLES && raw->time == 0 && replay->has_lost_records;
    struct wisp_raw_sink sink = wisp_recorder_sink(replay->recorder);
    if (!is_sum && !is_made_up_fork(entry, replay->file->big_endian))
        wisp_raw_send(&sink, raw);
}

/* Returns what is wrong, or NULL. */
static const char *deliver(struct wisp_perf_replay *replay, const struct wisp_perf_entry *entry, uint64_t time)
{
    const char *too_short = "a record ends before its last field";
    if (entry->type == WISP_SIMPLEPERF_CHAIN)
        return wisp_replay_keep_chain(replay, entry) ? NULL : too_short;
    if (entry->type == WISP_PERF_KSYMBOL)
        return take_kernel_symbol(replay->file, entry) ? NULL : too_short;
    const struct wisp_perf_stored_event *event = wisp_stored_event_of(&replay->file->events, entry);
    if (!event || !event->source)
        return "a record is of no event that was described";
    if (!wisp_replay_decode(replay, event, entry))
        return too_short;
    replay->record.event.time = time;
    if (!replay->first_time)
        replay->first_time = time;
    if (entry->type == PERF_RECORD_SAMPLE)
        wisp_replay_sample(replay, event, entry->misc);
    else
        send_other(replay, entry);
    return NULL;
}

void wisp_replay_deliver(void *context, struct wisp_bytes bytes, uint64_t time, uint64_t offset)
{
    struct wisp_perf_replay *replay = context;
    struct wisp_perf_entry entry = {.bytes = bytes, .offset = offset, .fd = -1};
    struct wisp_cursor header = wisp_cursor_over(bytes, replay->file->big_endian);
    wisp_perf_take_header(&header, &entry);
    if (!wisp_replay_start(replay))
        return;
    const char *trouble = deliver(replay, &entry, time);
    if (trouble)
        wisp_perf_file_note_damage(replay->file, offset, trouble);
    struct wisp_feedback unused;
    if (++replay->delivered % RECORDS_PER_ROUND == 0)
        wisp_recorder_end_round(replay->recorder, &unused);
}

void wisp_replay_free(struct wisp_perf_replay *replay)
{
    for (size_t i = 0; i < WISP_LOOSE_CHAIN_COUNT; i++)
        WISP_FREE_VECTOR(&replay->chains[i].addresses);
    wisp_map_free(&replay->chain_numbers);
    wisp_map_free(&replay->counter_of_id);
    WISP_FREE_VECTOR(&replay->counters);
}
