#include "source/ptrace_tasks.h"

#include <sys/resource.h>

enum {
    SCHEDSTAT_SIZE = 96,
    MOST_DESCRIPTORS = 1 << 16
};

static bool reread_schedule(int fd, struct wisp_schedule *schedule)
{
    char text[SCHEDSTAT_SIZE];
    if (!wisp_reread_text(fd, text, sizeof(text)))
        return false;
    char *next = text;
    schedule->cpu_time = strtoull(next, &next, 10);
    schedule->wait_time = strtoull(next, &next, 10);
    schedule->turns = strtoull(next, &next, 10);
    return true;
}

/* Half are left for the files of the profiled programs. */
static int raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    rlim_t allowed = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    return (int)WISP_MIN(allowed / 2, MOST_DESCRIPTORS);
}

void wisp_tasks_init(struct wisp_traced_tasks *tasks)
{
    /* Some kernels have the file, and only zeros in it. */
    struct wisp_schedule own;
    WISP_SCOPED_FD fd = wisp_open_task_file((uint32_t)getpid(), (uint32_t)getpid(), "schedstat");
    *tasks = (struct wisp_traced_tasks){.has_schedstat = reread_schedule(fd, &own) && own.turns > 0,
                                        .descriptor_limit = raise_descriptor_limit()};
}

void wisp_tasks_destroy(struct wisp_traced_tasks *tasks)
{
    while (tasks->threads.count > 0)
        wisp_tasks_remove(tasks, tasks->threads.items[tasks->threads.count - 1]);
    WISP_FREE_VECTOR(&tasks->threads);
    wisp_map_free(&tasks->by_tid);
}

struct wisp_traced_thread *wisp_tasks_find(const struct wisp_traced_tasks *tasks, uint32_t tid)
{
    uint32_t place = wisp_map_get(&tasks->by_tid, tid, 0);
    return place ? tasks->threads.items[place - 1] : NULL;
}

/* The main thread is not enough: one that had exited before the attach is not traced. */
static struct wisp_traced_process *find_process(const struct wisp_traced_tasks *tasks, uint32_t pid)
{
    WISP_FOR_EACH (thread, &tasks->threads)
        if ((*thread)->process->pid == pid)
            return (*thread)->process;
    return NULL;
}

struct wisp_traced_thread *wisp_tasks_add(struct wisp_traced_tasks *tasks, uint32_t pid, uint32_t tid)
{
    struct wisp_traced_process *known = find_process(tasks, pid);
    struct wisp_traced_process *made = known ? NULL : calloc(1, sizeof(*made));
    struct wisp_traced_thread *thread = calloc(1, sizeof(*thread));
    uint32_t place = (uint32_t)tasks->threads.count + 1;
    if (!thread || !(known || made) || !WISP_RESERVE(&tasks->threads, place) ||
        !wisp_map_put(&tasks->by_tid, tid, 0, place)) {
        free(made);
        free(thread);
        return NULL;
    }
    if (made)
        *made = (struct wisp_traced_process){.pid = pid, .mappings_may_differ = true};
    *thread = (struct wisp_traced_thread){
        .tid = tid, .place = place, .process = known ? known : made, .stat_fd = -1, .schedstat_fd = -1};
    thread->process->thread_count++;
    tasks->threads.items[tasks->threads.count++] = thread;
    wisp_tasks_begin_account(tasks, thread);
    return thread;
}

void wisp_tasks_begin_account(struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread)
{
    uint64_t cpu_time = tasks->cpu_time;
    wisp_tasks_read_status(tasks, thread);
    wisp_tasks_read_schedule(tasks, thread);
    tasks->cpu_time = cpu_time;
    thread->weigher =
        (struct wisp_weigher){.cpu_time = thread->schedule.cpu_time, .kernel_time = thread->status.system_time};
    thread->seen_at = wisp_now();
}

void wisp_tasks_remove(struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread)
{
    struct wisp_traced_thread *last = tasks->threads.items[--tasks->threads.count];
    last->place = thread->place;
    tasks->threads.items[last->place - 1] = last;
    wisp_map_probe(&tasks->by_tid, last->tid, 0)->value = last->place;
    wisp_map_remove(&tasks->by_tid, thread->tid, 0);

    wisp_drop_fd(&thread->stat_fd);
    wisp_drop_fd(&thread->schedstat_fd);
    if (--thread->process->thread_count == 0)
        free(thread->process);
    free(thread);
}

static int open_once(const struct wisp_traced_thread *thread, const char *name, int *fd)
{
    if (*fd < 0)
        *fd = wisp_open_task_file(thread->process->pid, thread->tid, name);
    return *fd;
}

static void close_if_scarce(const struct wisp_traced_tasks *tasks, int *fd)
{
    if (*fd >= tasks->descriptor_limit)
        wisp_drop_fd(fd);
}

bool wisp_tasks_read_status(const struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread)
{
    bool was_read = wisp_reread_task_status(open_once(thread, "stat", &thread->stat_fd), &thread->status);
    close_if_scarce(tasks, &thread->stat_fd);
    return was_read;
}

/* The kernel shows the exact clock of another process, but not of its threads. With one thread they are the same. */
static uint64_t used_by_other_clocks(struct wisp_traced_thread *thread)
{
    struct wisp_traced_process *process = thread->process;
    uint64_t coarse = thread->status.user_time + thread->status.system_time;
    uint64_t used = coarse - WISP_MIN(coarse, thread->coarse_reading);
    thread->coarse_reading = coarse;

    bool is_alone = process->thread_count == 1 && thread->status.thread_count == 1;
    uint64_t exact = is_alone ? wisp_process_cpu_time(process->pid) : 0;
    if (exact && process->clock_reading)
        used = exact - WISP_MIN(exact, process->clock_reading);
    process->clock_reading = exact;
    return used;
}

bool wisp_tasks_read_schedule(struct wisp_traced_tasks *tasks, struct wisp_traced_thread *thread)
{
    uint64_t before = thread->schedule.cpu_time;
    bool was_read = true;
    if (tasks->has_schedstat) {
        was_read = reread_schedule(open_once(thread, "schedstat", &thread->schedstat_fd), &thread->schedule);
        close_if_scarce(tasks, &thread->schedstat_fd);
    } else {
        thread->schedule.cpu_time += used_by_other_clocks(thread);
    }
    tasks->cpu_time += thread->schedule.cpu_time - WISP_MIN(thread->schedule.cpu_time, before);
    return was_read;
}
