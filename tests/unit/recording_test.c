/* What the writer is given, the reader gives back. With a file name, this writes the recording of every kind there. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/system.h"
#include "recordings.h"

#define SOURCES "source cycles unit0 pmu cycles 0 0 999\nsource wall unit1 clock cpu-clock 50 1000 0\n"
#define APP "image 0 /bin/app <> 0 0 0 0 0 <>\n"

static void assert_holds_every_kind(struct wisp_buffer file)
{
    struct reading reading = read_recording(bytes_of(&file));
    wisp_buffer_free(&file);
    assert_true(reading.succeeded);
    assert_int_equal(reading.segments, 2);
    assert_string_equal(reading.samples,
                        "t5000 w1 n1 pmu app/main 10/10 cpu0 [unknown]@4000000000000r [anon]@10000000000 "
                        "[vdso]@40000000rt [ext4]@100000t [kernel]@400r /lib/libz.so@1 end3\n"
                        "t100 w900 n1 clock app/worker 10/11 cpu1 blocked w+4/80 m+4/80r end0 job=a user= "
                        "by main p+4/80 m+4/80r end0\n"
                        "t90 w40 n1 clock app/worker 10/11 cpu1 runnable w+4/80 m+4/80r end0\n"
                        "timeless w5000 n50 pmu app/main 10/10 cpu-1 p+4/80 m+4/80r end0\n"
                        "t110 w2 n1 pmu app/main 10/10 cpu0 end6 arm64be pc=4000 r0=7 r31=ffffffffffffffff 000102\n"
                        "t200 w1 n1 pmu app/main 10/10 cpu0 b+4/80 end2 join1\n"
                        "t201 w1 n1 pmu app/main 10/10 cpu0 b+4/80 end2 join2\n"
                        "t300 w3 n1 clock other/child 20/21 cpu0 z+4/80 end1\n");
    assert_string_equal(reading.notes, SOURCES
                        "image 0 /lib/libz.so <0100fe> 70000 fedcba98 40 4 0 <> 1000:11000:500 2000:22000:600\n"
                        "image 1 [kernel] <> 0 0 0 0 0 <>\n"
                        "image 2 [ext4] <> 0 0 0 0 0 <>\n"
                        "image 3 [vdso] <> 0 0 0 0 0 <7f450046>\n"
                        "image 4 [anon] <> 0 0 0 0 10 <>\n"
                        "image 5 [unknown] <> 0 0 0 0 0 <>\n" APP "mapping 10 /lib/libz.so 7f0000001000 2000 1000 3 9\n"
                        "loss t7 pmu cpu2 30 4\n"
                        "loss t8 any cpu-1 1 0\n"
                        "marker t6 main frame 1\n"
                        "arc pmu main cpu3 n12 /lib/libz.so@1 [kernel]@400r\n" SOURCES APP);
    assert_string_equal(reading.joins, "join1 x+4/80 m+4/80r end0\n");
    assert_string_equal(reading.overview,
                        "host=board\nexit=3\npmu-no-interrupt 7 cause/so/fix 0-1,3\nprogress 400 350\n");
}

TEST(every_kind_reads_back)
{
    assert_holds_every_kind(recording_of_every_kind());
}

TEST(the_kept_file_of_format_1_opens_whole)
{
    assert_holds_every_kind(take_contents(open(TEST_DATA "/format-1.wisp", O_RDONLY)));
}

TEST(an_entry_given_twice_keeps_its_id)
{
    struct draft draft = draft_start();
    uint32_t stack = draft_stack(draft.writer, WISP_ENDING_WHOLE, "abc");
    wisp_writer_flush(draft.writer);
    assert_int_equal(draft_stack(draft.writer, WISP_ENDING_WHOLE, "abc"), stack);
    assert_int_not_equal(draft_stack(draft.writer, WISP_ENDING_NO_RULE, "abc"), stack);
    assert_int_equal(wisp_writer_thread(draft.writer, &(struct wisp_thread_entry){10, 10, "main", "app"}), 1);
    assert_int_equal(wisp_writer_thread(draft.writer, &(struct wisp_thread_entry){10, 10, "renamed", "app"}), 2);
    struct wisp_buffer file = draft_finish(&draft);
    wisp_buffer_free(&file);
}

static struct reading finish_and_read(struct draft *draft)
{
    WISP_SCOPED(wisp_buffer_free) struct wisp_buffer file = draft_finish(draft);
    struct reading reading = read_recording(bytes_of(&file));
    assert_true(reading.succeeded && !reading.is_damaged && !reading.is_truncated);
    return reading;
}

TEST(a_property_can_return_to_an_earlier_value)
{
    for (int segments = 1; segments <= 2; segments++) {
        struct draft draft = draft_start();
        wisp_writer_property(draft.writer, "stacks", "auto");
        wisp_writer_property(draft.writer, "stacks", "fp");
        wisp_writer_property(draft.writer, "stacks", "auto");
        if (segments == 2)
            wisp_writer_next_segment(draft.writer);
        assert_string_equal(finish_and_read(&draft).overview, "stacks=auto\nprogress 0 0\n");
    }
}

TEST(a_sample_with_an_empty_set_of_labels_is_kept)
{
    struct draft draft = draft_start();
    uint32_t labels = wisp_writer_labels(draft.writer, &(struct wisp_labels_entry){0});
    wisp_writer_sample(draft.writer, &(struct wisp_sample){1, 1, 1, 1, 1, .labels = labels});
    assert_string_equal(finish_and_read(&draft).samples, "t1 w1 n1 pmu app/main 10/10 cpu0 end0\n");
}

/* Writes a sample in which each field keeps its value half the time, and prints what it must read as. */
static void write_random_sample(uint64_t *seed, struct wisp_writer *writer, struct wisp_sample *sample,
                                uint64_t time_step, FILE *expected)
{
    sample->time += random_below(seed, 2) ? 1000 : random_number(seed);
    sample->time -= sample->time % time_step;
    sample->weight = random_below(seed, 2) ? sample->weight : random_number(seed);
    sample->count = random_below(seed, 2) ? sample->count : random_number(seed) | 1;
    sample->cpu = random_below(seed, 2) ? sample->cpu : (uint32_t)random_number(seed);
    uint32_t tid = random_below(seed, 3);
    sample->thread = wisp_writer_thread(writer, &(struct wisp_thread_entry){1, tid, "t", "p"});
    fprintf(expected, "t%" PRIu64 " w%" PRIu64 " n%" PRIu64 " pmu p/t 1/%" PRIu32 " cpu%d", sample->time,
            sample->weight, sample->count, tid, (int)sample->cpu);

    char names[8] = "";
    size_t depth = random_below(seed, sizeof(names));
    for (size_t i = depth; i > 0; i--) {
        names[i - 1] = (char)('a' + random_below(seed, 3));
        fprintf(expected, " %c+4/80%s", names[i - 1], i < depth ? "r" : "");
    }
    uint32_t ending = random_below(seed, WISP_ENDING_LIMIT);
    fprintf(expected, " end%" PRIu32 "\n", ending);
    sample->stack = draft_stack(writer, ending, names);
    wisp_writer_sample(writer, sample);
}

