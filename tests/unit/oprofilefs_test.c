/* From the oprofile driver's records to raw events, and which of its counters count what. */
#include <fcntl.h>

#include "base/text.h"
#include "source/oprofilefs_tasks.h"
#include "support.h"

#define CAPTURE TEST_DATA "/../../../shared/lab/oprofilefs-2.6.32.bin"
#define SPLIT_COOKIE 0xc742a9b8U
#define OTHER_COOKIE 0xc7000000U
/* Above any that a kernel gives. */
#define NO_PID 5000000U

enum {
    WEIGHT = 1000,
    MOST_SEEN_FRAMES = 8
};

struct seen_sample {
    uint32_t source;
    bool in_kernel;
    size_t count;
    uint64_t offsets[MOST_SEEN_FRAMES];
};

/* Plays the recorder, for processes with one file each. */
struct bench {
    struct wisp_sampling sampling;
    struct wisp_oprofile_plan plan;
    struct wisp_oprofile_tasks tasks;
    struct wisp_raw_sink sink;
    uint64_t map_start;
    char path[WISP_TASK_NAME_SIZE], name[WISP_TASK_NAME_SIZE];
    size_t exits;
    WISP_VECTOR(struct seen_sample) samples;
};

static bool look_up(uint64_t cookie, char *path, size_t size)
{
    wisp_copy_text(path, size, cookie == SPLIT_COOKIE ? "/split" : "/gone/other (deleted)");
    return cookie == SPLIT_COOKIE || cookie == OTHER_COOKIE;
}

static void take_sample(struct bench *bench, const struct wisp_raw_sample *sample)
{
    struct wisp_addresses chain = sample->in_kernel ? sample->kernel_chain : sample->user_chain;
    struct seen_sample seen = {.source = sample->source, .in_kernel = sample->in_kernel, .count = chain.count};
    for (size_t i = 0; i < chain.count && i < MOST_SEEN_FRAMES; i++)
        seen.offsets[i] = chain.items[i] - (sample->in_kernel ? 0 : bench->map_start);
    assert_int_equal(sample->weight, WEIGHT);
    assert_true(WISP_PUSH(&bench->samples, seen));
}

static void take(void *context, const struct wisp_raw_event *event)
{
    struct bench *bench = context;
    bench->exits += event->kind == WISP_RAW_EXIT;
    if (event->kind == WISP_RAW_SAMPLE) {
        take_sample(bench, event->sample);
    } else if (event->kind == WISP_RAW_NAME) {
        wisp_copy_text(bench->name, sizeof(bench->name), event->name.text);
    } else if (event->kind == WISP_RAW_MAP) {
        bench->map_start = event->map.start - event->map.offset;
        wisp_copy_text(bench->path, sizeof(bench->path), event->map.path);
    }
}

static struct bench *new_bench(void)
{
    struct bench *bench = MUST(calloc(1, sizeof(*bench)));
    bench->sampling.event_count = 1;
    bench->plan = (struct wisp_oprofile_plan){.sampling = &bench->sampling, .layout.counters = 3, .thinning = 1};
    for (size_t i = 0; i < WISP_MAX_EVENTS; i++)
        bench->plan.lanes[i].weight = WEIGHT;
    bench->tasks.plan = &bench->plan;
    bench->tasks.jar.look_up = look_up;
    bench->sink = (struct wisp_raw_sink){take, bench};
    assert_true(wisp_family_init(&bench->tasks.family, (struct wisp_target){.kind = WISP_TARGET_SYSTEM}, 1));
    return bench;
}

static void free_bench(struct bench *bench)
{
    wisp_oprofile_tasks_free(&bench->tasks);
    WISP_FREE_VECTOR(&bench->samples);
    free(bench);
}

static void feed(struct bench *bench, const struct wisp_oprofile_record *record)
{
    wisp_oprofile_tasks_take(&bench->tasks, record, 1, 1, &bench->sink);
}

static void feed_batch(struct bench *bench, uint32_t cpu)
{
    feed(bench, &(struct wisp_oprofile_record){.kind = WISP_OPROFILE_BATCH, .cpu = cpu});
}

static struct wisp_oprofile_record sample_in(uint64_t program, uint32_t pid)
{
    return (struct wisp_oprofile_record){.kind = WISP_OPROFILE_SAMPLE,
                                         .pid = pid,
                                         .tid = pid,
                                         .program = program,
                                         .frame_count = 1,
                                         .frames = {{.cookie = program, .offset = 0x100}}};
}

