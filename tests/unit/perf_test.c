/* perf_event's records, rings and features, with stand-ins for the kernel. */
#include "source/perf_events.h"
#include "source/perf_merge.h"
#include "source/perf_ring.h"
#include "source/stack_gap.h"
#include "support.h"

#define SCOPED_BUFFER WISP_SCOPED(wisp_buffer_free) struct wisp_buffer
#define USUAL_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU)
#define STACK_FIELDS (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

/* Appends records in a layout's byte order. */
struct records {
    struct wisp_perf_layout layout;
    struct wisp_buffer bytes;
    size_t start;
};

static void records_free(struct records *records)
{
    wisp_buffer_free(&records->bytes);
}

#define RECORDS(name, ...) WISP_SCOPED(records_free) struct records name = {.layout = {.sample_type = __VA_ARGS__}}

static struct wisp_perf_record decoded;

static void put(struct records *records, uint64_t value, size_t width)
{
    put_number(&records->bytes, value, width, records->layout.big_endian);
}

static void put_pair(struct records *records, uint32_t first, uint32_t second)
{
    put(records, first, 4);
    put(records, second, 4);
}

static void begin(struct records *records, uint32_t type, uint16_t misc)
{
    records->start = records->bytes.size;
    put(records, type, 4);
    put(records, misc, 2);
    put(records, 0, 2);
}

/* Of thread 11 in process 10, from event 77 on CPU 3. */
static void put_identity(struct records *records, uint64_t time)
{
    put_pair(records, 10, 11);
    put(records, time, 8);
    put(records, 77, 8);
    put_pair(records, 3, 0);
}

static struct wisp_bytes end(struct records *records)
{
    size_t size = records->bytes.size - records->start;
    store_number(records->bytes.data + records->start + 6, size, 2, records->layout.big_endian);
    return (struct wisp_bytes){records->bytes.data + records->start, size};
}

static struct wisp_bytes end_other(struct records *records, uint64_t time)
{
    if (records->layout.sample_id_all)
        put_identity(records, time);
    return end(records);
}

