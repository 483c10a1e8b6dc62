/* Makes a sample of a stopped thread, and tells of the names and mappings that it needs, which ptrace does not report.
 */
#include "base/text.h"
#include "source/describe.h"
#include "source/ptrace_tracer.h"
#include "target/live_memory.h"

#define FIRST_COPY (4 * WISP_KIB)
/* From a timer's interrupt to the start of the look that it causes. */
#define WAKING_TIME (20 * WISP_NS_PER_US)

enum {
    SOURCE_ID = 1,
    /* How many times as long as a reading of the mappings took there is until the next. */
    CHECK_PAUSE = 50,
    SEARCH_PAUSE = 8
};

struct sampling_context {
    struct wisp_tracer *tracer;
    struct wisp_traced_thread *thread;
    uint64_t time;
    struct wisp_live_memory live;
    uint64_t sp;
    uint32_t mappings_checksum;
};

void wisp_tracer_send_name(struct wisp_tracer *tracer, struct wisp_traced_thread *thread, bool by_exec)
{
    if (!by_exec && strcmp(thread->name, thread->status.name) == 0)
        return;
    wisp_copy_text(thread->name, sizeof(thread->name), thread->status.name);
    struct wisp_raw_event event = {.kind = WISP_RAW_NAME, .pid = thread->process->pid, .tid = thread->tid};
    event.time = wisp_now();
    event.name.text = thread->name;
    event.name.by_exec = by_exec;
    wisp_raw_send(&tracer->client.sink, &event);
}

static void give_up_on_wide_process(const struct sampling_context *context)
{
    const struct wisp_source_client *client = &context->tracer->client;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_BROKEN_STACKS, "a 32-bit wisprof cannot read the registers of %s, which is 64-bit",
                      context->thread->name);
    wisp_finding_set_consequence(&finding, "that program is not in the profile");
    wisp_finding_set_fix(&finding, "use the 64-bit build of wisprof");
    wisp_finding_set_subject(&finding, "word size");
    client->report(client->context, &finding);
    context->thread->process->is_too_wide = true;
}

static void explain_missing_mappings(const struct sampling_context *context)
{
    const struct wisp_traced_thread *thread = context->thread;
    const struct wisp_source_client *client = &context->tracer->client;
    WISP_SCOPED_FD fd = wisp_open_task_file(thread->process->pid, thread->tid, "maps");
    if (fd >= 0 || errno != EACCES)
        return;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_NOT_PERMITTED, "%s keeps its memory from being read", thread->name);
    wisp_finding_set_consequence(&finding, "its samples have no stacks, and may have no names");
    wisp_finding_set_fix(&finding, "run wisprof with sudo");
    wisp_finding_set_subject(&finding, "hidden memory");
    client->report(client->context, &finding);
}

static void pass_on_mapping(void *argument, const struct wisp_raw_event *event)
{
    struct sampling_context *context = argument;
    const uint64_t key[] = {event->map.start, event->map.size, event->map.offset, event->map.file.inode};
    context->mappings_checksum = wisp_crc32(context->mappings_checksum, key, sizeof(key));
    if (event->map.start != (uintptr_t)event->map.start && !context->thread->process->is_too_wide)
        give_up_on_wide_process(context);
    wisp_raw_send(&context->tracer->client.sink, event);
}

/* Whether they have changed. */
static bool read_mappings(struct sampling_context *context)
{
    struct wisp_traced_process *process = context->thread->process;
    uint64_t began = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    context->mappings_checksum = 0;
    wisp_describe_mappings(process->pid, context->time, &(struct wisp_raw_sink){pass_on_mapping, context});
    uint64_t cost = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began;

    bool have_changed = context->mappings_checksum != process->mappings_checksum;
    if (context->mappings_checksum == 0 && (have_changed || !process->next_mappings_check))
        explain_missing_mappings(context);
    process->mappings_checksum = context->mappings_checksum;
    process->mappings_may_differ = false;
    process->next_mappings_check = context->time + CHECK_PAUSE * cost;
    process->next_mappings_search = context->time + (have_changed ? 1 : SEARCH_PAUSE * cost + 1);
    return have_changed;
}

static bool find_new_mappings(void *argument)
{
    struct sampling_context *context = argument;
    return context->time >= context->thread->process->next_mappings_search && read_mappings(context);
}

/* A library may take the place of another. It cannot run without a page fault. */
static void check_mappings(struct sampling_context *context)
{
    struct wisp_traced_thread *thread = context->thread;
    struct wisp_traced_process *process = thread->process;
    process->mappings_may_differ = process->mappings_may_differ || thread->status.page_faults != thread->page_faults;
    thread->page_faults = thread->status.page_faults;
    if (process->mappings_may_differ && context->time >= process->next_mappings_check)
        read_mappings(context);
}

/* One read of a longer copy costs less than several of these, so the next copy reaches this far. */
static bool read_beyond_copy(void *argument, uint64_t address, void *bytes, size_t size)
{
    struct sampling_context *context = argument;
    uint64_t depth = address - context->sp;
    if (depth < WISP_LONGEST_COPY)
        context->thread->copy_size =
            WISP_MAX(context->thread->copy_size, ((size_t)depth / FIRST_COPY + 1) * FIRST_COPY);
    return context->live.memory.read(&context->live, address, bytes, size);
}

