#include "source/perf_watch.h"

#include "base/text.h"

#define LOOK_INTERVAL (15 * WISP_NS_PER_MS)
/* A look at a whole CPU wakes it. */
#define WHOLE_SYSTEM_LOOK_INTERVAL (40 * WISP_NS_PER_MS)
/* With many threads attached, looks are dear and come less often. */
#define LOOK_INTERVAL_FOR_EACH_EVENT (50 * WISP_NS_PER_US)

enum {
    /* One may have been read before the suspicion, one is read after it, and the merge holds that back for another. */
    ROUNDS_TO_CONFIRM = 3,
    CPU_LIST_SIZE = 128
};

static bool is_whole_system(const struct wisp_perf_watch *watch)
{
    return watch->plan->sampling->target.kind == WISP_TARGET_SYSTEM;
}

static bool is_watched(const struct wisp_perf_watch *watch, const struct wisp_event *event)
{
    bool is_replaced = watch->events->has_stepped_down && wisp_perf_has_standby(watch->plan, event);
    return watch->plan->sampling->mechanism == WISP_BY_PERF_EVENT && wisp_event_needs_pmu(event) && !is_replaced;
}

static void plan_next_look(struct wisp_perf_watch *watch, uint64_t now)
{
    const struct wisp_sampling *sampling = watch->plan->sampling;
    bool is_needed = false;
    for (size_t i = 0; i < sampling->event_count; i++)
        is_needed = is_needed || is_watched(watch, &sampling->events[i]);
    bool is_at_ease = (is_whole_system(watch) || !is_needed) && watch->rounds_to_wait == 0;
    is_needed = is_needed || is_whole_system(watch) || watch->plan->scheduler.on_whole_cpus;
    uint64_t interval = WISP_MAX(is_at_ease ? WHOLE_SYSTEM_LOOK_INTERVAL : LOOK_INTERVAL,
                                 watch->events->open.count * LOOK_INTERVAL_FOR_EACH_EVENT);
    watch->next_look = is_needed ? now + interval : UINT64_MAX;
}

bool wisp_perf_watch_init(struct wisp_perf_watch *watch, const struct wisp_perf_plan *plan,
                          const struct wisp_rings *rings, const struct wisp_perf_events *events)
{
    *watch = (struct wisp_perf_watch){.plan = plan, .rings = rings, .events = events};
    watch->cpus = calloc(rings->count, sizeof(*watch->cpus));
    watch->counters = calloc(rings->count * plan->sampling->event_count, sizeof(*watch->counters));
    plan_next_look(watch, wisp_now());
    return watch->cpus && watch->counters;
}

void wisp_perf_watch_free(struct wisp_perf_watch *watch)
{
    free(watch->cpus);
    free(watch->counters);
}

static struct wisp_watched_counter *counter_at(const struct wisp_perf_watch *watch, size_t ring, size_t source)
{
    return &watch->counters[ring * watch->plan->sampling->event_count + source - 1];
}

static void hear_sampler(struct wisp_perf_watch *watch, const struct wisp_open_event *from,
                         const struct wisp_raw_event *event)
{
    struct wisp_watched_counter *counter = counter_at(watch, from->ring, from->source);
    counter->was_heard = watch->cpus[from->ring].was_heard = true;
    if (event->kind != WISP_RAW_SAMPLE)
        return;
    if (from->has_standby && event->tid == counter->last_tid && counter->last_time)
        wisp_pace_add(&watch->pace, event->sample->weight, event->time - counter->last_time);
    counter->last_weight = event->sample->weight;
    counter->last_time = event->time;
    counter->last_tid = event->tid;
}

void wisp_perf_watch_hear(struct wisp_perf_watch *watch, const struct wisp_open_event *from,
                          const struct wisp_raw_event *event)
{
    watch->forks += event->kind == WISP_RAW_FORK;
    watch->exits += event->kind == WISP_RAW_EXIT;
    if (event->kind == WISP_RAW_LOST) {
        for (size_t i = 0; i < watch->rings->count * watch->plan->sampling->event_count; i++)
            watch->counters[i].was_heard = true;
    } else if (from && from->source && from->source <= WISP_MAX_EVENTS) {
        hear_sampler(watch, from, event);
    }
}

