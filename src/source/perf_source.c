/* The perf_event source: it ties plan, rings, events and drain together, and acts as the gearbox and the watch say. */
#include "source/perf_source.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include "source/describe.h"
#include "source/perf_drain.h"
#include "source/perf_events.h"
#include "source/perf_gearbox.h"
#include "source/perf_merge.h"
#include "source/perf_polling.h"
#include "source/perf_watch.h"

#define LONGEST_ROUND (100 * WISP_NS_PER_MS)
#define LONGEST_PAUSED_ROUND (10 * WISP_NS_PER_MS)
#define SWITCH_RING_SIZE (sizeof(void *) == 4 ? 256 * WISP_KIB : 512 * WISP_KIB)
/* A change of gear can miss a thread that is just being created, so it is done again after this long. */
#define REPEAT_DELAY (2 * WISP_NS_PER_MS)
#define HURRY_AFTER_CUT (100 * WISP_NS_PER_MS)

struct perf_source {
    struct wisp_source source;
    struct wisp_perf_plan plan;
    size_t planned_ring_size;
    struct wisp_rings rings, switch_rings;
    struct wisp_perf_events events;
    struct wisp_polling polling; /* all zeros unless the counters are polled */
    struct wisp_drain drain;
    pthread_mutex_t engaging; /* for all that changes the events, so that nothing is enabled after the stop */
    atomic_bool stopped;
    atomic_bool takes_short_copies;
    atomic_uint latest_overload;
    atomic_uint has_braked; /* and the gearbox does not know yet. RISC-V cannot exchange a byte */

    /* These belong to the thread in run(). */
    const struct wisp_source_client *client;
    struct wisp_gearbox gearbox;
    struct wisp_perf_watch watch;
    double cycles_per_ns; /* for the clock, once it stands in */
    struct wisp_cpu_set returned_cpus;
    unsigned gear;
    uint64_t repeat_at; /* 0: no need */
    uint64_t hurry_until;
    bool awaits_exec, saw_preemption;
    struct wisp_perf_record record;
};

static struct perf_source *perf_source_of(struct wisp_source *source)
{
    return (struct perf_source *)(void *)source;
}

static bool is_polled(const struct perf_source *perf)
{
    return perf->plan.sampling->mechanism == WISP_BY_POLLING;
}

static void enable(struct perf_source *perf, unsigned gear)
{
    wisp_perf_events_engage(&perf->events, gear);
    wisp_polling_enable(&perf->polling, gear != WISP_NO_GEAR);
    perf->takes_short_copies = gear > wisp_perf_starting_gear(&perf->plan) && gear < WISP_MAX_GEARS;
}

