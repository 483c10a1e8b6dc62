/* Loaded profiles: their rows, trees and folded stacks tell one story. */
#include <fcntl.h>

#include "profile/rows.h"
#include "profile/tree.h"
#include "recordings.h"
#include "view/folded.h"

struct view {
    struct wisp_profile profile;
    struct wisp_selection selection;
};

static void view_close(struct view *view)
{
    wisp_selection_free(&view->selection);
    wisp_profile_free(&view->profile);
}

static void view_open(struct view *view, struct wisp_buffer file, struct wisp_filters filters)
{
    struct wisp_error error;
    WISP_SCOPED_FD fd = file_holding(bytes_of(&file));
    wisp_buffer_free(&file);
    memset(view, 0, sizeof(*view));
    assert_true(
        wisp_profile_load(&view->profile, fd, "test.wisp", &(struct wisp_load_options){.to = UINT64_MAX}, &error));
    assert_true(wisp_select(&view->selection, &view->profile, &filters, &error));
}

#define VIEW(name, file, ...)                 \
    WISP_SCOPED(view_close) struct view name; \
    view_open(&(name), file, (struct wisp_filters){__VA_ARGS__})

static const char *folded(const struct view *view)
{
    struct capture text;
    assert_true(wisp_write_folded(capture_start(&text), &view->selection));
    return capture_end(&text);
}

static struct wisp_row row_of(const struct view *view, const char *function)
{
    struct wisp_rows rows = {0};
    struct wisp_row found = {0};
    assert_true(wisp_make_rows(&view->selection, WISP_BY_FUNCTION, &rows));
    WISP_FOR_EACH (row, &rows)
        if (strcmp(view->profile.functions.items[row->item].name, function) == 0)
            found = *row;
    WISP_FREE_VECTOR(&rows);
    return found;
}

static void add_sample(struct draft *draft, uint32_t parent, const char *functions, uint64_t weight, uint32_t join)
{
    uint32_t stack = draft_stack(draft->writer, parent, functions);
    wisp_writer_sample(draft->writer, &(struct wisp_sample){1, weight, 1, 1, 1, 0, stack, .join = join});
}

TEST(folded_stacks_follow_weight_and_mark_cuts_and_joins)
{
    struct draft draft = draft_start();
    uint32_t kept = wisp_writer_new_join(draft.writer);
    uint32_t withdrawn = wisp_writer_new_join(draft.writer);
    wisp_writer_set_join(draft.writer, withdrawn, draft_stack(draft.writer, WISP_ENDING_WHOLE, "my"));
    add_sample(&draft, WISP_ENDING_COPY_ENDED, "bl", 300, kept);
    add_sample(&draft, WISP_ENDING_COPY_ENDED, "bl", 200, withdrawn);
    add_sample(&draft, WISP_ENDING_WHOLE, "m;", 100, 0);
    for (int i = 0; i < 3; i++)
        add_sample(&draft, WISP_ENDING_WHOLE, "m;", 0, 0);
    wisp_writer_set_join(draft.writer, kept, draft_stack(draft.writer, WISP_ENDING_WHOLE, "mx"));
    wisp_writer_set_join(draft.writer, withdrawn, 0);
    VIEW(view, draft_finish(&draft), 0);
    assert_string_equal(folded(&view), "m;x;[joined];b;l 3\nm;: 1\n[truncated];b;l 2\n");
    const uint64_t *reached = view.selection.reached;
    assert_true(reached[WISP_REACH_WHOLE] == 4 && reached[WISP_REACH_JOINED] == 1 && reached[WISP_REACH_CUT] == 1);
}

TEST(filters_choose_samples_and_say_when_they_match_none)
{
    VIEW(all, recording_of_every_kind(), 0);
    assert_int_equal(all.selection.total.samples, 54);
    assert_true(all.profile.lost == 31 && all.profile.throttled == 4);
    VIEW(worker, recording_of_every_kind(), .event = "wall", .thread = "worker");
    assert_int_equal(worker.selection.total.weight, 940);
    VIEW(other, recording_of_every_kind(), .process = "20");
    assert_string_equal(folded(&other), "z 1\n");
    VIEW(none, recording_of_every_kind(), .thread = "wroker");
    assert_int_equal(none.selection.total.samples, 0);
    assert_contains(MUST(wisp_findings_get(&none.selection.findings, WISP_NO_MATCH))->fix, "'worker'");
}