/* Returns how many frames it kept. */
static size_t feed_sample(struct bench *bench, uint64_t program, uint32_t pid)
{
    struct wisp_oprofile_record record = sample_in(program, pid);
    bench->samples.count = 0;
    feed(bench, &record);
    assert_int_equal(bench->samples.count, 1);
    return MUST(bench->samples.items)->count;
}

static size_t count_like(const struct bench *bench, struct seen_sample like)
{
    size_t count = 0;
    WISP_FOR_EACH (seen, &bench->samples)
        count += seen->count == like.count && memcmp(seen->offsets, like.offsets, sizeof(like.offsets)) == 0;
    return count;
}

TEST(a_read_from_linux_2_6_32_gives_its_known_samples)
{
    int fd = open(CAPTURE, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        skip();
        return;
    }
    struct wisp_buffer capture = take_contents(fd);
    struct bench *bench = new_bench();
    struct wisp_oprofile_stream stream = wisp_oprofile_stream_over(bytes_of(&capture), 4, false);
    size_t anonymous = 0;
    for (struct wisp_oprofile_record record; wisp_oprofile_stream_next(&stream, &record);) {
        if (record.kind != WISP_OPROFILE_BATCH) {
            assert_true(record.kind == WISP_OPROFILE_SAMPLE && record.cpu == 0 && record.pid == 55 && record.tid == 55);
            anonymous += record.frame_count == 2 && record.frames[0].cookie == 0 &&
                         record.frames[0].offset == 0x20000000 && record.frames[1].offset == 0xe54;
            record.pid = record.tid = NO_PID;
        }
        feed(bench, &record);
    }
    assert_int_equal(stream.damaged_batches, 0);
    assert_int_equal(bench->samples.count, 361);
    assert_string_equal(bench->path, "/split");
    assert_string_equal(bench->name, "split");
    assert_int_equal(count_like(bench, (struct seen_sample){.count = 4, .offsets = {0x324, 0x618, 0x94c, 0xe54}}), 155);
    assert_int_equal(count_like(bench, (struct seen_sample){.count = 4, .offsets = {0x424, 0x624, 0x94c, 0xe54}}), 90);
    assert_int_equal(count_like(bench, (struct seen_sample){.count = 4, .offsets = {0x524, 0x62c, 0x94c, 0xe54}}), 54);
    assert_int_equal(anonymous, 30);
    assert_int_equal(count_like(bench, (struct seen_sample){.count = 0}), 30); /* the process and its memory are gone */

    size_t in_kernel = 0;
    size_t at_hottest = 0;
    WISP_FOR_EACH (seen, &bench->samples) {
        in_kernel += seen->in_kernel;
        at_hottest += seen->offsets[0] == 0xc00c570c;
        assert_true(!seen->in_kernel || (seen->count <= 4 && seen->offsets[1] != seen->offsets[0]));
    }
    assert_int_equal(in_kernel, 32);
    assert_int_equal(at_hottest, 27);
    free_bench(bench);
    wisp_buffer_free(&capture);
}

TEST(no_cpus_samples_from_before_an_exec_are_given_to_the_new_program)
{
    struct bench *bench = new_bench();
    feed_batch(bench, 1);
    feed_batch(bench, 0);
    assert_int_equal(feed_sample(bench, SPLIT_COOKIE, NO_PID), 1);
    for (uint32_t batch = 0; batch < 4; batch++) {
        feed_batch(bench, batch % 2);
        assert_int_equal(feed_sample(bench, OTHER_COOKIE, NO_PID), batch >= 2);
    }
    assert_int_equal(bench->tasks.tally.before_exec, 2);
    assert_string_equal(bench->path, "/gone/other");
    assert_string_equal(bench->name, "other");
    free_bench(bench);
}

TEST(a_chain_ends_before_a_stack_address_or_an_unknown_file)
{
    struct bench *bench = new_bench();
    for (uint64_t cookie = 0; cookie < 2; cookie++) {
        struct wisp_oprofile_record record = sample_in(SPLIT_COOKIE, NO_PID);
        record.frames[record.frame_count++] = (struct wisp_oprofile_frame){.cookie = cookie, .offset = 0xbefff000};
        record.frames[record.frame_count++] = record.frames[0];
        feed(bench, &record);
    }
    assert_int_equal(count_like(bench, (struct seen_sample){.count = 1, .offsets = {0x100}}), 2);
    free_bench(bench);
}

