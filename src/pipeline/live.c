#include "pipeline/live.h"

#include <sched.h>
#include <stdatomic.h>

#include "base/text.h"
#include "image/kernel.h"
#include "pipeline/run_description.h"
#include "pipeline/verdicts.h"
#include "target/command.h"

#define PROGRESS_INTERVAL (400 * WISP_NS_PER_MS)
#define PUBLISH_INTERVAL (100 * WISP_NS_PER_MS)
/* Within this time, every source has passed on what the kernel held. */
#define SOURCE_DELAY (40 * WISP_NS_PER_MS)
#define LONGEST_FLUSH (10 * WISP_NS_PER_SECOND)
#define FLUSH_POLL_INTERVAL (5 * WISP_NS_PER_MS)

struct wisp_live {
    struct wisp_live_request request;
    struct wisp_findings findings; /* those not yet given to the recording */
    struct wisp_source *source;
    struct wisp_writer *writer;
    struct wisp_recorder *recorder;
    struct wisp_kernel *early_kernel;
    pthread_t thread;
    bool is_running;
    uint64_t started_at, stopped_at;
    struct wisp_label property;
    atomic_uint flushes_asked;
    struct wisp_steward steward;
    atomic_bool was_paused;

    /* The recorder's thread's, while it runs. */
    uint64_t next_progress, next_publication;
    uint64_t judged_losses;
    enum wisp_overload judged_overload;
    unsigned rival_priority;
    unsigned flushes_seen;
    uint64_t flush_due_at; /* 0 if none is under way */
    uint64_t time_at_last_round;

    pthread_mutex_t publishing;
    struct wisp_tally published;
};

/* The threads that are started afterwards inherit it. */
static bool become_realtime(unsigned priority, struct wisp_error *error)
{
    struct sched_param parameters = {.sched_priority = (int)priority};
    int failure = pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameters);
    if (failure == 0)
        return true;
    wisp_finding_init(&error->finding, WISP_NOT_PERMITTED, "cannot take real-time priority %u: %s", priority,
                      strerror(failure));
    wisp_finding_set_fix(&error->finding, "run wisprof with sudo, or raise ulimit -r to %u", priority);
    return false;
}

struct wisp_live *wisp_live_open(const struct wisp_live_request *request, struct wisp_error *error)
{
    struct wisp_live *live = calloc(1, sizeof(*live));
    if (!live) {
        wisp_fail_memory(error);
        return NULL;
    }
    live->request = *request;
    pthread_mutex_init(&live->publishing, NULL);
    wisp_steward_init(&live->steward, request->shelf, request->after_trigger);
    struct wisp_sampling *sampling = &live->request.sampling;
    if ((!request->realtime_priority || become_realtime(request->realtime_priority, error)) &&
        wisp_choose_sampling(sampling, &request->wishes, &live->findings, error)) {
        if (request->choose_periods)
            request->choose_periods(request->context, sampling, &live->findings);
        live->source = wisp_source_open(sampling, &live->findings, error);
    }
    if (live->source)
        return live;
    wisp_live_close(live);
    return NULL;
}

const struct wisp_findings *wisp_live_early_findings(const struct wisp_live *live)
{
    return &live->findings;
}

void wisp_live_set_property(struct wisp_live *live, const char *key, const char *value)
{
    live->property = (struct wisp_label){key, value};
}

const struct wisp_sampling *wisp_live_sampling(const struct wisp_live *live)
{
    return &live->request.sampling;
}

static void describe_run(struct wisp_live *live, bool has_monotonic_time)
{
    wisp_describe_run(live->writer, &live->request, live->started_at, has_monotonic_time);
    if (live->property.key)
        wisp_writer_property(live->writer, live->property.key, live->property.value);
    for (size_t i = 0; i < live->findings.count; i++)
        wisp_writer_finding(live->writer, &live->findings.items[i]);
    live->findings.count = 0;
}

static struct wisp_run_facts gather_facts(struct wisp_live *live, uint64_t now)
{
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC, &resolution);
    return (struct wisp_run_facts){
        .sampling = &live->request.sampling,
        .tally = wisp_recorder_tally(live->recorder),
        .source = live->source->operations->status(live->source),
        .duration = now - live->started_at,
        .was_paused = live->was_paused,
        .own_priority = live->request.realtime_priority,
        .rival_priority = live->rival_priority,
        .timer_resolution = wisp_timespec_ns(resolution),
    };
}

