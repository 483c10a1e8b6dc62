#include "source/oprofilefs_source.h"

#include "source/oprofilefs_crew.h"
#include "source/oprofilefs_tasks.h"
#include "source/oprofilefs_watch.h"

/* The driver finds a sample's file only when it is flushed, which must come before the process changes or ends. */
#define FLUSH_INTERVAL (10 * WISP_NS_PER_MS)
#define READ_INTERVAL (10 * WISP_NS_PER_MS)
/* Both are longer than the driver's own interval of flushing. */
#define SWEEP_INTERVAL (200 * WISP_NS_PER_MS)
#define LONGEST_FINAL_WAIT (300 * WISP_NS_PER_MS)

struct oprofilefs_source {
    struct wisp_source source;
    struct wisp_oprofile_driver driver;
    struct wisp_oprofile_plan plan;
    struct wisp_crew flushers;
    atomic_uint must_stop;

    /* The running thread's. */
    struct wisp_oprofile_tasks tasks;
    struct wisp_oprofile_watch watch;
    uint64_t read_at, longest_delay;
    uint32_t batch_at_sweep;

    pthread_mutex_t lock;
    struct wisp_source_status status;
};

static struct oprofilefs_source *own(struct wisp_source *source)
{
    return (struct oprofilefs_source *)(void *)source;
}

static void keep_flushing(const struct wisp_crew_member *member)
{
    while (!member->crew->is_dismissed) {
        wisp_crew_sleep(FLUSH_INTERVAL);
        /* Each time, since a CPU that goes offline sends its threads away for good. */
        if (wisp_crew_go_to_cpu(member))
            wisp_oprofile_flush_this_cpu();
    }
}

static void start_flushers(struct oprofilefs_source *self)
{
    struct wisp_cpu_set present;
    wisp_cpu_set_present(&present);
    self->flushers.work = keep_flushing;
    wisp_crew_start(&self->flushers, &present);
}

static bool start(struct wisp_source *source, const struct wisp_raw_sink *sink, struct wisp_error *error)
{
    (void)sink; /* a process is described at its first sample */
    struct oprofilefs_source *self = own(source);
    if (!wisp_oprofile_set_up(&self->driver, &self->plan.settings, error))
        return false;
    self->read_at = wisp_now();
    if (!wisp_family_init(&self->tasks.family, self->plan.sampling->target, self->read_at))
        return wisp_fail_memory(error);
    start_flushers(self);
    return wisp_oprofile_enable(&self->driver, error);
}

