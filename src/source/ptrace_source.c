/*
 * The tracer has a thread of its own, because only the thread that attached may make requests. When that thread ends,
 * the kernel detaches it from all others at once, and no sleeper has to be stopped for that.
 */
#include "source/ptrace_source.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/text.h"
#include "source/ptrace_tracer.h"
#include "source/rate.h"

#define ROUND (20 * WISP_NS_PER_MS)

enum {
    /* In rounds: a lower rate for less time than this is not worth a finding. */
    LASTING_SLOWNESS = 25
};

struct ptrace_source {
    struct wisp_source source;
    pthread_t thread;
    bool has_thread;
    sem_t attached, may_run;
    bool is_attached;
    struct wisp_error error;
    atomic_int is_stopping;
    unsigned slow_rounds;

    pthread_mutex_t publishing;
    struct wisp_source_status status;
    struct wisp_tracer tracer;
};

static struct ptrace_source *of(struct wisp_source *source)
{
    return (struct ptrace_source *)source;
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0 && errno == EINTR)
        continue;
}

static void report_slowness(const struct wisp_tracer *tracer)
{
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_THROTTLED, "tracing would have taken over %d%% of a CPU, so the rate was lowered",
                      WISP_OVERLOADED_CPU_PERCENT);
    wisp_finding_set_consequence(&finding, "there are fewer samples; each weighs more, so the shares stay true");
    wisp_finding_set_fix(&finding, "none is needed; for a steady rate, lower -F or use --stacks none");
    wisp_finding_set_subject(&finding, "overload");
    tracer->client.report(tracer->client.context, &finding);
}

static void end_round(struct ptrace_source *source)
{
    struct wisp_tracer *tracer = &source->tracer;
    const struct wisp_ptrace_pace *pace = &tracer->pace;
    bool is_slow = pace->interval > WISP_MAX(pace->period + pace->period / 4, pace->resolution);
    if (is_slow && ++source->slow_rounds == LASTING_SLOWNESS)
        report_slowness(tracer);

    pthread_mutex_lock(&source->publishing);
    source->status.cpu_time = tracer->tasks.cpu_time;
    source->status.out_of_memory = tracer->out_of_memory;
    pthread_mutex_unlock(&source->publishing);
    struct wisp_feedback feedback;
    tracer->client.end_round(tracer->client.context, &feedback);
}

static void send_tick(const struct wisp_tracer *tracer, uint64_t time)
{
    if (tracer->sampling.wall)
        wisp_raw_send(&tracer->client.sink, &(struct wisp_raw_event){.kind = WISP_RAW_TICK, .time = time});
}

/* A change of state is dated back to before the look that shows it, so ticks stay one look behind. */
static void look(struct wisp_tracer *tracer)
{
    uint64_t look_before = tracer->look_began;
    wisp_tracer_look(tracer);
    send_tick(tracer, look_before);
}

/* The client reads the sleepers' stacks at the end of a round. */
static void let_client_look(const struct wisp_tracer *tracer)
{
    struct wisp_feedback feedback;
    if (tracer->sampling.wall)
        tracer->client.end_round(tracer->client.context, &feedback);
}

static void sample_until_stopped(struct ptrace_source *source)
{
    struct wisp_tracer *tracer = &source->tracer;
    uint64_t next_round = wisp_now() + ROUND;
    wisp_pace_plan_look(&tracer->pace);
    while (!atomic_load(&source->is_stopping)) {
        wisp_tracer_serve(tracer, WISP_MIN(tracer->pace.next_look, next_round));
        uint64_t now = wisp_now();
        if (now >= next_round) {
            end_round(source);
            next_round = now + ROUND;
        }
        if (now >= tracer->pace.next_look) {
            look(tracer);
            let_client_look(tracer);
            wisp_pace_plan_look(&tracer->pace);
        }
    }
    wisp_tracer_settle(tracer);
    WISP_FOR_EACH (thread, &tracer->tasks.threads)
        wisp_tasks_read_schedule(&tracer->tasks, *thread);
    send_tick(tracer, wisp_now());
    end_round(source);
}

static void *trace(void *argument)
{
    struct ptrace_source *source = argument;
    struct wisp_tracer *tracer = &source->tracer;
    bool has_pace = wisp_pace_start(&tracer->pace, wisp_clock_period(&tracer->sampling));
    source->is_attached =
        has_pace ? wisp_tracer_attach(tracer, &source->error) : wisp_fail_errno(&source->error, "cannot make a timer");
    sem_post(&source->attached);
    await(&source->may_run);
    if (tracer->client.end_round)
        sample_until_stopped(source);
    if (has_pace)
        wisp_pace_finish(&tracer->pace);
    return NULL;
}

