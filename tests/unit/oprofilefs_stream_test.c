/* The decoder of the oprofile driver's buffer, on made-up streams that are sound, cut short and damaged. */
#include "source/oprofilefs_stream.h"

#include "base/cpu_set.h"
#include "base/vector.h"
#include "support.h"

enum {
    TASK = 1,
    CPU,
    COOKIE,
    KERNEL_MODE,
    USER_MODE,
    MODULE_LOADED,
    PROCESS,
    TRACE_BEGIN
};

enum {
    ROUNDS = 500,
    BATCHES = 6,
    MOST_SAMPLES = 5,
    MOST_FRAMES = 6
};

struct records {
    struct wisp_oprofile_record *items;
    size_t count, capacity;
};

struct made {
    size_t word_size;
    bool big_endian;
    struct wisp_buffer bytes;
    struct records records;
    size_t batch_offsets[BATCHES + 1], batch_records[BATCHES + 1];
};

static void put_word(struct made *made, uint64_t word)
{
    put_number(&made->bytes, word, made->word_size, made->big_endian);
}

static void put_code(struct made *made, uint64_t code)
{
    put_word(made, UINT64_MAX);
    put_word(made, code);
}

static void put_task(struct made *made, const struct wisp_oprofile_record *record)
{
    put_code(made, TASK);
    put_word(made, record->tid);
    put_word(made, record->program);
    put_code(made, PROCESS);
    put_word(made, record->pid);
}

/* Like the driver, it says only what has changed since the sample before, which `record` holds. */
static void put_sample(struct made *made, uint64_t *seed, bool has_traces, struct wisp_oprofile_record *record)
{
    bool is_first = record->kind == WISP_OPROFILE_BATCH;
    bool in_kernel = random_below(seed, 3) == 0;
    if (has_traces)
        put_code(made, TRACE_BEGIN);
    if (is_first || in_kernel != record->frames[0].in_kernel)
        put_code(made, in_kernel ? KERNEL_MODE : USER_MODE);
    if (is_first || random_below(seed, 2)) {
        record->pid = random_below(seed, 30000);
        record->tid = record->pid + random_below(seed, 3);
        record->program = random_below(seed, INT32_MAX);
        put_task(made, record);
    }
    bool is_unmapped = has_traces && !in_kernel && random_below(seed, 5) == 0;
    record->kind = is_unmapped ? WISP_OPROFILE_UNMAPPED : WISP_OPROFILE_SAMPLE;
    record->frame_count = is_unmapped ? 0 : 1 + random_below(seed, has_traces ? MOST_FRAMES : 1);
    record->counter = is_unmapped ? 0 : random_below(seed, 5);
    record->frames[0].in_kernel = in_kernel;
    for (size_t i = 0; i < record->frame_count; i++) {
        uint64_t cookie = in_kernel ? 0 : random_below(seed, 3) * UINT64_C(0x1000);
        if (!in_kernel && (i == 0 || cookie != record->frames[i - 1].cookie)) {
            put_code(made, COOKIE);
            put_word(made, cookie);
        }
        record->frames[i] =
            (struct wisp_oprofile_frame){cookie, random_below(seed, 1 << 28) * UINT64_C(8) + i, in_kernel};
        put_word(made, record->frames[i].offset);
        put_word(made, i ? 0 : record->counter);
    }
    assert_true(WISP_PUSH(&made->records, *record));
}

static struct made make_stream(uint64_t *seed)
{
    struct made made = {.word_size = random_below(seed, 2) ? 4 : 8, .big_endian = random_below(seed, 2)};
    bool has_traces = random_below(seed, 4);
    for (size_t batch = 1; batch <= BATCHES; batch++) {
        struct wisp_oprofile_record record = {.kind = WISP_OPROFILE_BATCH, .cpu = random_below(seed, 8)};
        put_code(&made, CPU);
        put_word(&made, record.cpu);
        assert_true(WISP_PUSH(&made.records, record));
        for (size_t left = 1 + random_below(seed, MOST_SAMPLES); left > 0; left--)
            put_sample(&made, seed, has_traces, &record);
        if (random_below(seed, 8) == 0)
            put_code(&made, MODULE_LOADED);
        made.batch_offsets[batch] = made.bytes.size;
        made.batch_records[batch] = made.records.count;
    }
    return made;
}

