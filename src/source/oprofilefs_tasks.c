#include "source/oprofilefs_tasks.h"

#include "base/text.h"

enum {
    KERNEL_NAME_SIZE = 16,
    FEWEST_DOUBTFUL_SAMPLES = 3,
    LEAST_DOUBTFUL_PERCENT = 2
};

struct wisp_oprofile_task {
    uint32_t pid, tid;
    enum wisp_kinship kinship;
    char name[KERNEL_NAME_SIZE]; /* as the recorder was told; empty if it was not */
    bool was_sampled;            /* since the last sweep */
    bool is_gone;
    uint64_t program; /* the cookie that it had last */

    /* A main thread's entry stands for its process. */
    uint32_t exec_batch; /* the first to show its present program; 0 if no other was seen */
    struct wisp_driver_places places;
};

static struct wisp_oprofile_task *find_task(const struct wisp_oprofile_tasks *tasks, uint32_t pid, uint32_t tid)
{
    uint32_t place = wisp_map_get(&tasks->by_tid, tid, pid);
    return place ? tasks->all.items[place - 1] : NULL;
}

static struct wisp_oprofile_task *add_task(struct wisp_oprofile_tasks *tasks, uint32_t pid, uint32_t tid,
                                           enum wisp_kinship kinship)
{
    struct wisp_oprofile_task *task = malloc(sizeof(*task));
    uint32_t place = (uint32_t)tasks->all.count + 1;
    if (!task || !WISP_RESERVE(&tasks->all, place) || !wisp_map_put(&tasks->by_tid, tid, pid, place)) {
        free(task);
        tasks->out_of_memory = true;
        return NULL;
    }
    *task = (struct wisp_oprofile_task){.pid = pid, .tid = tid, .kinship = kinship, .places.pid = pid};
    tasks->all.items[tasks->all.count++] = task;
    return task;
}

static void remove_task(struct wisp_oprofile_tasks *tasks, size_t index)
{
    struct wisp_oprofile_task *task = tasks->all.items[index];
    struct wisp_oprofile_task *last = tasks->all.items[--tasks->all.count];
    tasks->all.items[index] = last;
    wisp_map_probe(&tasks->by_tid, last->tid, last->pid)->value = (uint32_t)index + 1;
    wisp_map_remove(&tasks->by_tid, task->tid, task->pid);
    WISP_FREE_VECTOR(&task->places.all);
    free(task);
}

static void tell_name(struct wisp_oprofile_task *task, const char *name, bool by_exec,
                      const struct wisp_placing *placing)
{
    wisp_copy_text(task->name, sizeof(task->name), name);
    struct wisp_raw_event event = {.kind = WISP_RAW_NAME, .time = placing->time, .pid = task->pid, .tid = task->tid};
    event.name.text = task->name;
    event.name.by_exec = by_exec;
    wisp_raw_send(placing->sink, &event);
}

static void update_name(struct wisp_oprofile_task *task, const struct wisp_placing *placing)
{
    struct wisp_task_status status;
    if (wisp_read_task_status(task->pid, task->tid, &status) &&
        strncmp(status.name, task->name, sizeof(task->name) - 1) != 0)
        tell_name(task, status.name, false, placing);
}

/* The file's name stands until /proc proves to show this very program. */
static void start_program(struct wisp_oprofile_tasks *tasks, struct wisp_oprofile_task *process, uint64_t program,
                          const struct wisp_placing *placing)
{
    const char *path = wisp_cookie_path_text(&tasks->jar, wisp_cookie_path(&tasks->jar, program));
    process->exec_batch = process->program ? tasks->batch : 0;
    process->program = program;
    tell_name(process, *path ? wisp_base_name(path) : "[unknown]", true, placing);
    wisp_places_load(&process->places, placing, program);
    if (process->places.is_live)
        update_name(process, placing);
}