TEST(random_samples_read_back_across_chunks_and_segments)
{
    uint64_t seed = 1;
    struct draft draft = draft_start();
    struct capture expected;
    struct wisp_sample sample = {.count = 1, .source = 1};
    capture_start(&expected);
    for (int i = 1; i <= 10000; i++) {
        /* Whole microseconds have an encoding of their own. */
        write_random_sample(&seed, draft.writer, &sample, i < 5000 ? WISP_NS_PER_US : 1, expected.out);
        if (i % 3000 == 0)
            wisp_writer_next_segment(draft.writer);
        else if (random_below(&seed, 700) == 0)
            wisp_writer_flush(draft.writer);
    }
    struct reading reading = finish_and_read(&draft);
    assert_int_equal(reading.segments, 4);
    assert_true(strcmp(reading.samples, capture_end(&expected)) == 0);
}

TEST(a_segment_fills_up_with_samples_unless_it_has_joins)
{
    for (int joins = 0; joins <= 1; joins++) {
        struct draft draft = draft_start();
        if (joins)
            wisp_writer_new_join(draft.writer);
        assert_false(wisp_writer_segment_is_full(draft.writer));
        for (uint64_t time = 0; time < 40000; time++)
            wisp_writer_sample(draft.writer, &(struct wisp_sample){time, 1, 1, 1, .thread = 1});
        assert_int_equal(wisp_writer_segment_is_full(draft.writer), !joins);
        finish_and_read(&draft);
    }
}

TEST(a_failed_write_is_kept)
{
    WISP_SCOPED_FD fd = open("/dev/null", O_RDONLY);
    struct wisp_writer *writer = MUST(wisp_writer_new(fd));
    wisp_writer_finish(writer);
    assert_int_equal(wisp_writer_failure(writer), EBADF);
    assert_int_equal(wisp_writer_file_size(writer), 0);
    wisp_writer_free(writer);
}

int main(int argc, char **argv)
{
    if (argc == 2) {
        WISP_SCOPED(wisp_buffer_free) struct wisp_buffer file = recording_of_every_kind();
        WISP_SCOPED_FD fd = open(argv[1], O_WRONLY | O_CREAT | O_EXCL, 0644);
        return !wisp_write_fully(fd, file.data, file.size);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_reads_back),
        cmocka_unit_test(the_kept_file_of_format_1_opens_whole),
        cmocka_unit_test(an_entry_given_twice_keeps_its_id),
        cmocka_unit_test(a_property_can_return_to_an_earlier_value),
        cmocka_unit_test(a_sample_with_an_empty_set_of_labels_is_kept),
        cmocka_unit_test(random_samples_read_back_across_chunks_and_segments),
        cmocka_unit_test(a_segment_fills_up_with_samples_unless_it_has_joins),
        cmocka_unit_test(a_failed_write_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