static void assert_rows_add_up(const struct view *view, uint64_t samples)
{
    for (unsigned grouping = 0; grouping < WISP_GROUPING_COUNT; grouping++) {
        struct wisp_rows rows = {0};
        uint64_t sum = 0;
        assert_true(wisp_make_rows(&view->selection, grouping, &rows));
        WISP_FOR_EACH (row, &rows) {
            assert_in_range(row->total.samples, row->self.samples, samples);
            assert_true(row == rows.items || row[-1].self.weight >= row->self.weight);
            sum += row->self.samples;
        }
        WISP_FREE_VECTOR(&rows);
        assert_int_equal(sum, samples);
    }
}

static void assert_tree_adds_up(const struct view *view, uint64_t samples)
{
    struct wisp_tree tree = {0};
    assert_true(wisp_make_call_tree(&view->selection, false, &tree));
    assert_int_equal(tree.items[0].total.samples, samples);
    WISP_FOR_EACH (node, &tree) {
        uint64_t sum = node->self.samples;
        for (uint32_t child = node->first_child; child; child = tree.items[child].next_sibling)
            sum += tree.items[child].total.samples;
        assert_int_equal(sum, node->total.samples);
    }
    WISP_FREE_VECTOR(&tree);
}

static void assert_views_add_up(const struct view *view, uint64_t samples)
{
    assert_rows_add_up(view, samples);
    assert_tree_adds_up(view, samples);
    uint64_t sum = 0;
    for (const char *count = folded(view); (count = strchr(count, ' ')); count++)
        sum += strtoull(count, NULL, 10);
    assert_int_equal(sum, samples);
}

TEST(random_recursive_stacks_add_up_in_every_view)
{
    enum {
        SAMPLES = 2000
    };
    uint64_t seed = 15;
    uint64_t in_a = 0;
    uint64_t under_a = 0;
    struct draft draft = draft_start();
    for (int i = 0; i < SAMPLES; i++) {
        char names[7] = "";
        size_t depth = 1 + random_below(&seed, sizeof(names) - 1);
        for (size_t n = 0; n < depth; n++)
            names[n] = (char)('a' + random_below(&seed, 4));
        in_a += names[depth - 1] == 'a';
        under_a += strchr(names, 'a') != NULL;
        if (i % 600 == 599)
            wisp_writer_next_segment(draft.writer);
        struct wisp_sample sample = {.weight = 7, .count = 1, .source = 1, .cpu = (uint32_t)i % 4};
        sample.thread = wisp_writer_thread(draft.writer, &(struct wisp_thread_entry){1, (uint32_t)i % 3, "t", "p"});
        sample.stack = draft_stack(draft.writer, random_below(&seed, 4), names);
        wisp_writer_sample(draft.writer, &sample);
    }
    VIEW(view, draft_finish(&draft), 0);
    assert_views_add_up(&view, SAMPLES);
    assert_int_equal(row_of(&view, "a").self.samples, in_a);
    assert_int_equal(row_of(&view, "a").total.weight, 7 * under_a);
}

TEST(the_kept_recording_of_a_real_program_has_its_numbers)
{
    VIEW(view, take_contents(open(TEST_DATA "/split.wisp", O_RDONLY)), 0);
    assert_null(wisp_findings_get(&view.selection.findings, WISP_DAMAGED_FILE));
    assert_null(wisp_findings_get(&view.selection.findings, WISP_TRUNCATED_FILE));
    assert_string_equal(wisp_overview_property(&view.profile.overview, WISP_PROPERTY_HOST), "board");
    assert_views_add_up(&view, 505);
    assert_int_equal(view.selection.reached[WISP_REACH_WHOLE], 505);
    assert_int_equal(row_of(&view, "heavy").total.samples, 304);
    assert_int_equal(row_of(&view, "medium").total.samples, 149);
    assert_int_equal(row_of(&view, "light").total.samples, 52);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_stacks_follow_weight_and_mark_cuts_and_joins),
        cmocka_unit_test(filters_choose_samples_and_say_when_they_match_none),
        cmocka_unit_test(random_recursive_stacks_add_up_in_every_view),
        cmocka_unit_test(the_kept_recording_of_a_real_program_has_its_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