/* False when out of memory. */
static bool follow_task(struct wisp_oprofile_tasks *tasks, struct wisp_oprofile_task *process,
                        const struct wisp_oprofile_record *record, const struct wisp_placing *placing)
{
    if (record->program && record->program != process->program)
        start_program(tasks, process, record->program, placing);
    else if (!process->name[0] && !process->was_sampled)
        update_name(process, placing);
    process->was_sampled = true;
    if (record->tid == record->pid)
        return true;

    struct wisp_oprofile_task *thread = find_task(tasks, record->pid, record->tid);
    if (!thread) {
        thread = add_task(tasks, record->pid, record->tid, process->kinship);
        if (!thread)
            return false;
        update_name(thread, placing);
    }
    thread->was_sampled = true;
    return true;
}

/*
 * The driver looks up addresses only when it passes a batch on, and so finds those from before an exec in the new
 * program. A sample with no address still has its weight.
 */
static size_t locate(struct wisp_oprofile_tasks *tasks, struct wisp_oprofile_task *process,
                     const struct wisp_oprofile_record *record, const struct wisp_placing *placing, uint64_t *addresses)
{
    size_t count = tasks->plan->sampling->stacks == WISP_STACKS_NONE ? 1 : record->frame_count;
    if (record->frame_count > 0 && record->frames[0].in_kernel) {
        size_t found = 0;
        for (; found < count && record->frames[found].in_kernel; found++)
            addresses[found] = record->frames[found].offset;
        return found;
    }
    if (tasks->previous_batch < process->exec_batch) {
        tasks->tally.before_exec++;
        return 0;
    }
    if (record->frame_count == 0) {
        tasks->tally.unmapped++;
        return 0;
    }
    return wisp_places_locate(&process->places, placing, record->frames, count, addresses);
}

/* The stream does not tell which counter took an unmapped sample, so it is known only if all events share one. */
static bool find_counter(const struct wisp_oprofile_plan *plan, const struct wisp_oprofile_record *record,
                         unsigned *counter)
{
    *counter = (unsigned)(record->counter % plan->layout.counters);
    if (record->kind == WISP_OPROFILE_SAMPLE)
        return true;
    *counter = plan->lanes[0].counter;
    for (size_t i = 1; i < plan->sampling->event_count; i++)
        if (plan->lanes[i].counter != *counter)
            return false;
    return true;
}

static void send_sample(struct wisp_oprofile_tasks *tasks, struct wisp_oprofile_task *process,
                        const struct wisp_oprofile_record *record, const struct wisp_placing *placing)
{
    const struct wisp_oprofile_plan *plan = tasks->plan;
    uint64_t addresses[WISP_OPROFILE_MAX_FRAMES];
    struct wisp_addresses chain = {addresses, locate(tasks, process, record, placing, addresses)};
    struct wisp_raw_sample sample = {.ip = chain.count ? addresses[0] : 0,
                                     .in_kernel = record->frame_count > 0 && record->frames[0].in_kernel};
    sample.kernel_thread = sample.in_kernel && !record->program;
    *(sample.in_kernel ? &sample.kernel_chain : &sample.user_chain) = chain;
    struct wisp_raw_event event = {
        .kind = WISP_RAW_SAMPLE, .time = placing->time, .pid = record->pid, .tid = record->tid, .cpu = record->cpu};
    event.sample = &sample;

    unsigned counter = 0;
    if (!find_counter(plan, record, &counter))
        return;
    for (size_t i = 0; i < plan->sampling->event_count; i++) {
        const struct wisp_event *wanted = &plan->sampling->events[i];
        if (plan->lanes[i].counter != counter || (sample.in_kernel ? wanted->user_only : wanted->kernel_only))
            continue;
        sample.source = (uint32_t)i + 1;
        sample.weight = plan->lanes[i].weight;
        wisp_raw_send(placing->sink, &event);
    }
}