/* Samples carry no time, so those of one read are spread over the time since the last. */
static void read_round(struct oprofilefs_source *self, const struct wisp_source_client *client)
{
    struct wisp_bytes bytes = wisp_oprofile_read(&self->driver);
    uint64_t now = wisp_now();
    uint64_t span = now - self->read_at;
    struct wisp_oprofile_stream stream =
        wisp_oprofile_stream_over(bytes, self->driver.word_size, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    stream.may_be_cut = bytes.size == self->driver.read_size;
    struct wisp_oprofile_record record;
    while (wisp_oprofile_stream_next(&stream, &record)) {
        uint64_t time = now - span / bytes.size * wisp_cursor_left(&stream.cursor);
        self->watch.samples_read += record.kind != WISP_OPROFILE_BATCH;
        wisp_oprofile_tasks_take(&self->tasks, &record, time, now, &client->sink);
    }
    self->watch.words_read += bytes.size / self->driver.word_size;
    self->longest_delay = WISP_MAX(self->longest_delay, span);
    self->read_at = now;
    struct wisp_feedback feedback;
    client->end_round(client->context, &feedback);
}

static bool has_heard_all_cpus_since(const struct oprofilefs_source *self, uint32_t batch)
{
    struct wisp_cpu_set online;
    wisp_cpu_set_online(&online);
    for (unsigned cpu = 0; cpu < WISP_MAX_CPUS; cpu++)
        if (wisp_cpu_set_has(&online, cpu) && !wisp_oprofile_tasks_heard_since(&self->tasks, cpu, batch))
            return false;
    return true;
}

static void sweep(struct oprofilefs_source *self, const struct wisp_source_client *client)
{
    wisp_oprofile_tasks_sweep(&self->tasks, self->read_at, &client->sink);
    pthread_mutex_lock(&self->lock);
    self->status.cpu_time = self->tasks.family.cpu_time;
    self->status.longest_delay = self->longest_delay;
    self->status.out_of_memory = self->tasks.out_of_memory;
    pthread_mutex_unlock(&self->lock);
}

/* A CPU that was offline has lost its flusher, and the driver never flushes it again by itself. */
static void keep_flushers(struct oprofilefs_source *self)
{
    if (!has_heard_all_cpus_since(self, self->batch_at_sweep)) {
        wisp_crew_finish(&self->flushers, 0);
        start_flushers(self);
    }
    self->batch_at_sweep = self->tasks.batch;
}

static void read_the_rest(struct oprofilefs_source *self, const struct wisp_source_client *client)
{
    wisp_oprofile_disable(&self->driver);
    read_round(self, client);
    uint32_t batch = self->tasks.batch;
    uint64_t deadline = wisp_now() + LONGEST_FINAL_WAIT;
    do {
        wisp_crew_sleep(READ_INTERVAL);
        read_round(self, client);
    } while (!has_heard_all_cpus_since(self, batch) && self->read_at < deadline);
}

static void run(struct wisp_source *source, const struct wisp_source_client *client)
{
    struct oprofilefs_source *self = own(source);
    wisp_oprofile_watch_look(&self->watch, self->read_at, client);
    uint64_t next_sweep = self->read_at + SWEEP_INTERVAL;
    for (bool is_last = false; !is_last;) {
        wisp_crew_sleep(READ_INTERVAL);
        is_last = self->must_stop;
        read_round(self, client);
        if (self->read_at < next_sweep && !is_last)
            continue;
        wisp_oprofile_watch_look(&self->watch, self->read_at, client);
        if (is_last)
            read_the_rest(self, client);
        else
            keep_flushers(self);
        sweep(self, client);
        next_sweep = wisp_now() + SWEEP_INTERVAL;
    }
    wisp_oprofile_judge_tally(&self->tasks.tally, client);
}

static void stop(struct wisp_source *source)
{
    own(source)->must_stop = true;
}

static struct wisp_source_status status(struct wisp_source *source)
{
    struct oprofilefs_source *self = own(source);
    pthread_mutex_lock(&self->lock);
    struct wisp_source_status copy = self->status;
    pthread_mutex_unlock(&self->lock);
    return copy;
}

static void close_source(struct wisp_source *source)
{
    struct oprofilefs_source *self = own(source);
    wisp_crew_finish(&self->flushers, 0);
    wisp_oprofile_close(&self->driver);
    wisp_oprofile_tasks_free(&self->tasks);
    wisp_oprofile_watch_free(&self->watch);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

struct wisp_source *wisp_oprofilefs_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                                struct wisp_error *error)
{
    static const struct wisp_source_operations operations = {
        .start = start, .run = run, .stop = stop, .status = status, .close = close_source};
    struct oprofilefs_source *self = calloc(1, sizeof(*self));
    if (!self) {
        wisp_fail_memory(error);
        return NULL;
    }
    self->source.operations = &operations;
    self->tasks.plan = self->watch.plan = &self->plan;
    self->tasks.jar.look_up = wisp_oprofile_look_up;
    self->watch.driver = &self->driver;
    pthread_mutex_init(&self->lock, NULL);
    if (!wisp_oprofile_open(&self->driver, error) ||
        !wisp_oprofile_plan(&self->plan, &self->driver, sampling, findings, error)) {
        close_source(&self->source);
        return NULL;
    }
    self->status.has_monotonic_time = true;
    self->status.buffer_size = self->plan.buffer_size;
    return &self->source;
}
