#include "import/perf_events.h"

#include <inttypes.h>

#include "base/text.h"

#define WORD sizeof(uint64_t)
#define FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FIELDS_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

enum {
    FLAGS_AT = 40,
    BRANCH_TYPE_AT = 72,

    FLAG_INHERIT = 1,
    FLAG_EXCLUDE_USER = 4,
    FLAG_EXCLUDE_KERNEL = 5,
    FLAG_FREQUENCY = 10,
    FLAG_SAMPLE_ID_ALL = 18,

    FORMAT_LOST = 1 << 4,
    BRANCH_CALL_STACK = 1 << 11,
    BRANCH_INDEX = 1 << 17,
    BRANCH_COUNTERS = 1 << 19,
    BRANCH_WORDS = 3,
};

static size_t size_of_words(uint64_t bits)
{
    return (size_t)__builtin_popcountll(bits) * WORD;
}

/* A big-endian compiler fills each byte of a bit field from the top. */
static bool has_flag(struct wisp_cursor attributes, unsigned flag)
{
    wisp_seek(&attributes, FLAGS_AT + flag / 8);
    return wisp_take_u8(&attributes) >> (attributes.big_endian ? 7 - flag % 8 : flag % 8) & 1;
}

static void lay_out_counters(struct wisp_perf_stored_event *event)
{
    size_t of_each = WORD + size_of_words(event->read_format & (PERF_FORMAT_ID | FORMAT_LOST));
    event->layout.read_size = size_of_words(event->read_format & FORMAT_TIMES);
    if (event->read_format & PERF_FORMAT_GROUP)
        event->layout.member_size = of_each;
    else
        event->layout.read_size += of_each;
}

bool wisp_stored_events_add(struct wisp_perf_stored_events *events, struct wisp_cursor attributes)
{
    struct wisp_perf_stored_event event = {.layout.big_endian = attributes.big_endian};
    struct wisp_perf_layout *layout = &event.layout;
    event.is_inherited = has_flag(attributes, FLAG_INHERIT);
    event.excludes_user = has_flag(attributes, FLAG_EXCLUDE_USER);
    event.excludes_kernel = has_flag(attributes, FLAG_EXCLUDE_KERNEL);
    layout->sample_id_all = has_flag(attributes, FLAG_SAMPLE_ID_ALL);
    uint64_t *rate = has_flag(attributes, FLAG_FREQUENCY) ? &event.frequency : &event.period;

    event.type = wisp_take_u32(&attributes);
    wisp_skip(&attributes, sizeof(uint32_t));
    event.config = wisp_take_u64(&attributes);
    *rate = wisp_take_u64(&attributes);
    layout->sample_type = wisp_take_u64(&attributes);
    event.read_format = wisp_take_u64(&attributes);
    if (layout->sample_type & PERF_SAMPLE_READ)
        lay_out_counters(&event);

    /* An old struct ends before these, and they read as 0. */
    wisp_seek(&attributes, BRANCH_TYPE_AT);
    uint64_t branch_type = wisp_take_u64(&attributes);
    layout->register_mask = wisp_take_u64(&attributes);
    layout->branch_header_size = size_of_words(branch_type & BRANCH_INDEX);
    layout->branch_size = BRANCH_WORDS * WORD + size_of_words(branch_type & BRANCH_COUNTERS);
    event.has_call_branches = (layout->sample_type & PERF_SAMPLE_BRANCH_STACK) && (branch_type & BRANCH_CALL_STACK);
    return events->all.count < WISP_MAX_STORED_EVENTS && WISP_PUSH(&events->all, event);
}

bool wisp_stored_events_add_id(struct wisp_perf_stored_events *events, size_t index, uint64_t id)
{
    return index < events->all.count && events->by_id.count < WISP_MAX_STORED_EVENT_IDS &&
           wisp_map_put(&events->by_id, id, 0, (uint32_t)index + 1);
}

struct wisp_perf_stored_event *wisp_stored_event_with_id(const struct wisp_perf_stored_events *events, uint64_t id)
{
    uint32_t number = wisp_map_get(&events->by_id, id, 0);
    return number ? &events->all.items[number - 1] : NULL;
}

/* All events have the id in one place. 0 if they have none. */
static uint64_t id_in(const struct wisp_perf_layout *layout, const struct wisp_perf_entry *entry)
{
    struct wisp_cursor cursor = wisp_perf_body(entry, layout->big_endian);
    uint64_t fields = layout->sample_type;
    bool is_sample = entry->type == PERF_RECORD_SAMPLE;
    if (!(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) || !(is_sample || layout->sample_id_all))
        return 0;
    if (fields & PERF_SAMPLE_IDENTIFIER)
        fields = 0;
    if (is_sample)
        wisp_skip(&cursor, size_of_words(fields & FIELDS_BEFORE_ID));
    else
        wisp_seek(&cursor, (uint64_t)cursor.size - WORD - size_of_words(fields & FIELDS_AFTER_ID));
    return wisp_take_u64(&cursor);
}

