/* The tables of the web page: every sample keeps its time, within the steps of the timeline. */
#include "recordings.h"
#include "view/html_model.h"

struct loaded {
    struct wisp_profile profile;
    struct wisp_selection selection;
    struct wisp_html_model model;
};

static void unload(struct loaded *loaded)
{
    wisp_html_model_free(&loaded->model);
    wisp_selection_free(&loaded->selection);
    wisp_profile_free(&loaded->profile);
}

static void load(struct loaded *loaded, struct wisp_buffer file)
{
    struct wisp_error error;
    WISP_SCOPED_FD fd = file_holding(bytes_of(&file));
    wisp_buffer_free(&file);
    struct wisp_load_options options = {.to = UINT64_MAX, .keeps_moments = true};
    assert_true(wisp_profile_load(&loaded->profile, fd, "test.wisp", &options, &error));
    assert_true(wisp_select(&loaded->selection, &loaded->profile, &(struct wisp_filters){0}, &error));
    assert_true(wisp_html_model_of_profile(&loaded->model, &loaded->selection));
}

TEST(the_moments_of_all_segments_add_up_to_their_cells)
{
    WISP_SCOPED(unload) struct loaded loaded = {0};
    load(&loaded, recording_of_every_kind());
    assert_true(loaded.profile.cells.count > 1);
    for (size_t cell = 0; cell < loaded.profile.cells.count; cell++) {
        struct wisp_amount sum = {0};
        WISP_FOR_EACH (moment, &loaded.profile.moments)
            if (moment->cell == cell)
                wisp_amount_add(&sum, moment->amount);
        assert_memory_equal(&sum, &loaded.profile.cells.items[cell].amount, sizeof(sum));
    }
}

TEST(too_many_rows_make_the_steps_longer_and_lose_no_sample)
{
    static const char *const functions[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"};
    enum {
        STEPS = 90000,
        STACKS = WISP_COUNT_OF(functions),
        MERGED = 10
    };
    struct draft draft = draft_start();
    uint32_t stacks[STACKS];
    for (size_t i = 0; i < STACKS; i++)
        stacks[i] = draft_stack(draft.writer, WISP_ENDING_WHOLE, functions[i]);
    for (uint64_t step = 0; step < STEPS; step++)
        for (size_t i = 0; i < STACKS; i++)
            wisp_writer_sample(draft.writer, &(struct wisp_sample){.time = step * WISP_NS_PER_MS,
                                                                   .weight = 1,
                                                                   .count = 1,
                                                                   .source = 1,
                                                                   .thread = 1,
                                                                   .stack = stacks[i]});
    WISP_SCOPED(unload) struct loaded loaded = {0};
    load(&loaded, draft_finish(&draft));
    const struct wisp_html_model *model = &loaded.model;
    assert_int_equal(model->tick, MERGED * WISP_NS_PER_MS);
    assert_int_equal(model->tick_count, STEPS / MERGED);
    assert_int_equal(model->samples.count, STEPS / MERGED * STACKS);
    for (size_t i = 0; i < model->samples.count; i++)
        assert_true(model->samples.items[i].tick == i / STACKS && model->samples.items[i].amount.samples == MERGED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_moments_of_all_segments_add_up_to_their_cells),
        cmocka_unit_test(too_many_rows_make_the_steps_longer_and_lose_no_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