TEST(a_sample_goes_to_the_events_of_its_counter_and_mode)
{
    struct bench *bench = new_bench();
    bench->sampling.event_count = 3;
    bench->sampling.events[0].kernel_only = bench->sampling.events[1].user_only = true;
    bench->plan.lanes[2].counter = 2;
    struct wisp_oprofile_record record = sample_in(SPLIT_COOKIE, NO_PID);
    feed(bench, &record);
    record.counter = 5; /* of a second CPU that has folders of its own */
    feed(bench, &record);
    record.counter = 1;
    feed(bench, &record);
    assert_int_equal(bench->samples.count, 2);
    assert_int_equal(MUST(bench->samples.items)[0].source, 2);
    assert_int_equal(bench->samples.items[1].source, 3);
    free_bench(bench);
}

TEST(memory_stays_flat_while_processes_come_and_go)
{
    enum {
        SWEEPS = 200,
        PROCESSES_A_SWEEP = 20
    };
    struct bench *bench = new_bench();
    for (uint32_t sweep = 0; sweep < SWEEPS; sweep++) {
        for (uint32_t i = 0; i < PROCESSES_A_SWEEP; i++) {
            feed_batch(bench, 0);
            feed_sample(bench, SPLIT_COOKIE, NO_PID + sweep * PROCESSES_A_SWEEP + i);
        }
        wisp_oprofile_tasks_sweep(&bench->tasks, 1, &bench->sink);
        assert_int_equal(bench->tasks.all.count, PROCESSES_A_SWEEP);
        assert_int_equal(bench->tasks.by_tid.count, PROCESSES_A_SWEEP);
    }
    assert_int_equal(bench->exits, (SWEEPS - 1) * PROCESSES_A_SWEEP);
    assert_int_equal(bench->tasks.jar.paths.entries.count, 1);
    free_bench(bench);
}

TEST(every_cpu_type_has_a_cycle_counter_to_try)
{
    static const struct {
        const char *cpu_type, *machine;
        unsigned counters, cycle_counter, copies;
        uint32_t codes[3]; /* in the order of their trial */
    } cases[] = {
        {"arm/mrvl_pj4", "armv7l", 5, 0, 1, {0xfe, 0xff}},  {"arm/xscale2", "armv5tel", 5, 0, 1, {0xfe, 0xff}},
        {"arm/armv7-ca9", "armv7l", 7, 0, 1, {0xff, 0xfe}}, {"arm/armv6", "armv6l", 3, 2, 1, {0xff, 0xfe}},
        {"arm/mpcore", "armv6l", 20, 2, 4, {0xff, 0xfe}},   {"", "armv7l", 5, 0, 1, {0xff, 0xfe}},
        {"acme/rocket", "armv6l", 3, 2, 1, {0xff, 0xfe}},   {"i386/core_2", "i686", 2, 0, 1, {0x3c}},
        {"x86-64/family10", "x86_64", 4, 0, 1, {0x76}},     {"timer", "armv7l", 0, 0, 0, {0}},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(cases); i++) {
        struct wisp_oprofile_layout layout;
        unsigned choice = 0;
        for (; wisp_oprofile_layout(cases[i].cpu_type, cases[i].counters, cases[i].machine, choice, &layout);
             choice++) {
            assert_int_equal(layout.cycles_code, cases[i].codes[choice]);
            assert_int_equal(layout.cycle_counter, cases[i].cycle_counter);
            assert_int_equal(layout.copies, cases[i].copies);
        }
        assert_int_equal(cases[i].codes[choice], 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_from_linux_2_6_32_gives_its_known_samples),
        cmocka_unit_test(no_cpus_samples_from_before_an_exec_are_given_to_the_new_program),
        cmocka_unit_test(a_chain_ends_before_a_stack_address_or_an_unknown_file),
        cmocka_unit_test(a_sample_goes_to_the_events_of_its_counter_and_mode),
        cmocka_unit_test(memory_stays_flat_while_processes_come_and_go),
        cmocka_unit_test(every_cpu_type_has_a_cycle_counter_to_try),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
