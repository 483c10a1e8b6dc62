/* The rule by which frames read from a live stack count for samples whose copy ended early. */
#include "process.h"
#include "recorder/joins.h"

enum {
    TID = 7,
    CUT_SLOT = 3,    /* the last word of the copy */
    CALLER_SLOT = 7, /* the return address beyond it */
};

struct scene {
    struct process process;
    struct wisp_joins joins;
};

static void scene_close(struct scene *scene)
{
    process_close(&scene->process);
    wisp_joins_free(&scene->joins);
}

static void scene_open(struct scene *scene)
{
    struct process *process = &scene->process;
    scene->joins = (struct wisp_joins){0};
    process_open(process, EM_X86_64, EH_FRAME);
    process->memory.copy.size = (CUT_SLOT + 1) * sizeof(uint64_t);
    set_slot(process, CUT_SLOT, return_into(process, PLAIN));
    set_slot(process, CALLER_SLOT, return_into(process, OTHER));
    set_slot(process, CALLER_SLOT + 4, return_into(process, START));
}

#define SCENE(name)                             \
    WISP_SCOPED(scene_close) struct scene name; \
    scene_open(&(name))

static uint32_t sample(struct scene *scene, uint32_t tid)
{
    struct process *process = &scene->process;
    assert_int_equal(process_walk(process, address_of(PLAIN) + 8), WISP_ENDING_COPY_ENDED);
    return wisp_joins_note_cut(&scene->joins, tid, &process->walk, &process->items[process->frames.count - 1]);
}

/* Reads the live stack while one of its words is another. */
static enum wisp_join_news read_with(struct scene *scene, size_t slot, uint64_t word)
{
    struct process *process = &scene->process;
    uint8_t stack[sizeof(process->stack)];
    memcpy(stack, process->stack, sizeof(stack));
    store_number(stack + slot * sizeof(word), word, sizeof(word), false);
    struct wisp_memory live = {.copy_address = STACK, .copy = {stack, sizeof(stack)}};
    process->frames.count = 0;
    return wisp_joins_read(&scene->joins, MUST(wisp_joins_next_fresh(&scene->joins)), &live, &process->space,
                           &process->frames);
}

static void confirm(struct scene *scene)
{
    for (int reads = 1; reads <= 16; reads++) {
        assert_int_equal(sample(scene, TID), 1);
        assert_int_equal(scene->joins.joined_samples, 0);
        assert_int_equal(read_with(scene, 0, 0), reads < 16 ? WISP_JOIN_UNDECIDED : WISP_JOIN_COUNTS);
    }
}

TEST(a_join_counts_after_16_agreeing_reads)
{
    SCENE(scene);
    confirm(&scene);
    assert_string_equal(frame_names(&scene.process.frames), "plain other start");
    assert_int_equal(scene.joins.joined_samples, 16);
    sample(&scene, TID);
    assert_int_equal(scene.joins.joined_samples, 17);
}

TEST(cuts_share_a_join_and_a_read_only_within_a_thread)
{
    SCENE(scene);
    assert_int_equal(sample(&scene, TID), 1);
    assert_int_equal(sample(&scene, TID + 1), 2);
    assert_int_equal(sample(&scene, TID), 1);
    assert_non_null(wisp_joins_next_fresh(&scene.joins));
    assert_non_null(wisp_joins_next_fresh(&scene.joins));
    assert_null(wisp_joins_next_fresh(&scene.joins));
}

TEST(a_thread_that_ends_takes_only_its_own_joins_with_it)
{
    SCENE(scene);
    sample(&scene, TID + 1);
    sample(&scene, TID);
    wisp_joins_forget_thread(&scene.joins, TID + 1);
    assert_int_equal(scene.joins.all.count, 1);
    assert_int_equal(read_with(&scene, 0, 0), WISP_JOIN_UNDECIDED);
    assert_null(wisp_joins_next_fresh(&scene.joins));
    assert_int_equal(sample(&scene, TID), 2);
    assert_int_equal(scene.joins.all.items[0].agreeing_reads, 1);
    assert_int_equal(sample(&scene, TID + 1), 3);
}

TEST(another_caller_withdraws_a_join_for_good)
{
    SCENE(scene);
    confirm(&scene);
    sample(&scene, TID);
    assert_int_equal(read_with(&scene, CALLER_SLOT, return_into(&scene.process, PLAIN)), WISP_JOIN_WITHDRAWN);
    assert_int_equal(scene.joins.joined_samples, 0);
    assert_int_equal(sample(&scene, TID), 0);
}

TEST(reads_of_a_stack_that_has_moved_on_decide_nothing)
{
    SCENE(scene);
    for (int reads = 0; reads < 40; reads++) {
        sample(&scene, TID);
        assert_int_equal(read_with(&scene, reads % 2 ? CUT_SLOT : CALLER_SLOT, 0), WISP_JOIN_UNDECIDED);
    }
    confirm(&scene);
}

/* No call in this program names a function, so a chain that is one frame longer has one more odd call. */
static enum wisp_join_news read_stale(struct scene *scene)
{
    set_slot(&scene->process, CALLER_SLOT + 8, return_into(&scene->process, START));
    sample(scene, TID);
    return read_with(scene, CALLER_SLOT + 4, return_into(&scene->process, PLAIN));
}

TEST(reads_with_more_odd_calls_are_put_up_with_only_while_rare)
{
    SCENE(scene);
    confirm(&scene);
    for (int reads = 1; reads <= 3; reads++)
        assert_int_equal(read_stale(&scene), reads < 3 ? WISP_JOIN_UNDECIDED : WISP_JOIN_WITHDRAWN);
    assert_int_equal(scene.joins.joined_samples, 0);
}

TEST(two_stale_reads_may_come_first)
{
    SCENE(scene);
    read_stale(&scene);
    read_stale(&scene);
    confirm(&scene);
    assert_string_equal(frame_names(&scene.process.frames), "plain other start");
    assert_int_equal(read_stale(&scene), WISP_JOIN_WITHDRAWN);
}

TEST(three_first_reads_are_taken_for_another_caller)
{
    SCENE(scene);
    for (int reads = 0; reads < 3; reads++)
        read_stale(&scene);
    sample(&scene, TID);
    assert_int_equal(read_with(&scene, 0, 0), WISP_JOIN_WITHDRAWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_join_counts_after_16_agreeing_reads),
        cmocka_unit_test(cuts_share_a_join_and_a_read_only_within_a_thread),
        cmocka_unit_test(a_thread_that_ends_takes_only_its_own_joins_with_it),
        cmocka_unit_test(another_caller_withdraws_a_join_for_good),
        cmocka_unit_test(reads_of_a_stack_that_has_moved_on_decide_nothing),
        cmocka_unit_test(reads_with_more_odd_calls_are_put_up_with_only_while_rare),
        cmocka_unit_test(two_stale_reads_may_come_first),
        cmocka_unit_test(three_first_reads_are_taken_for_another_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