static struct wisp_silence measure_silence(const struct wisp_perf_watch *watch, size_t ring, uint32_t source,
                                           unsigned gear)
{
    const struct wisp_sampling *sampling = watch->plan->sampling;
    const struct wisp_event *event = &sampling->events[source - 1];
    const struct wisp_watched_counter *counter = counter_at(watch, ring, source);
    struct wisp_perf_reading reading = wisp_perf_events_read(watch->events, source, ring);
    uint64_t threads = watch->events->first_threads + watch->forks;
    return (struct wisp_silence){
        .cpu_time = watch->cpus[ring].cpu_time - counter->baseline_cpu_time,
        .count = reading.count - WISP_MIN(counter->baseline.count, reading.count),
        .time_running = reading.time_running - WISP_MIN(counter->baseline.time_running, reading.time_running),
        .period = wisp_perf_gear_period(watch->plan, event, gear),
        .frequency = sampling->frequency ? WISP_MAX(sampling->frequency / wisp_gear_divisor(gear), 1) : 0,
        .last_weight = counter->last_weight,
        .threads = is_whole_system(watch) ? 0 : threads - WISP_MIN(counter->baseline_exits, threads),
        .is_cycles = wisp_event_is_cycles(event),
        .counts_one_mode =
            !sampling->filters_afterwards && (event->user_only || event->kernel_only || !sampling->may_see_kernel),
        .is_whole_cpu = is_whole_system(watch),
    };
}

static void take_baseline(struct wisp_perf_watch *watch, size_t ring, uint32_t source)
{
    struct wisp_watched_counter *counter = counter_at(watch, ring, source);
    counter->baseline = wisp_perf_events_read(watch->events, source, ring);
    counter->baseline_cpu_time = watch->cpus[ring].cpu_time;
    counter->baseline_exits = watch->exits;
    counter->latest_count = 0;
    counter->has_baseline = true;
}

/* The news has room for one kind of failure of one event. Any other is found again at the next look. */
static void convict(struct wisp_perf_watch *watch, size_t ring, uint32_t source, const struct wisp_silence *silence,
                    struct wisp_watch_news *news)
{
    enum wisp_health health = wisp_judge_silence(silence);
    if (news->source && (news->source != source || news->health != health))
        return;
    struct wisp_watched_counter *counter = counter_at(watch, ring, source);
    counter->has_failed = true;
    news->source = source;
    news->health = health;
    wisp_cpu_set_add(&news->cpus, watch->rings->items[ring].cpu);
    /* The silence began between the two looks before its baseline. */
    uint64_t before_baseline =
        WISP_MIN(counter->baseline_cpu_time, 2 * (is_whole_system(watch) ? WHOLE_SYSTEM_LOOK_INTERVAL : LOOK_INTERVAL));
    news->unsampled = WISP_MAX(news->unsampled, silence->cpu_time + before_baseline);
    double counted =
        silence->count && silence->time_running ? (double)silence->count / (double)silence->time_running : 1;
    news->cycles_per_ns = wisp_pace_estimate(&watch->pace, counted);
}

static void look_at_counter(struct wisp_perf_watch *watch, size_t ring, uint32_t source, unsigned gear,
                            struct wisp_watch_news *news)
{
    struct wisp_watched_counter *counter = counter_at(watch, ring, source);
    if (!counter->has_baseline) {
        take_baseline(watch, ring, source);
        return;
    }
    struct wisp_silence silence = measure_silence(watch, ring, source, gear);
    bool was_suspect = counter->is_suspect;
    counter->is_suspect = wisp_judge_silence(&silence) != WISP_HEALTH_UNKNOWN;
    bool has_just_stopped = silence.count > 0 && silence.count == counter->latest_count;
    counter->latest_count = silence.count;
    if (counter->is_suspect && was_suspect)
        convict(watch, ring, source, &silence, news);
    else if (counter->is_suspect)
        watch->rounds_to_wait = ROUNDS_TO_CONFIRM;
    else if (has_just_stopped) /* it is judged by what it does from here on */
        take_baseline(watch, ring, source);
}

/* Leaves out the counters that gave samples. */
static unsigned quiet_sources(struct wisp_perf_watch *watch, size_t ring)
{
    const struct wisp_sampling *sampling = watch->plan->sampling;
    unsigned quiet = 0;
    for (uint32_t source = 1; source <= sampling->event_count; source++) {
        struct wisp_watched_counter *counter = counter_at(watch, ring, source);
        if (counter->was_heard)
            counter->was_heard = counter->has_baseline = counter->is_suspect = false;
        else if (!counter->has_failed && is_watched(watch, &sampling->events[source - 1]))
            quiet |= 1U << source;
    }
    return quiet;
}

