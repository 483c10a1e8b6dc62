/* What keeps `top` in flat memory: its tally of endless functions, and the history of an endless recording. */
#include "profile/profile.h"
#include "profile/top_tally.h"
#include "recording/top_history.h"
#include "recording/writer.h"
#include "support.h"

enum {
    MOST_ROWS = 16385,
    MOST_HISTORY = 8 << 20
};

/* One sample in a segment of its own, whose stack is main and one more function. */
static void count_call(struct wisp_top_tally *tally, const char *name, uint64_t weight)
{
    struct wisp_image_entry images[] = {{.path = ""}, {.path = "/bin/app"}};
    struct wisp_function_entry functions[] = {{.name = ""}, {.image = 1, .name = "main"}, {.image = 1, .name = name}};
    struct wisp_frame_entry frames[] = {{0}, {.image = 1, .function = 1}, {.image = 1, .function = 2}};
    struct wisp_stack_entry stacks[] = {[WISP_ENDING_LIMIT] = {.frame = 1}, {.parent = WISP_ENDING_LIMIT, .frame = 2}};
    const struct wisp_segment segment = {
        .images.items = images, .functions.items = functions, .frames.items = frames, .stacks.items = stacks};
    const struct wisp_sample sample = {.weight = weight, .count = 1, .stack = WISP_ENDING_LIMIT + 1};
    assert_true(wisp_top_count(tally, &segment, &sample));
    wisp_top_end_segment(tally);
}

static uint64_t weight_of(const struct wisp_top_tally *tally, const char *name, enum wisp_top_measure measure,
                          unsigned intervals)
{
    WISP_FOR_EACH (row, &tally->rows)
        if (strcmp((*row)->name, name) == 0)
            return wisp_top_over(&(*row)->weights[measure], intervals);
    return UINT64_MAX;
}

TEST(hot_rows_stay_exact_among_endless_cold_ones)
{
    struct wisp_top_tally tally = {0};
    for (unsigned i = 0; i < 50000; i++) {
        char name[16];
        snprintf(name, sizeof(name), "cold_%u", i);
        count_call(&tally, name, 1);
        count_call(&tally, "hot", 2);
        assert_in_range(tally.rows.count, 1, MOST_ROWS);
        if (i % 5000 == 0)
            wisp_top_next_interval(&tally);
    }
    assert_int_equal(weight_of(&tally, "hot", WISP_TOP_SELF, 0), 100000);
    assert_int_equal(weight_of(&tally, "main", WISP_TOP_TOTAL, 0), 150000);
    wisp_top_tally_free(&tally);
}

TEST(old_intervals_drop_out_and_recursion_counts_once)
{
    struct wisp_top_tally tally = {0};
    for (uint64_t weight = 1; weight <= 1000; weight *= 10) {
        wisp_top_next_interval(&tally);
        count_call(&tally, "main", weight);
    }
    assert_int_equal(weight_of(&tally, "main", WISP_TOP_TOTAL, 1), 1000);
    assert_int_equal(weight_of(&tally, "main", WISP_TOP_TOTAL, WISP_TOP_RECENT_INTERVALS), 1110);
    assert_int_equal(weight_of(&tally, "main", WISP_TOP_TOTAL, 0), 1111);
    wisp_top_tally_free(&tally);
}

/* About 4 KiB a sample, which are at the times from 1 on. */
static int record_samples(unsigned count, unsigned samples_of_segment)
{
    static char label[4096];
    int fd = file_holding(BYTES(""));
    struct wisp_writer *writer = MUST(wisp_writer_new(fd));
    uint32_t event = wisp_writer_event(writer, &(struct wisp_event_entry){"cycles", WISP_UNIT_EVENTS});
    uint32_t source =
        wisp_writer_source(writer, &(struct wisp_source_entry){.event = event, .name = "pmu", .measured = "cycles"});
    memset(label, 'x', sizeof(label) - 1);
    for (unsigned i = 1; i <= count; i++) {
        uint32_t thread = wisp_writer_thread(writer, &(struct wisp_thread_entry){1, 1, "app", "app"});
        wisp_writer_marker(writer, &(struct wisp_marker){.text = label});
        wisp_writer_sample(
            writer, &(struct wisp_sample){
                        .time = i * WISP_NS_PER_SECOND, .weight = 1, .count = 1, .source = source, .thread = thread});
        wisp_writer_flush(writer);
        if (i % samples_of_segment == 0)
            wisp_writer_next_segment(writer);
    }
    wisp_writer_free(writer);
    assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
    return fd;
}

/* Checks that what is saved is sound, and returns the time of its last sample in seconds. */
static uint64_t save_and_load(struct wisp_history *history, int recording)
{
    struct wisp_buffer piece = {0};
    for (bool is_first = true; wisp_read_piece(recording, is_first, &piece); is_first = false)
        wisp_history_add(history, &piece);
    wisp_buffer_free(&piece);
    close(recording);

    WISP_SCOPED_FD saved = file_holding(BYTES(""));
    assert_true(wisp_history_save(history, saved));
    assert_in_range(lseek(saved, 0, SEEK_CUR), 1, MOST_HISTORY);
    assert_int_equal(lseek(saved, 0, SEEK_SET), 0);
    struct wisp_profile profile = {0};
    struct wisp_error error;
    assert_true(wisp_profile_load(&profile, saved, "saved", &(struct wisp_load_options){.to = UINT64_MAX}, &error));
    assert_int_equal(profile.overview.findings.count, 0);
    uint64_t seconds = profile.duration / WISP_NS_PER_SECOND;
    wisp_profile_free(&profile);
    wisp_history_free(history);
    return seconds;
}

TEST(the_latest_segments_are_saved)
{
    struct wisp_history history = {0};
    assert_int_equal(save_and_load(&history, record_samples(3005, 20)), 3005);
    assert_true(history.lacks_start && !history.lacks_end);
}

TEST(an_endless_segment_is_cut_soundly)
{
    struct wisp_history history = {0};
    assert_in_range(save_and_load(&history, record_samples(3000, 10000)), 200, 1024);
    assert_true(history.lacks_end);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hot_rows_stay_exact_among_endless_cold_ones),
        cmocka_unit_test(old_intervals_drop_out_and_recursion_counts_once),
        cmocka_unit_test(the_latest_segments_are_saved),
        cmocka_unit_test(an_endless_segment_is_cut_soundly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