static void add_stack(struct sampling_context *context, const struct wisp_stopped_thread *stopped,
                      struct wisp_raw_sample *sample)
{
    struct wisp_tracer *tracer = context->tracer;
    size_t size = WISP_MAX(context->thread->copy_size, FIRST_COPY);
    if (tracer->sampling.stacks == WISP_STACKS_RAW)
        size = WISP_LONGEST_COPY - sizeof(uint64_t);
    sample->arch = stopped->layout->arch;
    context->sp = sample->registers.values[sample->arch->sp];
    sample->memory = (struct wisp_memory){
        .copy_address = context->sp,
        .copy = {tracer->stack_copy, wisp_read_process_memory(stopped->tid, context->sp, tracer->stack_copy, size)},
        .big_endian = context->live.memory.big_endian,
        .read = read_beyond_copy,
        .context = context,
    };
}

static void send_sample(struct sampling_context *context, const struct wisp_stopped_thread *stopped, uint64_t weight)
{
    struct wisp_traced_thread *thread = context->thread;
    struct wisp_raw_sample sample = {
        .source = SOURCE_ID, .weight = weight, .find_new_mappings = find_new_mappings, .context = context};
    wisp_live_memory_init(&context->live, thread->tid);
    wisp_number_registers(stopped, &context->live.memory, &sample.registers);
    sample.ip = sample.registers.pc;
    if (stopped->layout->arch && context->tracer->sampling.stacks != WISP_STACKS_NONE)
        add_stack(context, stopped, &sample);
    struct wisp_raw_event event = {.kind = WISP_RAW_SAMPLE,
                                   .time = context->time,
                                   .pid = thread->process->pid,
                                   .tid = thread->tid,
                                   .cpu = thread->status.cpu,
                                   .sample = &sample};
    wisp_raw_send(&context->tracer->client.sink, &event);
}

/* Whether it had no CPU at the look, other than because the tracer had just taken that. */
static bool was_waiting(const struct wisp_tracer *tracer, const struct wisp_traced_thread *thread,
                        const struct wisp_schedule *at_look, uint64_t now)
{
    if (thread->schedule.turns == at_look->turns)
        return false;
    return (int)thread->status.cpu != tracer->look_cpu ||
           thread->schedule.wait_time - at_look->wait_time > now - thread->asked_at + WAKING_TIME;
}

/* How long it has been stopped: the time since the request that it spent neither on a CPU nor in the queue. */
static uint64_t time_stopped(const struct wisp_traced_thread *thread, const struct wisp_schedule *at_look, uint64_t now)
{
    /* The account at the look may have lacked all the time since the last stop. */
    uint64_t ran = thread->schedule.cpu_time - at_look->cpu_time;
    uint64_t busy =
        ran - WISP_MIN(ran, thread->asked_at - thread->seen_at) + thread->schedule.wait_time - at_look->wait_time;
    return now - WISP_MIN(now, thread->asked_at + busy);
}

/* 0 if this is no sample. */
static uint64_t weigh(struct wisp_tracer *tracer, struct wisp_traced_thread *thread,
                      const struct wisp_stopped_thread *stopped)
{
    struct wisp_traced_tasks *tasks = &tracer->tasks;
    struct wisp_schedule at_look = thread->schedule;
    uint64_t now = wisp_now();
    uint64_t interval = wisp_pace_interval(&tracer->pace);
    bool was_slow = now - thread->asked_at > interval;
    bool is_user_only = tracer->sampling.events[0].user_only;
    if (was_slow)
        wisp_tasks_read_status(tasks, thread);
    wisp_tasks_read_schedule(tasks, thread);

    struct wisp_weighing weighing = {.cpu_time = thread->schedule.cpu_time,
                                     .kernel_time = thread->status.system_time,
                                     .unwatched = now - thread->seen_at,
                                     .interval = interval,
                                     .is_coarse = !tasks->has_schedstat && !thread->process->clock_reading,
                                     .sleeps = thread->looks_as_sleeper > 0};
    weighing.is_in_call = (weighing.sleeps || was_slow || is_user_only) && wisp_is_in_system_call(stopped);
    if (!weighing.is_in_call && tasks->has_schedstat)
        thread->held_time += time_stopped(thread, &at_look, now);
    if (weighing.sleeps && weighing.is_in_call && was_waiting(tracer, thread, &at_look, now))
        return 0;
    uint64_t weight = wisp_weigh_sample(&thread->weigher, &weighing);
    return is_user_only && weighing.is_in_call ? 0 : weight;
}

void wisp_tracer_sample(struct wisp_tracer *tracer, struct wisp_traced_thread *thread,
                        const struct wisp_stopped_thread *stopped)
{
    uint64_t began = wisp_now();
    uint64_t weight = weigh(tracer, thread, stopped);
    thread->was_resting = true;
    if (weight == 0)
        return;
    wisp_tracer_send_name(tracer, thread, false);
    struct sampling_context context = {.tracer = tracer, .thread = thread, .time = wisp_now()};
    check_mappings(&context);
    if (!thread->process->is_too_wide)
        send_sample(&context, stopped, weight);
    thread->held_time += wisp_now() - began;
}

void wisp_tracer_describe(struct wisp_tracer *tracer, struct wisp_traced_thread *thread)
{
    wisp_tracer_send_name(tracer, thread, false);
    check_mappings(&(struct sampling_context){.tracer = tracer, .thread = thread, .time = wisp_now()});
}