/* For a target that is less than the system, while the scheduler is followed on whole CPUs. */
static void look_at_switches(struct wisp_perf_watch *watch, size_t ring, struct wisp_watch_news *news)
{
    uint64_t before = watch->cpus[ring].switch_time;
    watch->cpus[ring].switch_time = wisp_perf_events_read(watch->events, WISP_SWITCHES, ring).count;
    if (watch->cpus[ring].switch_time <= before)
        wisp_cpu_set_add(&news->stalled, (unsigned)ring);
}

static void look_at_cpu(struct wisp_perf_watch *watch, size_t ring, unsigned gear, struct wisp_watch_news *news)
{
    struct wisp_watched_cpu *cpu = &watch->cpus[ring];
    unsigned quiet = quiet_sources(watch, ring);
    bool may_be_gone = is_whole_system(watch) && !cpu->was_heard;
    cpu->was_heard = false;
    if (watch->plan->scheduler.on_whole_cpus && !is_whole_system(watch))
        look_at_switches(watch, ring, news);
    if (!quiet && !may_be_gone)
        return;

    uint64_t before = cpu->cpu_time;
    cpu->cpu_time = wisp_perf_events_read(watch->events, 0, ring).count;
    bool has_run = cpu->cpu_time > before;
    if (!has_run && is_whole_system(watch))
        wisp_cpu_set_add(&news->stalled, (unsigned)ring);
    for (uint32_t source = 1; source <= watch->plan->sampling->event_count; source++)
        if ((quiet & 1U << source) && (has_run || counter_at(watch, ring, source)->is_suspect))
            look_at_counter(watch, ring, source, gear, news);
}

void wisp_perf_watch_look(struct wisp_perf_watch *watch, unsigned gear, struct wisp_watch_news *news)
{
    memset(news, 0, sizeof(*news));
    for (size_t ring = 0; ring < watch->rings->count; ring++)
        look_at_cpu(watch, ring, gear, news);
    plan_next_look(watch, wisp_now());
}

void wisp_perf_watch_restart(struct wisp_perf_watch *watch, size_t ring)
{
    watch->cpus[ring] = (struct wisp_watched_cpu){0};
    memset(counter_at(watch, ring, 1), 0, watch->plan->sampling->event_count * sizeof(*watch->counters));
}

void wisp_perf_watch_explain(const struct wisp_perf_watch *watch, const struct wisp_watch_news *news,
                             struct wisp_finding *finding)
{
    static const struct {
        enum wisp_finding_id id;
        const char *what, *fix;
    } failures[] = {
        [WISP_HEALTH_SILENT] = {WISP_PMU_NO_INTERRUPT, "went on counting but stopped interrupting",
                                "look for 'nobody cared' in dmesg, and check the interrupts of the device tree's pmu "
                                "node; or record with --source clock"},
        [WISP_HEALTH_DEAD] = {WISP_COUNTERS_GATED, "stopped counting",
                              "a core that powers down can lose its counters: disable the deep idle states in "
                              "/sys/devices/system/cpu/cpu*/cpuidle, or record with --source clock"},
        [WISP_HEALTH_DISPLACED] = {WISP_COUNTER_BUSY, "was taken over by another program", NULL},
    };
    const struct wisp_event *event = &watch->plan->sampling->events[news->source - 1];
    char list[CPU_LIST_SIZE];
    wisp_cpu_set_format(&news->cpus, list, sizeof(list));
    wisp_finding_init(finding, failures[news->health].id, "during the run, the counter of %s %s on CPU%s %s",
                      event->name, failures[news->health].what, wisp_cpu_set_count(&news->cpus) > 1 ? "s" : "", list);
    finding->cpus = news->cpus;
    if (failures[news->health].fix)
        wisp_finding_set_fix(finding, "%s", failures[news->health].fix);
    if (wisp_perf_has_standby(watch->plan, event))
        wisp_finding_set_consequence(finding,
                                     "after up to %s without samples the clock took over on every CPU; "
                                     "its CPU time counts as cycles at %.0f MHz",
                                     wisp_format_duration(news->unsampled).text,
                                     news->cycles_per_ns * (double)WISP_NS_PER_US);
    else
        wisp_finding_set_consequence(finding, "what ran there from then on is missing from the shares");
    char subject[WISP_EVENT_NAME_SIZE + CPU_LIST_SIZE];
    snprintf(subject, sizeof(subject), "%s%s", event->name, list);
    wisp_finding_set_subject(finding, subject);
}