struct wisp_perf_stored_event *wisp_stored_event_of(const struct wisp_perf_stored_events *events,
                                                    const struct wisp_perf_entry *entry)
{
    if (events->all.count == 0)
        return NULL;
    struct wisp_perf_stored_event *first = &events->all.items[0];
    uint64_t id = events->all.count > 1 ? id_in(&first->layout, entry) : 0;
    struct wisp_perf_stored_event *event = wisp_stored_event_with_id(events, id);
    /* What the tool made up itself has no id, and some tools list none. */
    return event || (id && entry->type == PERF_RECORD_SAMPLE && events->by_id.count > 0) ? event : first;
}

void wisp_stored_events_name(struct wisp_perf_stored_events *events, uint32_t type, uint64_t config, const char *name)
{
    WISP_FOR_EACH (event, &events->all)
        if (event->type == type && event->config == config && !*event->name)
            wisp_copy_text(event->name, sizeof(event->name), name);
}

static const char *generic_name(const struct wisp_perf_stored_event *event)
{
    static const char *const hardware[] = {
        "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
        "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"};
    static const char *const software[] = {"cpu-clock",        "task-clock",   "page-faults",  "context-switches",
                                           "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
                                           "emulation-faults", "dummy"};
    uint32_t code = (uint32_t)event->config; /* above it stands the PMU, where cores differ */
    if (event->type == PERF_TYPE_HARDWARE && code < WISP_COUNT_OF(hardware))
        return hardware[code];
    return event->type == PERF_TYPE_SOFTWARE && code < WISP_COUNT_OF(software) ? software[code] : NULL;
}

static void make_up_name(struct wisp_perf_stored_event *event)
{
    const char *mode = event->excludes_user ? ":k" : ":u";
    if (event->excludes_user == event->excludes_kernel)
        mode = "";
    if (generic_name(event))
        snprintf(event->name, sizeof(event->name), "%s%s", generic_name(event), mode);
    else if (event->type == PERF_TYPE_RAW)
        snprintf(event->name, sizeof(event->name), "r%" PRIx64 "%s", event->config, mode);
    else if (event->type == PERF_TYPE_TRACEPOINT)
        snprintf(event->name, sizeof(event->name), "tracepoint-%" PRIu64, event->config);
    else
        snprintf(event->name, sizeof(event->name), "type%" PRIu32 "-0x%" PRIx64 "%s", event->type, event->config, mode);
}

/* A cut file has lost the machine's name, but each architecture's tools ask for registers of their own. */
static const struct wisp_arch *arch_with_registers(uint64_t mask)
{
    const uint64_t x86_segments = 0xfe00;
    const uint64_t arm64_vector_length = UINT64_C(1) << 46;
    if ((mask & ~arm64_vector_length) == wisp_arch_arm64.perf_mask)
        return &wisp_arch_arm64;
    if ((mask & ~x86_segments) == wisp_arch_x86_64.perf_mask && (mask & x86_segments) != x86_segments)
        return &wisp_arch_x86_64;
    return mask == wisp_arch_arm.perf_mask ? &wisp_arch_arm : NULL;
}

static void settle_arch(struct wisp_perf_stored_event *event, const char *machine)
{
    uint64_t mask = event->layout.register_mask;
    const struct wisp_arch *arch = *machine ? wisp_arch_of_machine(machine) : arch_with_registers(mask);
    /* A 32-bit tool on a 64-bit kernel asks for the registers that it knows. */
    if (arch && arch->compat && mask == arch->compat->perf_mask)
        arch = arch->compat;
    event->layout.kernel_arch = mask ? arch : NULL;
    event->arch_is_guessed = !*machine;
}

void wisp_stored_events_write(struct wisp_perf_stored_events *events, const char *machine, const char *tool,
                              struct wisp_writer *writer)
{
    WISP_FOR_EACH (event, &events->all) {
        if (!*event->name)
            make_up_name(event);
        settle_arch(event, machine);
        bool is_clock = event->type == PERF_TYPE_SOFTWARE && event->config <= PERF_COUNT_SW_TASK_CLOCK;
        event->layout.period = is_clock && event->frequency ? WISP_NS_PER_SECOND / event->frequency : event->period;
        event->layout.period = WISP_MAX(event->layout.period, 1);
        struct wisp_event_entry entry = {event->name, is_clock ? WISP_UNIT_NANOSECONDS : WISP_UNIT_EVENTS};
        struct wisp_source_entry source = {
            wisp_writer_event(writer, &entry), tool, event->name, 0, event->period, event->frequency};
        event->source = wisp_writer_source(writer, &source);
    }
}

void wisp_stored_events_free(struct wisp_perf_stored_events *events)
{
    WISP_FREE_VECTOR(&events->all);
    wisp_map_free(&events->by_id);
}