/* The register at bit n of the mask holds 2^32 + n, and byte n of the stack holds n. */
static struct wisp_bytes put_sample(struct records *records, uint64_t time, uint64_t abi, size_t used)
{
    enum {
        COPY_SIZE = 64
    };
    begin(records, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
    put(records, 0xabc, 8);
    put_identity(records, time);
    if (!(records->layout.sample_type & STACK_FIELDS))
        return end(records);
    const uint64_t chain[] = {5, (uint64_t)PERF_CONTEXT_KERNEL, 0xabc, 0xdef, (uint64_t)PERF_CONTEXT_USER, 0x123, abi};
    for (size_t i = 0; i < WISP_COUNT_OF(chain); i++)
        put(records, chain[i], 8);
    for (int n = 0; abi && n < __builtin_popcountll(records->layout.kernel_arch->perf_mask); n++)
        put(records, (UINT64_C(1) << 32) + (unsigned)n, 8);
    put(records, abi ? COPY_SIZE : 0, 8);
    for (size_t n = 0; abi && n < COPY_SIZE; n++)
        put(records, n, 1);
    if (abi)
        put(records, used, 8);
    return end(records);
}

static const struct wisp_raw_event *decode(const struct records *records, struct wisp_bytes record)
{
    assert_true(wisp_perf_record_decode(&records->layout, record, &decoded));
    assert_int_equal(wisp_perf_record_time(&records->layout, record), decoded.event.time);
    return &decoded.event;
}

TEST(a_sample_decodes_in_either_byte_order_and_not_when_cut)
{
    for (int order = 0; order <= 1; order++) {
        RECORDS(records, USUAL_FIELDS | STACK_FIELDS, 1000, &wisp_arch_x86_64, true, order);
        struct wisp_bytes record = put_sample(&records, 500, PERF_SAMPLE_REGS_ABI_64, 20);
        const struct wisp_raw_event *event = decode(&records, record);
        const struct wisp_raw_sample *sample = event->sample;
        assert_true(event->time == 500 && event->pid == 10 && event->tid == 11 && event->cpu == 3 && decoded.id == 77);
        assert_true(sample->ip == 0xabc && sample->weight == 1000 && sample->in_kernel && !sample->kernel_thread);
        assert_true(sample->kernel_chain.count == 2 && sample->kernel_chain.items[1] == 0xdef);
        assert_true(sample->user_chain.count == 1 && sample->user_chain.items[0] == 0x123);
        assert_int_equal(sample->registers.pc, UINT64_C(0x100000008));
        assert_int_equal(sample->registers.values[3], UINT64_C(0x100000001)); /* rbx */
        assert_int_equal(sample->memory.copy_address, UINT64_C(0x100000007));
        assert_true(sample->memory.copy.size == 20 && sample->memory.copy.data[19] == 19);
        while (record.size-- > 0)
            assert_false(wisp_perf_record_decode(&records.layout, record, &decoded));
    }
}

TEST(an_arm64_kernel_samples_arm_tasks_and_its_own_threads)
{
    RECORDS(records, USUAL_FIELDS | STACK_FIELDS, 1, &wisp_arch_arm64, true, false);
    const struct wisp_raw_sample *sample =
        decode(&records, put_sample(&records, 1, PERF_SAMPLE_REGS_ABI_32, 999))->sample;
    assert_true(sample->arch == &wisp_arch_arm && sample->registers.known == 0x7fff);
    assert_true(sample->registers.pc == 32 && sample->memory.copy_address == 13 && sample->memory.copy.size == 64);
    sample = decode(&records, put_sample(&records, 1, PERF_SAMPLE_REGS_ABI_NONE, 0))->sample;
    assert_true(sample->kernel_thread && !sample->arch && sample->memory.copy.size == 0);
}

static struct wisp_bytes put_map(struct records *records, uint32_t type, uint16_t misc)
{
    begin(records, type, misc);
    put_pair(records, 20, 21);
    for (uint64_t field = 1; field <= 3; field++)
        put(records, field << 12, 8);
    if (type == PERF_RECORD_MMAP2) {
        put_pair(records, 8, 1);
        for (uint64_t field = 99; field <= 101; field++)
            put(records, field, 8);
    }
    put_text(&records->bytes, "/lib/so");
    return end_other(records, 600);
}

TEST(other_records_decode_with_and_without_their_trailer)
{
    for (int i = 0; i < 4; i++) {
        RECORDS(records, USUAL_FIELDS, 1, NULL, i & 1, i & 2);
        bool timed = records.layout.sample_id_all;
        const struct wisp_raw_event *event =
            decode(&records, put_map(&records, timed ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP, 0));
        assert_true(event->kind == WISP_RAW_MAP && event->pid == 20 && event->tid == 21);
        assert_true(event->map.start == 0x1000 && event->map.size == 0x2000 && event->map.offset == 0x3000);
        assert_string_equal(event->map.path, "/lib/so");
        assert_int_equal(event->map.file.inode, timed ? 99 : 0);
        assert_int_equal(event->time, timed ? 600 : 0);
        assert_int_equal(event->cpu, timed ? 3 : WISP_UNKNOWN_CPU_NUMBER);
        assert_false(wisp_perf_record_decode(
            &records.layout, put_map(&records, PERF_RECORD_MMAP, PERF_RECORD_MISC_MMAP_DATA), &decoded));

        begin(&records, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC);
        put_pair(&records, 20, 20);
        put_text(&records.bytes, "python3");
        event = decode(&records, end_other(&records, 1));
        assert_true(event->kind == WISP_RAW_NAME && event->name.by_exec);
        assert_string_equal(event->name.text, "python3");

        begin(&records, PERF_RECORD_FORK, 0);
        put_pair(&records, 1, 2);
        put_pair(&records, 3, 4);
        put(&records, 1, 8);
        event = decode(&records, end_other(&records, 1));
        assert_true(event->kind == WISP_RAW_FORK && event->pid == 1 && event->tid == 3);
        assert_true(event->parent.pid == 2 && event->parent.tid == 4);

        begin(&records, PERF_RECORD_LOST, 0);
        put(&records, 78, 8);
        put(&records, 1234, 8);
        event = decode(&records, end_other(&records, 1));
        assert_true(event->kind == WISP_RAW_LOST && event->lost.count == 1234 && decoded.id == 78);
    }
}

TEST(mutated_samples_point_only_into_themselves)
{
    uint64_t seed = 7;
    size_t accepted = 0;
    for (int round = 0; round < 3000; round++) {
        RECORDS(records, USUAL_FIELDS | STACK_FIELDS, 1, &wisp_arch_arm64, true, false);
        struct wisp_bytes record = put_sample(&records, 1, PERF_SAMPLE_REGS_ABI_64, 8);
        mutate(&seed, records.bytes.data, record.size);
        if (!wisp_perf_record_decode(&records.layout, record, &decoded) || decoded.event.kind != WISP_RAW_SAMPLE)
            continue;
        struct wisp_bytes copy = decoded.sample.memory.copy;
        assert_true(!copy.size || (copy.data > record.data && copy.data + copy.size < record.data + record.size));
        assert_true(decoded.sample.kernel_chain.count + decoded.sample.user_chain.count < record.size / 8);
        accepted++;
    }
    assert_true(accepted > 1000);
}

struct merging {
    struct records round;
    struct wisp_perf_merge merge;
    uint64_t times[1000]; /* as delivered; 0 for a record with none */
    size_t count;
};

static void note_time(void *context, struct wisp_bytes record)
{
    struct merging *merging = context;
    merging->times[merging->count++] = wisp_perf_record_time(&merging->round.layout, record);
}

static void end_round(struct merging *merging)
{
    struct records *round = &merging->round;
    assert_true(wisp_perf_merge_round(&merging->merge, &round->layout, &round->bytes, note_time, merging));
    round->bytes.size = 0;
}

static void end_merging(struct merging *merging)
{
    end_round(merging);
    records_free(&merging->round);
    wisp_perf_merge_free(&merging->merge);
}

TEST(rounds_that_overlap_come_out_in_time_order)
{
    uint64_t seed = 8;
    struct merging merging = {.round.layout = {USUAL_FIELDS, .sample_id_all = true}};
    size_t count = 0;
    uint64_t sum = 0;
    for (uint64_t round = 1; round <= 40; round++) {
        for (uint32_t left = 1 + random_below(&seed, 20); left > 0; left--, count++) {
            uint64_t time = 100 * round + random_below(&seed, 200);
            put_sample(&merging.round, time, 0, 0);
            sum += time;
        }
        end_round(&merging);
    }
    end_merging(&merging);
    assert_int_equal(merging.count, count);
    for (size_t i = 0; i < count; i++) {
        assert_true(i == 0 || merging.times[i - 1] <= merging.times[i]);
        sum -= merging.times[i];
    }
    assert_int_equal(sum, 0);
}

TEST(a_mapping_with_no_time_stays_ahead_of_the_samples_after_it)
{
    struct merging merging = {.round.layout.sample_type = USUAL_FIELDS};
    put_sample(&merging.round, 100, 0, 0);
    /* The next CPU's ring starts here. */
    put_map(&merging.round, PERF_RECORD_MMAP, 0);
    put_sample(&merging.round, 50, 0, 0);
    put_map(&merging.round, PERF_RECORD_MMAP, 0);
    put_sample(&merging.round, 150, 0, 0);
    end_round(&merging);
    end_merging(&merging);
    const uint64_t expected[] = {0, 50, 0, 100, 150};
    assert_int_equal(merging.count, WISP_COUNT_OF(expected));
    assert_memory_equal(merging.times, expected, sizeof(expected));
}

TEST(a_ring_reads_the_same_wherever_it_wraps)
{
    enum {
        SIZE = 1024
    };
    RECORDS(records, USUAL_FIELDS | STACK_FIELDS, 1, &wisp_arch_x86_64, true, WISP_HOST_IS_BIG_ENDIAN);
    const size_t used[] = {20, 0, 64};
    for (size_t i = 0; i < WISP_COUNT_OF(used); i++)
        put_sample(&records, i, PERF_SAMPLE_REGS_ABI_64, used[i]);
    assert_true(records.bytes.size <= SIZE);

    /* Its positions pass 2^32 too, and need not be aligned. */
    for (uint64_t tail = (UINT64_C(1) << 32) - SIZE; tail <= UINT64_C(1) << 32; tail += 4) {
        uint8_t data[SIZE] = {0};
        for (size_t i = 0; i < records.bytes.size; i++)
            data[(tail + i) % SIZE] = records.bytes.data[i];
        struct perf_event_mmap_page control = {.data_head = tail + records.bytes.size, .data_tail = tail};
        struct wisp_ring ring = {.control = &control, .data = data, .size = SIZE};
        SCOPED_BUFFER out = {0};
        wisp_ring_read(&ring, &records.layout, &out);
        assert_true(control.data_tail == control.data_head && ring.may_hide_loss);
        assert_int_equal(out.size, records.bytes.size - (64 - 24) - (64 - 8));

        struct wisp_cursor rest = wisp_cursor_over(bytes_of(&out), WISP_HOST_IS_BIG_ENDIAN);
        for (size_t i = 0; i < WISP_COUNT_OF(used); i++) {
            uint64_t size = wisp_load(out.data + rest.offset + 6, 2, WISP_HOST_IS_BIG_ENDIAN);
            const struct wisp_raw_event *event = decode(&records, wisp_take_bytes(&rest, size));
            assert_true(event->time == i && event->sample->memory.copy.size == used[i]);
            for (size_t n = 0; n < used[i]; n++)
                assert_int_equal(event->sample->memory.copy.data[n], n);
        }
    }
}

static unsigned kernel_features;

static bool stand_in_kernel(const struct perf_event_attr *attributes)
{
    bool copies = attributes->sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER);
    bool filters = attributes->exclude_callchain_user || attributes->exclude_callchain_kernel;
    unsigned needed = (attributes->use_clockid ? WISP_PERF_MONOTONIC_TIME : 0U) |
                      (attributes->mmap2 || attributes->comm_exec ? WISP_PERF_FILE_IDENTITY : 0U) |
                      (copies ? WISP_PERF_STACK_COPIES : 0U) | (filters ? WISP_PERF_CHAIN_FILTERS : 0U) |
                      (attributes->sample_id_all ? WISP_PERF_TIME_ON_ALL : 0U);
    return !(needed & ~kernel_features);
}