static void engage(struct perf_source *perf, unsigned gear)
{
    pthread_mutex_lock(&perf->engaging);
    if (!perf->stopped)
        enable(perf, gear);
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

/* A new program may need longer copies, long before a recorder that lags comes to its exec. */
static void lengthen_copies(void *context)
{
    struct perf_source *perf = context;
    if (perf->takes_short_copies)
        engage(perf, WISP_FIRST_GEAR);
}

static bool start(struct wisp_source *source, const struct wisp_raw_sink *sink, struct wisp_error *error)
{
    struct perf_source *perf = perf_source_of(source);
    const struct wisp_target *target = &perf->plan.sampling->target;
    perf->drain.on_backlog = perf->plan.has_economy_gear ? brake : NULL;
    perf->drain.on_exec = lengthen_copies;
    perf->drain.context = perf;
    /* At such a rate the faults of fresh pages hold up the first rounds, which makes the next ones larger still. */
    if (perf->plan.starts_short && sizeof(void *) > sizeof(uint32_t))
        wisp_queue_stock(&perf->drain.rounds, perf->plan.ring_size);
    if (!wisp_drain_start(&perf->drain))
        return wisp_fail_errno(error, "cannot start a thread");
    if (target->kind == WISP_TARGET_SYSTEM || perf->plan.scheduler.on_whole_cpus)
        wisp_describe_all_processes(0, sink);
    else if (target->kind == WISP_TARGET_PROCESS)
        wisp_describe_process(target->pid, 0, sink);
    perf->gear = wisp_perf_starting_gear(&perf->plan);
    /* An exec enables only the events that are on the command itself. */
    if (target->kind != WISP_TARGET_COMMAND || is_polled(perf) || perf->plan.scheduler.waking_id)
        change_gear(perf, perf->gear);
    return true;
}

/* The gearbox starts afresh, and keeps the gear that the drain has engaged. */
static void note_exec(struct perf_source *perf)
{
    wisp_gearbox_note_exec(&perf->gearbox);
    if (!perf->plan.starts_short && perf->gear != WISP_FIRST_GEAR && perf->gear != WISP_NO_GEAR &&
        !perf->gearbox.overload)
        change_gear(perf, WISP_FIRST_GEAR);
}

/* A change of gear may have missed its thread. */
static void check_gear(struct perf_source *perf, const struct wisp_open_event *from)
{
    if (!perf->repeat_at && !wisp_perf_events_is_in_gear(&perf->events, from, perf->gear))
        perf->repeat_at = wisp_now() + REPEAT_DELAY;
}

/* Where the kernel's own code raises an event, arm64 gives that place twice: as the pc, and as a return address. */
static void drop_repeated_pc(struct wisp_addresses *chain)
{
    if (chain->count >= 2 && chain->items[0] == chain->items[1])
        *chain = (struct wisp_addresses){chain->items + 1, chain->count - 1};
}

static void deliver_scheduling(struct perf_source *perf, const struct wisp_open_event *from)
{
    drop_repeated_pc(&perf->record.sample.kernel_chain);
    check_gear(perf, from);
    if (!perf->awaits_exec && wisp_perf_interpret_scheduling(&perf->plan, from->source, &perf->record))
        wisp_raw_send(&perf->client->sink, &perf->record.event);
}

static void deliver_sample(struct perf_source *perf, const struct wisp_open_event *from)
{
    const struct wisp_sampling *sampling = perf->plan.sampling;
    const struct wisp_event *sampled = &sampling->events[from->source - 1];
    struct wisp_raw_event *event = &perf->record.event;
    struct wisp_raw_sample *sample = &perf->record.sample;
    if (sampling->period)
        sample->weight = wisp_perf_gear_period(&perf->plan, sampled, from->gear);
    wisp_perf_watch_hear(&perf->watch, from, event);
    if (perf->awaits_exec || wisp_perf_events_is_duplicate(&perf->events, from, event->tid, event->cpu) ||
        (sampling->filters_afterwards && wisp_perf_is_other_mode(sampled, sample->in_kernel)))
        return;
    if (!wisp_event_needs_pmu(sampled) && !wisp_event_is_clock(sampled))
        drop_repeated_pc(&sample->kernel_chain);
    sample->source = from->source;
    sample->stands_in = wisp_gear_is_standby(from->gear);
    if (sample->stands_in)
        sample->weight = (uint64_t)((double)sample->weight * perf->cycles_per_ns) + 1;
    check_gear(perf, from);
    wisp_raw_send(&perf->client->sink, event);
}

/* The kernel names the next event to write to the ring. One that is unknown here is the ring's own. */
static bool is_loss_of_switches(const struct perf_source *perf, const struct wisp_open_event *from)
{
    return perf->plan.sampling->wall && (!from || wisp_source_times_waits(from->source));
}

static void deliver_other(struct perf_source *perf, const struct wisp_open_event *from)
{
    struct wisp_raw_event *event = &perf->record.event;
    wisp_perf_watch_hear(&perf->watch, from, event);
    if (event->kind == WISP_RAW_THROTTLE)
        event->lost.source = from && from->source <= WISP_MAX_EVENTS ? from->source : 0;
    else if (event->kind == WISP_RAW_LOST)
        event->lost.of_switches = is_loss_of_switches(perf, from);
    else if (event->kind == WISP_RAW_STATE && perf->awaits_exec)
        return;
    else if (event->kind == WISP_RAW_STATE)
        perf->saw_preemption |= event->state == WISP_STATE_RUNNABLE;
    else if (event->kind == WISP_RAW_NAME && event->name.by_exec)
        note_exec(perf);
    else if (event->kind == WISP_RAW_EXIT)
        wisp_perf_events_forget_thread(&perf->events, &perf->plan, &perf->rings, event->tid);
    if (is_polled(perf) && event->kind != WISP_RAW_THROTTLE && event->kind != WISP_RAW_LOST) {
        pthread_mutex_lock(&perf->engaging);
        wisp_polling_follow(&perf->polling, event);
        pthread_mutex_unlock(&perf->engaging);
    }
    wisp_raw_send(&perf->client->sink, event);
}

/* A counter's first periods are tiny, and end before the exec that enabled it has said whose process this is. */
static bool shows_exec(const struct perf_source *perf, const struct wisp_raw_event *event)
{
    const struct wisp_sampling *sampling = perf->plan.sampling;
    if (event->kind == WISP_RAW_SAMPLE || event->kind == WISP_RAW_STATE)
        return false;
    return !sampling->wall || event->kind == WISP_RAW_LOST || event->pid == sampling->target.pid;
}

static void deliver(void *context, struct wisp_bytes bytes)
{
    struct perf_source *perf = context;
    struct wisp_perf_record *record = &perf->record;
    if (!wisp_perf_record_decode(&perf->plan.layout, bytes, record))
        return;
    const struct wisp_open_event *from = wisp_perf_events_find(&perf->events, record->id);
    perf->awaits_exec = perf->awaits_exec && !shows_exec(perf, &record->event);
    if (record->event.kind != WISP_RAW_SAMPLE)
        deliver_other(perf, from);
    else if (from && from->source > WISP_MAX_EVENTS)
        deliver_scheduling(perf, from);
    else if (is_polled(perf))
        wisp_polling_tick(&perf->polling, record, perf->awaits_exec ? NULL : &perf->client->sink);
    else if (from)
        deliver_sample(perf, from);
}

static void step_down(struct perf_source *perf, double cycles_per_ns)
{
    const struct wisp_sampling *sampling = perf->plan.sampling;
    for (uint32_t source = 1; source <= sampling->event_count; source++)
        if (wisp_perf_has_standby(&perf->plan, &sampling->events[source - 1]))
            perf->client->step_down(perf->client->context, source);
    perf->cycles_per_ns = cycles_per_ns;
    pthread_mutex_lock(&perf->engaging);
    perf->events.has_stepped_down = true;
    pthread_mutex_unlock(&perf->engaging);
    change_gear(perf, perf->gear);
}

static void report_return(struct perf_source *perf, unsigned cpu)
{
    struct wisp_finding finding;
    char list[WISP_FINDING_TEXT_SIZE / 4];
    wisp_cpu_set_add(&perf->returned_cpus, cpu);
    wisp_cpu_set_format(&perf->returned_cpus, list, sizeof(list));
    wisp_finding_init(&finding, WISP_SAMPLES_LOST, "CPU %s came online during the run", list);
    wisp_finding_set_consequence(&finding,
                                 "its events were opened afresh; each time a tenth of a second can be missing, "
                                 "or more if the recorder lagged");
    wisp_finding_set_fix(&finding, "none is needed; to miss nothing, stop the service that takes CPUs offline");
    wisp_finding_set_subject(&finding, "hotplug");
    finding.cpus = perf->returned_cpus;
    perf->client->report(perf->client->context, &finding);
}

static void reopen_cpu(struct perf_source *perf, size_t ring)
{
    pthread_mutex_lock(&perf->engaging);
    bool is_back = !perf->stopped && wisp_perf_events_reopen(&perf->events, &perf->plan, &perf->rings, ring);
    if (is_back && is_polled(perf))
        wisp_polling_reopen(&perf->polling, ring);
    pthread_mutex_unlock(&perf->engaging);
    wisp_perf_watch_restart(&perf->watch, ring);
    if (!is_back)
        return;
    engage(perf, perf->gear);
    unsigned cpu = perf->rings.items[ring].cpu;
    /* A loss, even of no samples, has the recorder read again what was mapped there meanwhile. */
    struct wisp_raw_event loss = {.kind = WISP_RAW_LOST, .cpu = cpu, .lost.of_switches = perf->plan.sampling->wall};
    wisp_raw_send(&perf->client->sink, &loss);
    report_return(perf, cpu);
}

static void keep_watch(struct perf_source *perf)
{
    struct wisp_watch_news news;
    wisp_perf_watch_look(&perf->watch, perf->gear, &news);
    for (size_t ring = 0; ring < perf->rings.count; ring++)
        if (wisp_cpu_set_has(&news.stalled, (unsigned)ring))
            reopen_cpu(perf, ring);
    if (!news.source)
        return;
    struct wisp_finding finding;
    wisp_perf_watch_explain(&perf->watch, &news, &finding);
    perf->client->report(perf->client->context, &finding);
    if (wisp_perf_has_standby(&perf->plan, &perf->plan.sampling->events[news.source - 1]))
        step_down(perf, news.cycles_per_ns);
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

static bool is_sampling(const struct perf_source *perf)
{
    return !perf->stopped && perf->gear != WISP_NO_GEAR;
}

static void end_round(struct perf_source *perf)
{
    struct wisp_feedback feedback = {0};
    perf->client->end_round(perf->client->context, &feedback);

    uint64_t now = wisp_now();
    if (feedback.wants_haste)
        perf->hurry_until = now + HURRY_AFTER_CUT;
    if (now >= perf->watch.next_look && perf->watch.rounds_to_wait == 0 && wisp_drain_is_caught_up(&perf->drain) &&
        is_sampling(perf))
        keep_watch(perf);
    /* Without the kernel's help, a sleeper's stack can be had only while it sleeps. */
    bool awaits_sleepers = perf->plan.sampling->wall && !perf->plan.sampling->may_see_kernel && !feedback.is_paused;
    perf->drain.serves_looks = feedback.is_looking;
    perf->drain.insists = perf->watch.rounds_to_wait > 0 || feedback.is_looking;
    perf->drain.hurry = now < perf->hurry_until || perf->drain.insists || awaits_sleepers;

    unsigned gear = feedback.is_paused ? WISP_NO_GEAR : choose_gear(perf, &feedback, now);
    for (size_t ring = 0; perf->gear == WISP_NO_GEAR && gear != WISP_NO_GEAR && ring < perf->rings.count; ring++)
        wisp_perf_watch_restart(&perf->watch, ring);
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
    /* With one ring nothing can be overtaken, and a cut stack is best seen at once. */
    round->size = 0;
    return perf->rings.count + perf->switch_rings.count > 1 ||
           wisp_perf_merge_round(merge, &perf->plan.layout, round, deliver, perf);
}

static uint64_t round_deadline(const struct perf_source *perf)
{
    uint64_t longest = perf->gear == WISP_NO_GEAR ? LONGEST_PAUSED_ROUND : LONGEST_ROUND;
    uint64_t deadline = perf->repeat_at ? perf->repeat_at : wisp_now() + longest;
    return perf->watch.rounds_to_wait == 0 && is_sampling(perf) ? WISP_MIN(deadline, perf->watch.next_look) : deadline;
}

static void run(struct wisp_source *source, const struct wisp_source_client *client)
{
    struct perf_source *perf = perf_source_of(source);
    struct wisp_perf_merge merge = {0};
    struct wisp_buffer round = {0};
    perf->client = client;
    perf->awaits_exec = perf->plan.sampling->target.kind == WISP_TARGET_COMMAND;
    /* The sooner a first cut stack is seen, the fewer follow it. */
    perf->hurry_until = perf->drain.is_unhurried ? 0 : wisp_now() + HURRY_AFTER_CUT;
    perf->drain.hurry = !perf->drain.is_unhurried;
    for (enum wisp_queue_result result = WISP_QUEUE_ITEM; result != WISP_QUEUE_CLOSED;) {
        round.size = 0;
        result = wisp_queue_pop(&perf->drain.rounds, &round, round_deadline(perf));
        if (result != WISP_QUEUE_TIMEOUT && !deliver_round(perf, &merge, &round))
            perf->drain.out_of_memory = true;
        perf->watch.rounds_to_wait -= result == WISP_QUEUE_ITEM && perf->watch.rounds_to_wait > 0;
        end_round(perf);
    }
    struct wisp_finding finding;
    bool may_lack_marks = perf->plan.sampling->wall && !perf->saw_preemption && !perf->plan.scheduler.waking_id;
    if (wisp_polling_explain_misses(&perf->polling, &finding) ||
        (may_lack_marks && wisp_perf_explain_unmarked_switches(&finding)))
        client->report(client->context, &finding);
    wisp_buffer_free(&round);
    wisp_perf_merge_free(&merge);
}

static void stop(struct wisp_source *source)
{
    struct perf_source *perf = perf_source_of(source);
    pthread_mutex_lock(&perf->engaging);
    enable(perf, WISP_NO_GEAR);
    perf->stopped = true;
    pthread_mutex_unlock(&perf->engaging);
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
        .sees_whole_cpus = perf->plan.scheduler.on_whole_cpus,
        .sees_wakers = perf->plan.scheduler.waking_id != 0,
        .overload = (enum wisp_overload)perf->latest_overload,
    };
}

static void close_source(struct wisp_source *source)
{
    struct perf_source *perf = perf_source_of(source);
    wisp_drain_destroy(&perf->drain);
    wisp_perf_watch_free(&perf->watch);
    wisp_polling_close(&perf->polling);
    wisp_perf_events_close(&perf->events);
    wisp_rings_close(&perf->rings);
    wisp_rings_close(&perf->switch_rings);
    pthread_mutex_destroy(&perf->engaging);
    free(perf);
}

/* A command was forked before, and keeps the limits that it was given. */
static void raise_own_limits(void)
{
    struct rlimit limit;
    wisp_allow_many_files();
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static const struct wisp_arch *kernel_arch(void)
{
    struct utsname system = {0};
    uname(&system);
    return wisp_arch_of_machine(system.machine);
}

static bool open_rings(struct perf_source *perf, const struct wisp_cpu_set *cpus, struct wisp_error *error)
{
    struct wisp_perf_plan small = perf->plan;
    /* An ordinary user may lock little, and sees only the target's switches. */
    small.ring_size = small.scheduler.on_whole_cpus ? SWITCH_RING_SIZE : SWITCH_RING_SIZE / 4;
    perf->events.switch_rings = &perf->switch_rings;
    if (!small.sampling->wall)
        return wisp_rings_open(&perf->rings, &perf->plan, cpus, error);
    return wisp_rings_open(&perf->switch_rings, &small, cpus, error) &&
           wisp_rings_open(&perf->rings, &perf->plan, cpus, error) &&
           (perf->rings.count == perf->switch_rings.count || wisp_fail(error, "a CPU came or went; try again"));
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
    wisp_drain_init(&perf->drain, &perf->rings, &perf->switch_rings, &perf->plan.layout);
    perf->drain.is_unhurried = sampling->is_unhurried && sampling->stacks == WISP_STACKS_NONE && !sampling->wall;
    raise_own_limits();

    struct wisp_cpu_set cpus;
    wisp_cpu_set_present(&cpus);
    wisp_perf_plan(&perf->plan, sampling, kernel_arch(), wisp_cpu_set_count(&cpus), wisp_perf_probe_kernel, findings);
    perf->planned_ring_size = perf->plan.ring_size;
    if (open_rings(perf, &cpus, error) && wisp_perf_events_open(&perf->events, &perf->plan, &perf->rings, error) &&
        (!is_polled(perf) || wisp_polling_open(&perf->polling, &perf->plan, &perf->rings, error)) &&
        (wisp_perf_watch_init(&perf->watch, &perf->plan, &perf->rings, &perf->events) || wisp_fail_memory(error)))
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