static void store_state(struct wisp_live *live, const struct wisp_run_facts *facts)
{
    for (size_t i = 0; i < live->findings.count; i++)
        wisp_recorder_finding(live->recorder, &live->findings.items[i]);
    live->findings.count = 0;
    wisp_recorder_progress(live->recorder, &(struct wisp_progress){facts->duration, facts->source.cpu_time});
}

/* Losses are judged as they happen, so that a recording which is cut short still says why. */
static void store_progress(struct wisp_live *live, uint64_t now)
{
    struct wisp_run_facts facts = gather_facts(live, now);
    uint64_t losses = facts.tally->lost + facts.tally->throttled;
    if (losses != live->judged_losses || facts.source.overload != live->judged_overload)
        wisp_judge_losses(&facts, &live->findings);
    live->judged_losses = losses;
    live->judged_overload = facts.source.overload;
    store_state(live, &facts);
}

static void look_for_rival(struct wisp_live *live, const struct wisp_tally *tally)
{
    struct wisp_task_status status;
    if (tally->lost > live->published.lost && tally->pid_before_loss != (uint32_t)getpid() &&
        wisp_read_task_status(tally->pid_before_loss, tally->tid_before_loss, &status))
        live->rival_priority = WISP_MAX(live->rival_priority, status.realtime_priority);
}

static void publish(struct wisp_live *live)
{
    const struct wisp_tally *tally = wisp_recorder_tally(live->recorder);
    look_for_rival(live, tally);
    pthread_mutex_lock(&live->publishing);
    live->published = *tally;
    pthread_mutex_unlock(&live->publishing);
}

/* Events come in order, so all earlier ones are in once a later one is, or once a round brings none. */
static uint64_t find_settled_time(struct wisp_live *live, uint64_t now)
{
    uint64_t time = wisp_recorder_time(live->recorder);
    uint64_t elapsed = now - live->started_at;
    bool is_quiet = time == live->time_at_last_round;
    live->time_at_last_round = time;
    if (live->request.sampling.wall)
        return wisp_recorder_settled_time(live->recorder);
    return is_quiet && elapsed > time + SOURCE_DELAY ? elapsed - SOURCE_DELAY : time;
}

static void attend_steward(struct wisp_live *live, uint64_t settled)
{
    struct wisp_cut cut;
    if (!wisp_steward_attend(&live->steward, live->recorder, settled, &cut))
        return;
    cut.at.cpu_time = live->source->operations->status(live->source).cpu_time;
    wisp_tie_clocks(live->recorder, &live->request, live->started_at);
    wisp_recorder_cut(live->recorder, &cut);
}

static void serve_flush(struct wisp_live *live, uint64_t now, bool has_caught_up)
{
    if (live->flushes_seen != live->flushes_asked) {
        live->flushes_seen = live->flushes_asked;
        live->flush_due_at = now + SOURCE_DELAY;
    } else if (live->flush_due_at && now >= live->flush_due_at && has_caught_up) {
        live->flush_due_at = 0;
        publish(live);
        store_progress(live, now);
        wisp_recorder_flush(live->recorder, live->flushes_seen);
    }
}

static void end_round(void *context, struct wisp_feedback *feedback)
{
    struct wisp_live *live = context;
    uint64_t now = wisp_now();
    if (now >= live->next_publication) {
        publish(live);
        live->next_publication = now + PUBLISH_INTERVAL;
    }
    if (now >= live->next_progress) {
        store_progress(live, now);
        live->next_progress = now + PROGRESS_INTERVAL;
    }
    uint64_t time = wisp_recorder_time(live->recorder);
    serve_flush(live, now, time == live->time_at_last_round || live->started_at + time >= live->flush_due_at);
    attend_steward(live, find_settled_time(live, now));
    wisp_recorder_end_round(live->recorder, feedback);
}

static void report(void *context, const struct wisp_finding *finding)
{
    struct wisp_live *live = context;
    wisp_recorder_finding(live->recorder, finding);
}