/* Vendors backport, so any mix can occur. */
TEST(a_plan_uses_what_the_kernel_has_and_nothing_more)
{
    for (unsigned i = 0; i <= 2 * WISP_PERF_ALL_FEATURES + 1; i++) {
        kernel_features = i / 2;
        struct wisp_sampling sampling = {.event_count = 1, .period = 1000000, .may_see_kernel = i % 2};
        struct wisp_findings findings = {0};
        struct wisp_perf_plan plan;
        wisp_perf_plan(&plan, &sampling, &wisp_arch_arm, 4, stand_in_kernel, &findings);
        const struct perf_event_attr events[] = {
            wisp_perf_ring_attributes(&plan), wisp_perf_tracker_attributes(&plan),
            wisp_perf_sampler_attributes(&plan, &sampling.events[0], WISP_FIRST_GEAR)};
        for (size_t n = 0; n < WISP_COUNT_OF(events); n++)
            assert_true(stand_in_kernel(&events[n]));
        assert_int_equal(plan.features, kernel_features);
        assert_int_equal(plan.layout.sample_type, events[2].sample_type);
        bool copies = kernel_features & WISP_PERF_STACK_COPIES;
        assert_int_equal(sampling.stacks, copies ? WISP_STACKS_AUTO : WISP_STACKS_FP);
        assert_int_equal(wisp_findings_get(&findings, WISP_BROKEN_STACKS) == NULL, copies);
    }
}

