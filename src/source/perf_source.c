/* The perf_event source: it ties plan, rings, events and drain together, and changes gear as the gearbox says. */
#include "source/perf_source.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include "source/describe.h"
#include "source/perf_drain.h"
#include "source/perf_events.h"
#include "source/perf_gearbox.h"
#include "source/perf_merge.h"

#define LONGEST_ROUND (100 * WISP_NS_PER_MS)
/* A change of gear can miss a thread that is just being created, so it is done again after this long. */
#define REPEAT_DELAY (2 * WISP_NS_PER_MS)
#define HURRY_AFTER_CUT (100 * WISP_NS_PER_MS)

struct perf_source {
    struct wisp_source source;
    struct wisp_perf_plan plan;
    size_t planned_ring_size;
    struct wisp_rings rings;
    struct wisp_perf_events events;
    struct wisp_drain drain;
    pthread_mutex_t engaging; /* so that no change of gear comes after the stop */
    bool stopped;
    atomic_uint latest_overload;
    atomic_uint has_braked; /* and the gearbox does not know yet. RISC-V cannot exchange a byte */

    /* These belong to the thread in run(). */
    const struct wisp_source_client *client;
    struct wisp_gearbox gearbox;
    unsigned gear;
    uint64_t repeat_at; /* 0: no need */
    uint64_t hurry_until;
    bool awaits_exec;
    struct wisp_perf_record record;
};

static struct perf_source *perf_source_of(struct wisp_source *source)
{
    return (struct perf_source *)(void *)source;
}

static void engage(struct perf_source *perf, unsigned gear)
{
    pthread_mutex_lock(&perf->engaging);
    if (!perf->stopped)
        wisp_perf_events_engage(&perf->events, gear);
    perf->stopped = perf->stopped || gear == WISP_NO_GEAR;
    pthread_mutex_unlock(&perf->engaging);
}

static void change_gear(struct perf_source *perf, unsigned gear)
{
    engage(perf, gear);
    perf->gear = gear;
    perf->repeat_at = wisp_now() + REPEAT_DELAY;
}

/* The recorder may be stalled on new code, and then cannot change gear itself. */
static void brake(void *context)
{
    struct perf_source *perf = context;
    engage(perf, WISP_ECONOMY_GEAR);
    perf->has_braked = true;
}

static bool start(struct wisp_source *source, const struct wisp_raw_sink *sink, struct wisp_error *error)
{
    struct perf_source *perf = perf_source_of(source);
    const struct wisp_target *target = &perf->plan.sampling->target;
    perf->drain.on_backlog = perf->plan.has_economy_gear ? brake : NULL;
    perf->drain.context = perf;
    if (!wisp_drain_start(&perf->drain))
        return wisp_fail_errno(error, "cannot start a thread");
    if (target->kind == WISP_TARGET_PROCESS)
        wisp_describe_process(target->pid, 0, sink);
    else if (target->kind == WISP_TARGET_SYSTEM)
        wisp_describe_all_processes(0, sink);
    if (target->kind != WISP_TARGET_COMMAND)
        change_gear(perf, WISP_FIRST_GEAR);
    return true;
}

/* At once, since the recorder is about to stall on the new program's code. */
static void note_exec(struct perf_source *perf)
{
    wisp_gearbox_note_exec(&perf->gearbox);
    if (perf->gear != WISP_FIRST_GEAR && !perf->gearbox.overload)
        change_gear(perf, WISP_FIRST_GEAR);
}

static void deliver(void *context, struct wisp_bytes bytes)
{
    struct perf_source *perf = context;
    struct wisp_perf_record *record = &perf->record;
    struct wisp_raw_event *event = &record->event;
    if (!wisp_perf_record_decode(&perf->plan.layout, bytes, record))
        return;

    const struct wisp_open_event *from = wisp_perf_events_find(&perf->events, record->id);
    /* A counter's first periods are tiny, and end before the exec that enabled it has said whose process this is. */
    perf->awaits_exec = perf->awaits_exec && event->kind == WISP_RAW_SAMPLE;
    if (event->kind == WISP_RAW_SAMPLE) {
        if (!from || perf->awaits_exec || wisp_perf_events_is_duplicate(&perf->events, from, event->tid, event->cpu))
            return;
        record->sample.source = from->source;
        if (perf->plan.sampling->period)
            record->sample.weight = wisp_perf_gear_period(&perf->plan, from->gear);
        if (from->gear != perf->gear && !perf->repeat_at)
            perf->repeat_at = wisp_now() + REPEAT_DELAY;
    } else if (event->kind == WISP_RAW_THROTTLE) {
        event->lost.source = from ? from->source : 0;
    } else if (event->kind == WISP_RAW_NAME && event->name.by_exec) {
        note_exec(perf);
    } else if (event->kind == WISP_RAW_EXIT) {
        wisp_perf_events_forget_thread(&perf->events, &perf->plan, &perf->rings, event->tid);
    }
    wisp_raw_send(&perf->client->sink, event);
}

static unsigned choose_gear(struct perf_source *perf, const struct wisp_feedback *feedback, uint64_t now)
{
    struct wisp_load load = {.now = now,
                             .cpu_time = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID) / perf->rings.count,
                             .backlog_percent = wisp_drain_backlog_percent(&perf->drain)};
    if (atomic_exchange(&perf->has_braked, false))
        load.backlog_percent = 100;
    unsigned gear = wisp_gearbox_choose(&perf->gearbox, &perf->plan, feedback, &load);
    if (perf->gearbox.overload)
        perf->latest_overload = perf->gearbox.overload;
    return gear;
}