void wisp_oprofile_tasks_take(struct wisp_oprofile_tasks *tasks, const struct wisp_oprofile_record *record,
                              uint64_t time, uint64_t now, const struct wisp_raw_sink *sink)
{
    if (record->kind == WISP_OPROFILE_BATCH) {
        tasks->previous_batch = wisp_map_get(&tasks->batch_by_cpu, record->cpu, 0);
        if (!wisp_map_put(&tasks->batch_by_cpu, record->cpu, 0, ++tasks->batch))
            tasks->out_of_memory = true;
    }
    if (record->kind != WISP_OPROFILE_SAMPLE && record->kind != WISP_OPROFILE_UNMAPPED)
        return;
    struct wisp_oprofile_task *process = find_task(tasks, record->pid, record->pid);
    if (!process)
        process = add_task(tasks, record->pid, record->pid, wisp_family_judge(&tasks->family, record->pid, now));
    struct wisp_placing placing = {&tasks->jar, sink, time};
    if (!process || process->kinship == WISP_STRANGER || !follow_task(tasks, process, record, &placing) ||
        ++tasks->skipped < tasks->plan->thinning)
        return;
    tasks->skipped = 0;
    tasks->tally.samples++;
    tasks->tally.presumed += process->kinship == WISP_PRESUMED_KIN;
    send_sample(tasks, process, record, &placing);
}

/* Far cheaper than a look into /proc. The idle task has the number 0. */
static bool exists(uint32_t tid)
{
    return tid == 0 || getpgid((pid_t)tid) >= 0 || errno != ESRCH;
}

void wisp_oprofile_tasks_sweep(struct wisp_oprofile_tasks *tasks, uint64_t now, const struct wisp_raw_sink *sink)
{
    struct wisp_placing placing = {&tasks->jar, sink, now};
    wisp_family_look(&tasks->family, now);
    for (size_t i = tasks->all.count; i > 0; i--) {
        struct wisp_oprofile_task *task = tasks->all.items[i - 1];
        if (task->is_gone && !task->was_sampled) {
            if (task->kinship != WISP_STRANGER)
                wisp_raw_send(sink, &(struct wisp_raw_event){
                                        .kind = WISP_RAW_EXIT, .time = now, .pid = task->pid, .tid = task->tid});
            remove_task(tasks, i - 1);
            continue;
        }
        task->is_gone = !exists(task->tid);
        if (task->was_sampled && !task->is_gone)
            update_name(task, &placing);
        task->was_sampled = false;
    }
}

bool wisp_oprofile_tasks_heard_since(const struct wisp_oprofile_tasks *tasks, unsigned cpu, uint32_t batch)
{
    return wisp_map_get(&tasks->batch_by_cpu, cpu, 0) > batch;
}

void wisp_oprofile_judge_tally(const struct wisp_oprofile_tally *tally, const struct wisp_source_client *client)
{
    const struct {
        uint64_t count;
        enum wisp_finding_id id;
        const char *what, *consequence;
    } doubts[] = {
        {tally->unmapped, WISP_SAMPLES_LOST,
         "lost their address, since the oprofile driver found it in no mapping, as with ARM's kuser helpers for TLS "
         "and atomics",
         "they show as [unknown], or are missing if several counters were in use"},
        {tally->before_exec, WISP_SAMPLES_LOST,
         "were taken around an exec, where the oprofile driver cannot tell the old program from the new",
         "they show as [unknown]"},
        {tally->presumed, WISP_TOO_SHORT, "are of processes that ended before their parent could be read",
         "they count as the target's, since it was reaping children then; some may be another program's"},
    };
    for (size_t i = 0; i < WISP_COUNT_OF(doubts); i++) {
        double percent = wisp_percent(doubts[i].count, tally->samples);
        if (doubts[i].count < FEWEST_DOUBTFUL_SAMPLES || percent < LEAST_DOUBTFUL_PERCENT)
            continue;
        struct wisp_finding finding;
        wisp_finding_init(&finding, doubts[i].id, "%.0f%% of the samples %s", percent, doubts[i].what);
        wisp_finding_set_consequence(&finding, "%s", doubts[i].consequence);
        wisp_finding_set_fix(&finding, WISP_OPROFILE_PTRACE_FIX);
        wisp_finding_set_subject(&finding, doubts[i].what);
        client->report(client->context, &finding);
    }
}

void wisp_oprofile_tasks_free(struct wisp_oprofile_tasks *tasks)
{
    while (tasks->all.count > 0)
        remove_task(tasks, tasks->all.count - 1);
    WISP_FREE_VECTOR(&tasks->all);
    wisp_map_free(&tasks->by_tid);
    wisp_map_free(&tasks->batch_by_cpu);
    wisp_cookie_jar_free(&tasks->jar);
    wisp_family_free(&tasks->family);
}