static void free_made(struct made *made)
{
    wisp_buffer_free(&made->bytes);
    WISP_FREE_VECTOR(&made->records);
}

/* From a block of the exact size, so that the sanitizer sees any read beyond it. */
static struct records decode(const struct made *made, size_t size)
{
    uint8_t *copy = MUST(malloc(size ? size : 1));
    memcpy(copy, made->bytes.data, size);
    struct wisp_oprofile_stream stream =
        wisp_oprofile_stream_over((struct wisp_bytes){copy, size}, made->word_size, made->big_endian);
    stream.may_be_cut = size < made->bytes.size;
    struct records records = {0};
    for (struct wisp_oprofile_record record; wisp_oprofile_stream_next(&stream, &record);) {
        assert_true(record.frame_count <= WISP_OPROFILE_MAX_FRAMES);
        assert_int_equal(record.frame_count > 0, record.kind == WISP_OPROFILE_SAMPLE);
        assert_true(record.cpu < WISP_MAX_CPUS && record.pid <= INT32_MAX && record.tid <= INT32_MAX);
        assert_true(WISP_PUSH(&records, record));
        assert_true(records.count <= size / (2 * made->word_size));
    }
    free(copy);
    return records;
}

/* The record may lack outer frames. */
static void assert_starts_like(const struct wisp_oprofile_record *record, const struct wisp_oprofile_record *truth)
{
    assert_int_equal(record->kind, truth->kind);
    assert_int_equal(record->cpu, truth->cpu);
    assert_int_equal(record->pid, truth->pid);
    assert_int_equal(record->tid, truth->tid);
    assert_int_equal(record->program, truth->program);
    assert_int_equal(record->counter, truth->counter);
    assert_true(record->frame_count <= truth->frame_count);
    for (size_t i = 0; i < record->frame_count; i++) {
        assert_int_equal(record->frames[i].cookie, truth->frames[i].cookie);
        assert_int_equal(record->frames[i].offset, truth->frames[i].offset);
        assert_int_equal(record->frames[i].in_kernel, truth->frames[i].in_kernel);
    }
}

static void assert_same(const struct records *records, size_t at, const struct records *truth, size_t from,
                        size_t count)
{
    assert_true(at <= records->count && count <= records->count - at);
    for (size_t i = 0; i < count && at + i < records->count; i++) {
        assert_starts_like(&records->items[at + i], &truth->items[from + i]);
        assert_int_equal(records->items[at + i].frame_count, truth->items[from + i].frame_count);
    }
}

TEST(a_sound_stream_of_any_word_size_and_byte_order_reads_back)
{
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        struct made made = make_stream(&seed);
        struct records records = decode(&made, made.bytes.size);
        assert_int_equal(records.count, made.records.count);
        assert_same(&records, 0, &made.records, 0, records.count);
        WISP_FREE_VECTOR(&records);
        free_made(&made);
    }
}

TEST(a_read_that_is_cut_anywhere_invents_nothing)
{
    uint64_t seed = 2;
    for (int round = 0; round < ROUNDS; round++) {
        struct made made = make_stream(&seed);
        size_t batch = random_below(&seed, BATCHES);
        size_t size = made.batch_offsets[batch];
        size_t beyond = random_below(&seed, made.batch_offsets[batch + 1] - size);
        struct records records = decode(&made, size + beyond);
        size_t certain = made.batch_records[batch];
        /* Until the next code shows, a dropped sample looks like one whose frames were cut off. */
        if (certain && beyond < 2 * made.word_size && made.records.items[certain - 1].kind == WISP_OPROFILE_UNMAPPED)
            certain--;
        assert_same(&records, 0, &made.records, 0, certain);
        assert_true(records.count <= made.batch_records[batch + 1]);
        for (size_t i = certain; i < records.count; i++)
            assert_starts_like(&records.items[i], &made.records.items[i]);
        WISP_FREE_VECTOR(&records);
        free_made(&made);
    }
}