static void end_round(struct perf_source *perf)
{
    struct wisp_feedback feedback = {0};
    perf->client->end_round(perf->client->context, &feedback);

    uint64_t now = wisp_now();
    if (feedback.wants_haste)
        perf->hurry_until = now + HURRY_AFTER_CUT;
    perf->drain.hurry = now < perf->hurry_until;

    unsigned gear = choose_gear(perf, &feedback, now);
    if (gear != perf->gear) {
        change_gear(perf, gear);
    } else if (perf->repeat_at && now >= perf->repeat_at) {
        engage(perf, gear);
        perf->repeat_at = 0;
    }
}

static bool deliver_round(struct perf_source *perf, struct wisp_perf_merge *merge, struct wisp_buffer *round)
{
    if (!wisp_perf_merge_round(merge, &perf->plan.layout, round, deliver, perf))
        return false;
    /* With one CPU nothing can be overtaken, and a cut stack is best seen at once. */
    round->size = 0;
    return perf->rings.count > 1 || wisp_perf_merge_round(merge, &perf->plan.layout, round, deliver, perf);
}

static void run(struct wisp_source *source, const struct wisp_source_client *client)
{
    struct perf_source *perf = perf_source_of(source);
    struct wisp_perf_merge merge = {0};
    struct wisp_buffer round = {0};
    perf->client = client;
    perf->awaits_exec = perf->plan.sampling->target.kind == WISP_TARGET_COMMAND;
    /* The sooner a first cut stack is seen, the fewer follow it. */
    perf->hurry_until = wisp_now() + HURRY_AFTER_CUT;
    perf->drain.hurry = true;
    for (enum wisp_queue_result result = WISP_QUEUE_ITEM; result != WISP_QUEUE_CLOSED;) {
        uint64_t deadline = perf->repeat_at ? perf->repeat_at : wisp_now() + LONGEST_ROUND;
        round.size = 0;
        result = wisp_queue_pop(&perf->drain.rounds, &round, deadline);
        if (result != WISP_QUEUE_TIMEOUT && !deliver_round(perf, &merge, &round))
            perf->drain.out_of_memory = true;
        end_round(perf);
    }
    wisp_buffer_free(&round);
    wisp_perf_merge_free(&merge);
}

static void stop(struct wisp_source *source)
{
    struct perf_source *perf = perf_source_of(source);
    engage(perf, WISP_NO_GEAR);
    wisp_drain_stop(&perf->drain);
}

static struct wisp_source_status status(struct wisp_source *source)
{
    struct perf_source *perf = perf_source_of(source);
    bool whole_system = perf->plan.sampling->target.kind == WISP_TARGET_SYSTEM;
    return (struct wisp_source_status){
        .cpu_time = whole_system ? 0 : wisp_perf_events_cpu_time(&perf->events),
        .cpu_time_is_rough = perf->events.may_overlap,
        .longest_delay = perf->drain.longest_delay_ms * WISP_NS_PER_MS,
        .was_held_up = perf->drain.was_held_up,
        .out_of_memory = perf->drain.out_of_memory,
        .buffer_size = perf->plan.ring_size,
        .buffer_is_limited = perf->plan.ring_size < perf->planned_ring_size,
        .longest_copy = perf->plan.copy_sizes[WISP_FIRST_GEAR],
        .has_monotonic_time = perf->plan.features & WISP_PERF_MONOTONIC_TIME,
        .overload = (enum wisp_overload)perf->latest_overload,
    };
}

static void close_source(struct wisp_source *source)
{
    struct perf_source *perf = perf_source_of(source);
    wisp_drain_destroy(&perf->drain);
    wisp_perf_events_close(&perf->events);
    wisp_rings_close(&perf->rings);
    pthread_mutex_destroy(&perf->engaging);
    free(perf);
}

/* A command was forked before, and keeps the limits that it was given. */
static void raise_own_limits(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static const struct wisp_arch *kernel_arch(void)
{
    struct utsname system = {0};
    uname(&system);
    return wisp_arch_of_machine(system.machine);
}

struct wisp_source *wisp_perf_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                          struct wisp_error *error)
{
    static const struct wisp_source_operations operations = {start, run, stop, status, close_source};
    struct perf_source *perf = calloc(1, sizeof(*perf));
    if (!perf) {
        wisp_fail_memory(error);
        return NULL;
    }
    perf->source.operations = &operations;
    pthread_mutex_init(&perf->engaging, NULL);
    wisp_drain_init(&perf->drain, &perf->rings, &perf->plan.layout);
    raise_own_limits();

    struct wisp_cpu_set cpus;
    wisp_cpu_set_online(&cpus);
    wisp_perf_plan(&perf->plan, sampling, kernel_arch(), wisp_cpu_set_count(&cpus), wisp_perf_probe_kernel, findings);
    perf->planned_ring_size = perf->plan.ring_size;
    if (wisp_rings_open(&perf->rings, &perf->plan, &cpus, error) &&
        wisp_perf_events_open(&perf->events, &perf->plan, &perf->rings, error))
        return &perf->source;
    close_source(&perf->source);
    return NULL;
}

bool wisp_perf_copies_stacks(void)
{
    struct wisp_sampling sampling = {.frequency = 1, .stacks = WISP_STACKS_AUTO};
    struct wisp_perf_plan plan;
    wisp_perf_plan(&plan, &sampling, kernel_arch(), 1, wisp_perf_probe_kernel, &(struct wisp_findings){0});
    return plan.features & WISP_PERF_STACK_COPIES;
}
