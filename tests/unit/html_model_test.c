/* The rows of a page's timeline. */
#include "view/html_model.h"

#include "recordings.h"

enum {
    TIMES = 99000 /* each a microsecond, which is then the finest tick */
};

/* Each stack in turn is sampled at every time, so the samples are not in order. */
static struct wisp_buffer recording_of(const char *functions, unsigned passes)
{
    struct draft draft = draft_start();
    for (unsigned pass = 0; pass < passes; pass++) {
        for (const char *function = functions; *function; function++) {
            uint32_t stack = draft_stack(draft.writer, WISP_ENDING_WHOLE, (char[]){*function, '\0'});
            for (uint64_t time = 0; time < TIMES; time++)
                wisp_writer_sample(draft.writer,
                                   &(struct wisp_sample){time * WISP_NS_PER_US, 1, 1, 1, 1, 0, stack, .join = 0});
        }
    }
    return draft_finish(&draft);
}

static void assert_rows(const char *functions, unsigned passes, uint64_t times_per_tick)
{
    const struct wisp_load_options options = {.to = UINT64_MAX, .keeps_moments = true};
    WISP_SCOPED(wisp_buffer_free) struct wisp_buffer file = recording_of(functions, passes);
    WISP_SCOPED_FD fd = file_holding(bytes_of(&file));
    WISP_SCOPED(wisp_profile_free) struct wisp_profile profile = {0};
    WISP_SCOPED(wisp_selection_free) struct wisp_selection selection = {0};
    WISP_SCOPED(wisp_html_model_free) struct wisp_html_model model = {0};
    struct wisp_error error;
    assert_true(wisp_profile_load(&profile, fd, "test.wisp", &options, &error));
    assert_true(wisp_select(&selection, &profile, &(struct wisp_filters){0}, &error));
    assert_true(wisp_html_model_of_profile(&model, &selection));

    size_t stacks = strlen(functions);
    assert_int_equal(model.tick, times_per_tick * WISP_NS_PER_US);
    assert_int_equal(model.samples.count, stacks * TIMES / times_per_tick);
    for (size_t i = 0; i < model.samples.count; i++) {
        assert_int_equal(model.samples.items[i].tick, i / stacks);
        assert_int_equal(model.samples.items[i].amount.samples, passes * times_per_tick);
    }
}

TEST(samples_that_agree_share_a_row_and_the_rows_are_by_tick)
{
    assert_rows("ab", 2, 1);
}

TEST(over_a_million_rows_get_a_coarser_tick)
{
    assert_rows("abcdefghijk", 1, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_that_agree_share_a_row_and_the_rows_are_by_tick),
        cmocka_unit_test(over_a_million_rows_get_a_coarser_tick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