static void step_down(void *context, uint32_t source)
{
    struct wisp_live *live = context;
    const struct wisp_sampling *sampling = &live->request.sampling;
    const struct wisp_event *event = &sampling->events[source - 1];
    wisp_recorder_stand_in(live->recorder, &(struct wisp_source_entry){.event = source,
                                                                       .name = WISP_SOURCE_CLOCK,
                                                                       .measured = "cpu-clock",
                                                                       .from = wisp_now() - live->started_at,
                                                                       .period = wisp_period_of(sampling, event),
                                                                       .frequency = sampling->frequency});
}

static void *run(void *argument)
{
    struct wisp_live *live = argument;
    struct wisp_source_client client = {wisp_recorder_sink(live->recorder), end_round, report, step_down, live};
    live->source->operations->run(live->source, &client);
    publish(live);
    return NULL;
}

static struct wisp_wall_settings wall_settings(const struct wisp_live_request *request,
                                               const struct wisp_source_status *source)
{
    const struct wisp_sampling *sampling = &request->sampling;
    bool is_by_perf = sampling->mechanism == WISP_BY_PERF_EVENT;
    if (!sampling->wall)
        return (struct wisp_wall_settings){0};
    return (struct wisp_wall_settings){
        .period = wisp_clock_period(sampling),
        .pid = sampling->target.kind == WISP_TARGET_SYSTEM ? 0 : sampling->target.pid,
        .is_attached = sampling->target.kind == WISP_TARGET_PROCESS && is_by_perf,
        .hides_kernel = is_by_perf && !sampling->may_see_kernel,
        .has_exact_switches = is_by_perf,
        .has_stacks_of_waits = is_by_perf && sampling->may_see_kernel,
        .sees_whole_cpus = source->sees_whole_cpus,
        .sees_wakers = source->sees_wakers,
        .trigger_wait = request->trigger_wait,
        .trigger_thread = request->trigger_thread,
    };
}

/* With only one CPU, the time to read the kernel's symbols would otherwise be taken from the command. */
static void load_kernel_early(struct wisp_live *live)
{
    const struct wisp_sampling *sampling = &live->request.sampling;
    cpu_set_t allowed;
    bool samples_kernel = false;
    for (size_t i = 0; i < sampling->event_count; i++)
        samples_kernel = samples_kernel || (sampling->may_see_kernel && !sampling->events[i].user_only);
    if (!samples_kernel || live->request.spare_kernel || sampling->target.kind != WISP_TARGET_COMMAND ||
        sampling->mechanism == WISP_BY_PTRACE || sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
        CPU_COUNT(&allowed) > 1)
        return;
    live->early_kernel = wisp_kernel_load("/proc");
    live->request.spare_kernel = &live->early_kernel;
}

bool wisp_live_start(struct wisp_live *live, int output_fd, struct wisp_error *error)
{
    live->writer = wisp_writer_new(output_fd);
    if (!live->writer)
        return wisp_fail_memory(error);
    load_kernel_early(live);
    struct wisp_source_status source = live->source->operations->status(live->source);
    bool has_monotonic_time = source.has_monotonic_time;
    live->started_at = wisp_now();
    live->next_progress = live->started_at + PROGRESS_INTERVAL;
    uint64_t wall_time = wisp_clock_ns(CLOCK_REALTIME);
    describe_run(live, has_monotonic_time);

    struct wisp_recorder_settings settings = {
        .stacks = live->request.sampling.stacks,
        .sync_interval = live->request.sync_interval,
        .spare_kernel = live->request.spare_kernel,
        .applications = live->request.applications,
        .wall = wall_settings(&live->request, &source),
        .shelf = live->request.shelf,
        .start_time = has_monotonic_time ? live->started_at : 0,
        .start_wall_time = has_monotonic_time ? wall_time : 0,
    };
    live->recorder = wisp_recorder_start(live->writer, &settings);
    if (!live->recorder)
        return wisp_fail_errno(error, "cannot start the recorder");
    live->was_paused = live->request.starts_paused;
    if (live->request.starts_paused)
        wisp_recorder_pause(live->recorder, true, 0);
    struct wisp_raw_sink sink = wisp_recorder_sink(live->recorder);
    if (!live->source->operations->start(live->source, &sink, error))
        return false;
    live->is_running = wisp_start_thread(&live->thread, run, live);
    return live->is_running || wisp_fail_errno(error, "cannot start a thread");
}