TEST(rings_and_copies_have_sizes_that_the_kernel_takes)
{
    kernel_features = WISP_PERF_ALL_FEATURES;
    uint64_t seed = 9;
    for (int round = 0; round < 200; round++) {
        struct wisp_sampling sampling = {
            .events = {{.type = PERF_TYPE_SOFTWARE}}, .event_count = 1, .period = 1 + (random_number(&seed) >> 32)};
        sampling.buffer_size = round % 2 ? 0 : 16 * WISP_KIB + random_below(&seed, WISP_MIB);
        struct wisp_findings findings = {0};
        struct wisp_perf_plan plan;
        wisp_perf_plan(&plan, &sampling, &wisp_arch_arm64, 1 + random_below(&seed, 256), stand_in_kernel, &findings);
        assert_true(plan.ring_size >= sampling.buffer_size && __builtin_popcountll(plan.ring_size) == 1);
        for (size_t gear = 0; gear < plan.gear_count; gear++) {
            assert_in_range(plan.copy_sizes[gear], 8, WISP_MIN(65528, plan.ring_size / 4));
            assert_int_equal(plan.copy_sizes[gear] % 8, 0);
        }
    }
}

static void a_thread_with_two_sets_of_events_counts_once_in_each_gear(void **state)
{
    (void)state;
    const uint32_t parent = 10;
    const uint32_t thread = 11;
    struct wisp_perf_events events = {.may_overlap = true};
    struct wisp_open_event inherited = {.opened_on = parent, .source = 1};
    struct wisp_open_event own = {.opened_on = thread, .source = 1};
    assert_false(wisp_perf_events_is_duplicate(&events, &inherited, thread, 0));
    assert_true(wisp_perf_events_is_duplicate(&events, &own, thread, 0));

    /* The parent had only its first gear when it made the thread. */
    own.gear = 1;
    assert_false(wisp_perf_events_is_duplicate(&events, &own, thread, 0));
    wisp_perf_events_close(&events);
}

