/* Threads and mappings as raw events leave them. */
#include "recorder/processes.h"

#include "support.h"

enum {
    PAGE = 0x1000
};

static struct wisp_images images;
static struct wisp_processes processes;
static size_t ended;

static void retire(void *context, struct wisp_live_image *image)
{
    (void)context;
    wisp_image_free(image);
}

static void count_ended(void *context, const struct wisp_process *process, const struct wisp_mapping *mapping)
{
    (void)context, (void)process, (void)mapping;
    ended++;
}

static void start(void)
{
    images = (struct wisp_images){.retire = retire};
    processes = (struct wisp_processes){.images = &images, .mapping_ended = count_ended};
    ended = 0;
}

static void finish(void)
{
    wisp_processes_destroy(&processes);
    wisp_images_destroy(&images);
}

/* As found in /proc, so that no file is opened. */
static void map(uint32_t pid, uint64_t page, uint64_t pages, uint64_t inode, uint64_t offset)
{
    struct wisp_raw_event event = {
        WISP_RAW_MAP, .pid = pid, .tid = pid,
        .map = {page * PAGE, pages * PAGE, offset, "/none/lib.so", {1, 1, inode}, .preexisting = true}};
    assert_non_null(wisp_processes_map(&processes, &event, 1, 0));
}

static struct wisp_thread *name(uint32_t pid, uint32_t tid, const char *text, bool by_exec)
{
    struct wisp_raw_event event = {WISP_RAW_NAME, .pid = pid, .tid = tid, .name = {text, by_exec}};
    return MUST(wisp_processes_rename(&processes, &event));
}

static struct wisp_thread *spawn(uint32_t pid, uint32_t tid, uint32_t parent)
{
    struct wisp_raw_event event = {WISP_RAW_FORK, .pid = pid, .tid = tid, .parent = {parent, parent}};
    return MUST(wisp_processes_fork(&processes, &event, 1));
}

static uint64_t inode_at(uint32_t tid, uint64_t page)
{
    const struct wisp_mapping *mapping =
        wisp_process_mapping_at(MUST(wisp_processes_find(&processes, tid))->process, page * PAGE);
    return mapping ? mapping->file.inode : 0;
}

TEST(each_page_belongs_to_the_latest_mapping_over_it)
{
    enum {
        PAGES = 48
    };
    uint64_t seed = 10;
    uint64_t inodes[PAGES] = {0};
    uint64_t offsets[PAGES] = {0};
    start();
    for (int round = 0; round < 1000; round++) {
        size_t first = random_below(&seed, PAGES);
        size_t count = 1 + random_below(&seed, WISP_MIN(PAGES - first, 12));
        uint64_t inode = 1 + random_below(&seed, 5);
        uint64_t offset = (uint64_t)random_below(&seed, 100) * PAGE;
        map(1, first, count, inode, offset);
        for (size_t i = 0; i < count; i++) {
            inodes[first + i] = inode;
            offsets[first + i] = offset + i * PAGE;
        }
        const struct wisp_process *process = MUST(wisp_processes_find(&processes, 1))->process;
        for (size_t page = 0; page < PAGES; page++) {
            const struct wisp_mapping *mapping = wisp_process_mapping_at(process, page * PAGE);
            assert_int_equal(mapping ? mapping->image->identity.inode : 0, inodes[page]);
            assert_int_equal(mapping ? mapping->offset + page * PAGE - mapping->start : 0, offsets[page]);
        }
    }
    finish();
}

TEST(a_thread_shares_mappings_and_a_child_copies_them)
{
    start();
    name(1, 1, "shell", true);
    map(1, 1, 1, 50, 0);
    assert_string_equal(spawn(1, 2, 1)->name, "shell");
    assert_string_equal(spawn(3, 3, 1)->process->name, "shell");
    map(1, 1, 1, 60, 0);
    assert_int_equal(inode_at(2, 1), 60);
    assert_int_equal(inode_at(3, 1), 50);
    assert_string_equal(name(1, 2, "worker", false)->process->name, "shell");
    finish();
}

TEST(exec_ends_the_mappings_and_the_other_threads)
{
    start();
    map(1, 1, 1, 50, 0);
    spawn(1, 2, 1);
    wisp_processes_exit(&processes, 1, 1); /* as when another thread calls it */
    assert_string_equal(name(1, 1, "next", true)->process->name, "next");
    wisp_processes_forget_exited(&processes, WISP_NS_PER_SECOND);
    assert_int_equal(inode_at(1, 1), 0);
    assert_int_equal(ended, 1);
    assert_null(wisp_processes_find(&processes, 2));
    finish();
}

TEST(a_process_lasts_a_moment_longer_than_its_last_thread)
{
    start();
    map(1, 1, 1, 50, 0);
    spawn(1, 2, 1);
    wisp_processes_exit(&processes, 1, 1);
    wisp_processes_exit(&processes, 2, WISP_NS_PER_SECOND);
    wisp_processes_forget_exited(&processes, WISP_NS_PER_SECOND + WISP_NS_PER_MS);
    assert_int_equal(inode_at(2, 1), 50);
    wisp_processes_forget_exited(&processes, 2 * WISP_NS_PER_SECOND);
    wisp_processes_forget_exited(&processes, 3 * WISP_NS_PER_SECOND);
    assert_int_equal(processes.threads.count, 0);
    assert_int_equal(ended, 1);
    finish();
}

TEST(an_id_that_is_used_again_inherits_nothing_from_its_last_owner)
{
    start();
    name(1, 1, "parent", true);
    map(5, 1, 1, 50, 0);
    wisp_processes_exit(&processes, 5, 1);
    assert_string_equal(spawn(5, 5, 1)->name, "parent");
    wisp_processes_forget_exited(&processes, WISP_NS_PER_SECOND);
    assert_int_equal(inode_at(5, 1), 0);
    finish();
}

/* After lost records, events can come in any order. */
TEST(senseless_events_leave_the_tables_consistent)
{
    uint64_t seed = 11;
    start();
    for (uint64_t time = 0; time < 5000 * WISP_NS_PER_MS; time += WISP_NS_PER_MS) {
        uint32_t pid = random_below(&seed, 5);
        uint32_t tid = random_below(&seed, 10);
        uint32_t action = random_below(&seed, 4);
        if (action == 0)
            assert_int_equal(spawn(pid, tid, random_below(&seed, 10))->process->pid, pid);
        else if (action == 1)
            assert_int_equal(name(pid, tid, "name", random_below(&seed, 4) == 0)->tid, tid);
        else if (action == 2)
            map(pid, tid, 2, 1 + tid % 3, 0);
        else
            wisp_processes_exit(&processes, tid, time);
        wisp_processes_forget_exited(&processes, time);
        assert_int_equal(processes.by_tid.count, processes.threads.count);
        for (size_t i = 0; i < processes.threads.count; i++)
            assert_ptr_equal(wisp_processes_find(&processes, processes.threads.items[i]->tid),
                             processes.threads.items[i]);
    }
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_page_belongs_to_the_latest_mapping_over_it),
        cmocka_unit_test(a_thread_shares_mappings_and_a_child_copies_them),
        cmocka_unit_test(exec_ends_the_mappings_and_the_other_threads),
        cmocka_unit_test(a_process_lasts_a_moment_longer_than_its_last_thread),
        cmocka_unit_test(an_id_that_is_used_again_inherits_nothing_from_its_last_owner),
        cmocka_unit_test(senseless_events_leave_the_tables_consistent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