bool wisp_live_flush(struct wisp_live *live)
{
    unsigned serial = ++live->flushes_asked;
    uint64_t deadline = wisp_now() + LONGEST_FLUSH;
    struct timespec pause = wisp_ns_timespec(FLUSH_POLL_INTERVAL);
    while (wisp_recorder_last_flush(live->recorder) != serial && wisp_now() < deadline)
        nanosleep(&pause, NULL);
    return wisp_recorder_last_flush(live->recorder) == serial && !wisp_live_has_failed(live);
}

bool wisp_live_ask(struct wisp_live *live, enum wisp_request_kind kind, const char *text)
{
    struct wisp_request request = {.kind = kind, .time = wisp_now() - live->started_at};
    wisp_copy_text(request.text, sizeof(request.text), text);
    live->was_paused = live->was_paused || kind == WISP_REQUEST_PAUSE;
    return wisp_steward_ask(&live->steward, &request);
}

bool wisp_live_is_done(const struct wisp_live *live)
{
    return live->steward.is_done;
}

unsigned wisp_live_catches(const struct wisp_live *live)
{
    return live->steward.catches;
}

struct wisp_tally wisp_live_tally(struct wisp_live *live)
{
    pthread_mutex_lock(&live->publishing);
    struct wisp_tally tally = live->published;
    pthread_mutex_unlock(&live->publishing);
    return tally;
}

bool wisp_live_has_failed(const struct wisp_live *live)
{
    return wisp_recorder_has_failed(live->recorder);
}

void wisp_live_stop(struct wisp_live *live)
{
    if (!live->is_running)
        return;
    live->stopped_at = wisp_now();
    live->source->operations->stop(live->source);
    pthread_join(live->thread, NULL);
    live->is_running = false;
}

void wisp_live_finish(struct wisp_live *live, const struct wisp_command *command, struct wisp_live_result *result)
{
    wisp_recorder_store_waits(live->recorder);
    struct wisp_run_facts facts = gather_facts(live, live->stopped_at);
    facts.trigger_thread = live->request.trigger_thread;
    wisp_steward_conclude(&live->steward, live->recorder, facts.duration);
    if (command) {
        char status[sizeof("-2147483648")];
        snprintf(status, sizeof(status), "%d", command->exit_status);
        wisp_recorder_property(live->recorder, WISP_PROPERTY_EXIT_STATUS, status);
        facts.command_cpu_time = command->cpu_time;
        /* A tracer misses what a thread uses after the last look at it. */
        if (facts.sampling->mechanism == WISP_BY_PTRACE)
            facts.source.cpu_time = WISP_MAX(facts.source.cpu_time, command->cpu_time);
    }
    wisp_judge_run(&facts, &live->findings);
    store_state(live, &facts);

    result->sampling = live->request.sampling;
    result->tally = *facts.tally;
    result->duration = facts.duration;
    result->catches = live->steward.catches;
    result->cpu_time = facts.source.cpu_time_is_rough || facts.was_paused ? 0 : facts.source.cpu_time;
    result->write_failure = wisp_recorder_finish(live->recorder);
    live->recorder = NULL;
    if (!result->write_failure && facts.source.out_of_memory)
        result->write_failure = ENOMEM;
    result->findings = *wisp_writer_findings(live->writer);
    result->bytes = live->request.shelf ? live->request.shelf->bytes : wisp_writer_file_size(live->writer);
}

void wisp_live_close(struct wisp_live *live)
{
    if (!live)
        return;
    if (live->source) {
        wisp_live_stop(live);
        live->source->operations->close(live->source);
    }
    if (live->recorder)
        wisp_recorder_finish(live->recorder);
    wisp_kernel_free(live->early_kernel);
    wisp_writer_free(live->writer);
    pthread_mutex_destroy(&live->publishing);
    wisp_steward_destroy(&live->steward);
    free(live);
}