static bool start(struct wisp_source *base, const struct wisp_raw_sink *sink, struct wisp_error *error)
{
    struct ptrace_source *source = of(base);
    source->tracer.client.sink = *sink;
    source->has_thread = wisp_start_thread(&source->thread, trace, source);
    if (!source->has_thread)
        return wisp_fail_errno(error, "cannot start a thread");
    await(&source->attached);
    if (!source->is_attached)
        *error = source->error;
    return source->is_attached;
}

static void let_thread_finish(struct ptrace_source *source)
{
    sem_post(&source->may_run);
    pthread_join(source->thread, NULL);
    source->has_thread = false;
}

static void run(struct wisp_source *base, const struct wisp_source_client *client)
{
    of(base)->tracer.client = *client;
    let_thread_finish(of(base));
}

static void stop(struct wisp_source *base)
{
    atomic_store(&of(base)->is_stopping, true);
    wisp_pace_wake(&of(base)->tracer.pace);
}

static struct wisp_source_status status(struct wisp_source *base)
{
    pthread_mutex_lock(&of(base)->publishing);
    struct wisp_source_status published = of(base)->status;
    pthread_mutex_unlock(&of(base)->publishing);
    return published;
}

static void close_source(struct wisp_source *base)
{
    struct ptrace_source *source = of(base);
    if (source->has_thread)
        let_thread_finish(source);
    wisp_guardian_finish(&source->tracer.guardian);
    wisp_tasks_destroy(&source->tracer.tasks);
    sem_destroy(&source->attached);
    sem_destroy(&source->may_run);
    pthread_mutex_destroy(&source->publishing);
    free(source);
}

static const struct wisp_source_operations operations = {start, run, stop, status, close_source};

bool wisp_ptrace_is_usable(const struct wisp_target *target, struct wisp_finding *finding)
{
    return wisp_ptrace_find_method(target, finding) != WISP_PTRACE_REFUSED;
}

static bool check_events(const struct wisp_sampling *sampling, struct wisp_error *error)
{
    for (size_t i = 0; i < sampling->event_count; i++) {
        const struct wisp_event *event = &sampling->events[i];
        if (i > 0 || !wisp_event_is_clock(event) || event->kernel_only) {
            wisp_finding_init(&error->finding, WISP_EVENT_UNSUPPORTED,
                              "ptrace measures only CPU time, and cannot sample %s%s", event->name,
                              i ? " as well" : "");
            return false;
        }
    }
    return true;
}

static void check_timers(const struct wisp_sampling *sampling, struct wisp_findings *findings)
{
    struct timespec resolution = {0};
    clock_getres(CLOCK_MONOTONIC, &resolution);
    uint64_t tick = wisp_timespec_ns(resolution);
    if (tick <= wisp_clock_period(sampling))
        return;
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_THROTTLED, "this kernel's timers tick only every %s",
                      wisp_format_duration(tick).text);
    wisp_finding_set_consequence(&finding,
                                 "the rate is at most %" PRIu64
                                 " Hz, and work that a timer starts and that ends within a tick is missed",
                                 WISP_NS_PER_SECOND / tick);
    wisp_finding_set_fix(&finding, "record for longer, or use a kernel built with CONFIG_HIGH_RES_TIMERS=y");
    wisp_findings_add(findings, &finding);
}

struct wisp_source *wisp_ptrace_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                            struct wisp_error *error)
{
    if (!check_events(sampling, error))
        return NULL;
    enum wisp_ptrace_method method = wisp_ptrace_find_method(&sampling->target, &error->finding);
    if (method == WISP_PTRACE_REFUSED)
        return NULL;
    struct ptrace_source *source = calloc(1, sizeof(*source));
    if (!source) {
        wisp_fail_memory(error);
        return NULL;
    }
    wisp_limit_rate(sampling, 0, findings);
    check_timers(sampling, findings);
    if (sampling->stacks == WISP_STACKS_FP)
        sampling->stacks = WISP_STACKS_AUTO; /* no kernel walks them here */

    source->source.operations = &operations;
    source->status.has_monotonic_time = true;
    sem_init(&source->attached, 0, 0);
    sem_init(&source->may_run, 0, 0);
    pthread_mutex_init(&source->publishing, NULL);
    struct wisp_tracer *tracer = &source->tracer;
    tracer->sampling = *sampling;
    tracer->method = method;
    tracer->native_layout = wisp_native_register_layout();
    wisp_tasks_init(&tracer->tasks);
    if (method == WISP_PTRACE_SEIZE || wisp_guardian_start(&tracer->guardian))
        return &source->source;
    wisp_fail_errno(error, "cannot start a process");
    close_source(&source->source);
    return NULL;
}