static void damage(struct made *made, uint64_t *seed, size_t batch)
{
    size_t start = made->batch_offsets[batch];
    size_t size = made->batch_offsets[batch + 1] - start;
    if (random_below(seed, 2)) {
        mutate(seed, made->bytes.data + start, size);
        return;
    }
    /* Chance alone would hardly ever make a code. */
    for (size_t left = 1 + random_below(seed, 4); left > 0; left--) {
        size_t word = random_below(seed, size / made->word_size);
        store_number(made->bytes.data + start + word * made->word_size,
                     random_below(seed, 2) ? UINT64_MAX : random_below(seed, 16), made->word_size, made->big_endian);
    }
}

TEST(damage_spoils_no_batch_but_its_neighbours)
{
    uint64_t seed = 3;
    for (int round = 0; round < 4 * ROUNDS; round++) {
        struct made made = make_stream(&seed);
        size_t batch = 1 + random_below(&seed, BATCHES - 2);
        damage(&made, &seed, batch);
        struct records records = decode(&made, made.bytes.size);
        assert_same(&records, 0, &made.records, 0, made.batch_records[batch] - 1);
        size_t after = made.records.count - made.batch_records[batch + 2];
        assert_same(&records, records.count - after, &made.records, made.batch_records[batch + 2], after);
        WISP_FREE_VECTOR(&records);
        free_made(&made);
    }
}

/* One trace in the kernel. */
static struct records decode_trace(const uint64_t *addresses, size_t count)
{
    struct made made = {.word_size = 4};
    put_code(&made, CPU);
    put_word(&made, 0);
    put_code(&made, TRACE_BEGIN);
    put_code(&made, KERNEL_MODE);
    put_task(&made, &(struct wisp_oprofile_record){0});
    for (size_t i = 0; i < count; i++) {
        put_word(&made, addresses[i]);
        put_word(&made, 0);
    }
    struct records records = decode(&made, made.bytes.size);
    free_made(&made);
    assert_int_equal(records.count, 2);
    return records;
}

TEST(a_kernel_trace_has_its_sampled_address_once)
{
    static const uint64_t traces[][4] = {{0xa0, 0xa0, 0xb0}, {0xa0, 0x10c, 0xa0, 0xb0}};
    for (size_t i = 0; i < WISP_COUNT_OF(traces); i++) {
        struct records records = decode_trace(traces[i], 3 + i);
        const struct wisp_oprofile_record *sample = MUST(records.items) + 1;
        assert_int_equal(sample->frame_count, 2);
        assert_int_equal(sample->frames[0].offset, 0xa0);
        assert_int_equal(sample->frames[1].offset, 0xb0);
        WISP_FREE_VECTOR(&records);
    }
}

TEST(a_trace_beyond_the_limit_keeps_its_inner_frames)
{
    uint64_t addresses[2 * WISP_OPROFILE_MAX_FRAMES];
    for (size_t i = 0; i < WISP_COUNT_OF(addresses); i++)
        addresses[i] = i;
    struct records records = decode_trace(addresses, WISP_COUNT_OF(addresses));
    const struct wisp_oprofile_record *sample = MUST(records.items) + 1;
    assert_int_equal(sample->frame_count, WISP_OPROFILE_MAX_FRAMES);
    assert_int_equal(sample->frames[WISP_OPROFILE_MAX_FRAMES - 1].offset, WISP_OPROFILE_MAX_FRAMES - 1);
    WISP_FREE_VECTOR(&records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_stream_of_any_word_size_and_byte_order_reads_back),
        cmocka_unit_test(a_read_that_is_cut_anywhere_invents_nothing),
        cmocka_unit_test(damage_spoils_no_batch_but_its_neighbours),
        cmocka_unit_test(a_kernel_trace_has_its_sampled_address_once),
        cmocka_unit_test(a_trace_beyond_the_limit_keeps_its_inner_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