static uint64_t gap_after(uint64_t stack_pointer, size_t copied)
{
    return wisp_stack_gap(&(struct wisp_memory){.copy_address = stack_pointer, .copy.size = copied});
}

static void a_gap_is_the_page_at_which_a_copy_stopped(void **state)
{
    (void)state;
    assert_int_equal(gap_after(0x7e00, 0x200), 0x8000);
    assert_int_equal(gap_after(0x7e00, 0x1e0), 0x8000);
    assert_int_equal(gap_after(0x7e00, 0x100), 0);
    /* With nothing copied, it is the stack pointer's own page, however near the next one is. */
    assert_int_equal(gap_after(0x7e00, 0), 0x7000);
    assert_int_equal(gap_after(0x7ff0, 0), 0x7000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_decodes_in_either_byte_order_and_not_when_cut),
        cmocka_unit_test(an_arm64_kernel_samples_arm_tasks_and_its_own_threads),
        cmocka_unit_test(other_records_decode_with_and_without_their_trailer),
        cmocka_unit_test(mutated_samples_point_only_into_themselves),
        cmocka_unit_test(rounds_that_overlap_come_out_in_time_order),
        cmocka_unit_test(a_mapping_with_no_time_stays_ahead_of_the_samples_after_it),
        cmocka_unit_test(a_ring_reads_the_same_wherever_it_wraps),
        cmocka_unit_test(a_plan_uses_what_the_kernel_has_and_nothing_more),
        cmocka_unit_test(rings_and_copies_have_sizes_that_the_kernel_takes),
        cmocka_unit_test(a_thread_with_two_sets_of_events_counts_once_in_each_gear),
        cmocka_unit_test(a_gap_is_the_page_at_which_a_copy_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
