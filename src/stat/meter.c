#include "stat/meter.h"

#include <sys/ioctl.h>

#include "base/text.h"
#include "pmu/count_findings.h"

/* A process that starts threads all the time never holds still; then those born during the last try are missed. */
enum {
    ATTACH_TRIES = 5
};

/* One event at one place. */
struct wisp_gauge {
    int fds[WISP_MAX_CPU_PMUS];
    size_t count;
    struct wisp_observation earlier; /* from descriptors that are closed now */
};

static const struct wisp_event place_clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK};

static size_t event_count(const struct wisp_meter *meter)
{
    return meter->request->event_count;
}

static struct wisp_gauge *clock_of(const struct wisp_meter *meter, const struct wisp_meter_place *place)
{
    return &place->gauges[event_count(meter)];
}

static bool is_refused(const struct wisp_meter *meter, size_t event)
{
    return *meter->refusals[event].id;
}

static int open_part(const struct wisp_meter *meter, const struct wisp_meter_site *site, const struct wisp_event *part)
{
    bool is_command = meter->request->target.kind == WISP_TARGET_COMMAND;
    struct perf_event_attr attributes = wisp_perf_attributes(part, meter->access->may_see_kernel);
    attributes.read_format = WISP_READ_TIMES;
    attributes.inherit =
        site->tid && !meter->request->tasks_are_threads && !(is_command && meter->request->split == WISP_BY_THREAD);
    attributes.disabled = !meter->is_running;
    attributes.enable_on_exec = is_command && !meter->is_running;
    return wisp_perf_open(&attributes, site->tid ? (int)site->tid : WISP_ALL_THREADS, site->cpu);
}

/* Returns 0 if all its parts opened, and else an errno. */
static int open_gauge(const struct wisp_meter *meter, const struct wisp_meter_site *site,
                      const struct wisp_event *event, struct wisp_gauge *gauge)
{
    struct wisp_event_parts parts;
    wisp_event_split(event, site->cpu, &parts);
    int cause = parts.is_partial ? ENOENT : 0;
    for (size_t i = 0; i < parts.count; i++) {
        int fd = open_part(meter, site, &parts.items[i]);
        if (fd >= 0)
            gauge->fds[gauge->count++] = fd;
        else
            cause = errno;
    }
    return cause;
}

static bool is_about_core(int cause)
{
    return cause == ENOENT || cause == EOPNOTSUPP || cause == EINVAL || cause == ENODEV;
}

/* An event that fails for a cause of the place's own is missing there. Any other cause leaves it no true total. */
static void open_place(struct wisp_meter *meter, struct wisp_meter_place *place, int *causes)
{
    bool is_on_cpu = place->site.cpu != WISP_ANY_CPU;
    if (is_on_cpu && open_gauge(meter, &place->site, &place_clock, clock_of(meter, place)) == ENODEV)
        return; /* it is offline */
    place->is_open = true;
    for (size_t i = 0; i < event_count(meter); i++) {
        const struct wisp_event *event = &meter->request->events[i];
        int cause = is_refused(meter, i) ? 0 : open_gauge(meter, &place->site, event, &place->gauges[i]);
        if (cause && causes)
            causes[i] = cause;
        if (is_about_core(cause))
            wisp_add_doubt(&place->gauges[i].earlier, WISP_DOUBT_SOME_CORES_LACK_IT);
        else if (cause && cause != ESRCH)
            wisp_explain_refusal(event, meter->access, cause, &meter->refusals[i]);
    }
}

static struct wisp_reading read_part(int fd)
{
    struct wisp_reading reading = {0};
    wisp_read_fully(fd, &reading, sizeof(reading));
    return reading;
}

static uint64_t read_clock(const struct wisp_meter *meter, const struct wisp_meter_place *place)
{
    const struct wisp_gauge *clock = clock_of(meter, place);
    return clock->count ? read_part(clock->fds[0]).running : 0;
}

/* On one CPU, a thread's event is "enabled" wherever the thread runs; the clock tells for how long it ran there. */
static struct wisp_reading read_gauge(const struct wisp_gauge *gauge, bool has_clock, uint64_t clock)
{
    struct wisp_reading parts[WISP_MAX_CPU_PMUS + 1];
    size_t count = 0;
    for (; count < gauge->count; count++)
        parts[count] = read_part(gauge->fds[count]);
    if (has_clock)
        parts[count++] = (struct wisp_reading){.enabled = clock};
    return wisp_reading_join(parts, count);
}

void wisp_meter_observe(const struct wisp_meter *meter, struct wisp_meter_place *place,
                        struct wisp_observation *observations)
{
    uint64_t clock = read_clock(meter, place);
    for (size_t i = 0; i < event_count(meter); i++) {
        const struct wisp_gauge *gauge = &place->gauges[i];
        wisp_reading_add(&observations[i].reading, gauge->earlier.reading);
        wisp_reading_add(&observations[i].reading, read_gauge(gauge, clock_of(meter, place)->count, clock));
        wisp_add_doubt(&observations[i], gauge->earlier.doubt);
    }
}

static void close_gauges(const struct wisp_meter *meter, struct wisp_meter_place *place)
{
    for (struct wisp_gauge *gauge = place->gauges; gauge <= clock_of(meter, place); gauge++)
        while (gauge->count > 0)
            close(gauge->fds[--gauge->count]);
    place->is_open = false;
}

void wisp_meter_retire(const struct wisp_meter *meter, struct wisp_meter_place *place)
{
    struct wisp_observation final[WISP_MAX_COUNTERS] = {0};
    wisp_meter_observe(meter, place, final);
    for (size_t i = 0; i < event_count(meter); i++)
        place->gauges[i].earlier = final[i];
    close_gauges(meter, place);
}

void wisp_place_note_name(struct wisp_meter_place *place)
{
    struct wisp_task_status status;
    if (place->is_open && place->site.tid && wisp_read_task_status(place->site.pid, place->site.tid, &status))
        wisp_copy_text(place->site.name, sizeof(place->site.name), status.name);
}

static bool add_place(struct wisp_meter *meter, struct wisp_meter_site site, int *causes)
{
    if (!WISP_PUSH(&meter->places, (struct wisp_meter_place){.site = site}))
        return false;
    struct wisp_meter_place *place = &meter->places.items[meter->places.count - 1];
    place->gauges = calloc(event_count(meter) + 1, sizeof(*place->gauges));
    if (!place->gauges) {
        meter->places.count--;
        return false;
    }
    open_place(meter, place, causes);
    if (meter->request->split == WISP_BY_THREAD)
        wisp_place_note_name(place);
    return true;
}

bool wisp_meter_add_thread(struct wisp_meter *meter, uint32_t tid)
{
    return add_place(
        meter, (struct wisp_meter_site){.cpu = WISP_ANY_CPU, .pid = wisp_process_of_thread(tid), .tid = tid}, NULL);
}

/* A `tid` of 0 is the whole system. */
static bool add_places(struct wisp_meter *meter, uint32_t pid, uint32_t tid, int *causes)
{
    struct wisp_meter_site site = {.cpu = WISP_ANY_CPU, .pid = pid, .tid = tid};
    if (tid && meter->request->split != WISP_BY_CPU)
        return add_place(meter, site, causes);
    struct wisp_cpu_set cpus;
    wisp_cpu_set_present(&cpus);
    if (wisp_cpu_set_count(&meter->request->cpus) > 0)
        wisp_cpu_set_intersect(&cpus, &meter->request->cpus);
    for (site.cpu = 0; site.cpu < WISP_MAX_CPUS; site.cpu++)
        if (wisp_cpu_set_has(&cpus, (unsigned)site.cpu) && !add_place(meter, site, causes))
            return false;
    return true;
}

static void drop_places(struct wisp_meter *meter, size_t kept)
{
    while (meter->places.count > kept) {
        struct wisp_meter_place *place = &meter->places.items[--meter->places.count];
        close_gauges(meter, place);
        free(place->gauges);
    }
}

void wisp_meter_close(struct wisp_meter *meter)
{
    drop_places(meter, 0);
    WISP_FREE_VECTOR(&meter->places);
    meter->is_running = false;
}

static bool has_newcomer(const struct wisp_ids *before, const struct wisp_ids *after)
{
    /* The kernel lists threads in the order of their birth. */
    WISP_FOR_EACH (tid, before)
        if (after->count == 0 || *tid == after->items[after->count - 1])
            return false;
    return true;
}

/* A thread born meanwhile may or may not have inherited the events, and nothing tells which. So start again. */
static bool attach(struct wisp_meter *meter, uint32_t pid, int *causes)
{
    size_t earlier_places = meter->places.count;
    struct wisp_ids before = {0};
    struct wisp_ids after = {0};
    bool has_memory = true;
    for (unsigned tries = 0; has_memory && tries < ATTACH_TRIES; tries++) {
        drop_places(meter, earlier_places);
        wisp_list_threads(pid, &before);
        WISP_FOR_EACH (tid, &before)
            has_memory = has_memory && add_places(meter, pid, *tid, causes);
        if (!wisp_list_threads(pid, &after) || !has_newcomer(&before, &after))
            break;
    }
    WISP_FREE_VECTOR(&before);
    WISP_FREE_VECTOR(&after);
    return has_memory;
}

static bool add_target(struct wisp_meter *meter, int *causes)
{
    const struct wisp_stat_request *request = meter->request;
    uint32_t pid = request->target.pid;
    if (request->tasks.count == 0)
        return request->target.kind == WISP_TARGET_PROCESS ? attach(meter, pid, causes)
                                                           : add_places(meter, pid, pid, causes);
    WISP_FOR_EACH (id, &request->tasks)
        if (!(request->tasks_are_threads ? add_places(meter, wisp_process_of_thread(*id), *id, causes)
                                         : attach(meter, *id, causes)))
            return false;
    return true;
}

static bool is_open_anywhere(const struct wisp_meter *meter, size_t event)
{
    WISP_FOR_EACH (place, &meter->places)
        if (place->gauges[event].count > 0)
            return true;
    return false;
}

bool wisp_meter_open(struct wisp_meter *meter, struct wisp_error *error)
{
    const struct wisp_stat_request *request = meter->request;
    int causes[WISP_MAX_COUNTERS] = {0};
    for (size_t i = 0; i < event_count(meter); i++)
        if (!is_refused(meter, i))
            wisp_may_count(&request->events[i], meter->access, &meter->refusals[i]);
    if (meter->access->refusal)
        return true;
    bool is_process = request->target.kind == WISP_TARGET_PROCESS;
    if (!add_target(meter, causes))
        return wisp_fail_memory(error);
    if (is_process && wisp_process_has_ended(request->target.pid))
        return wisp_fail(error, "process %lu has ended", (unsigned long)request->target.pid);
    for (size_t i = 0; i < event_count(meter); i++)
        if (!is_refused(meter, i) && !is_open_anywhere(meter, i))
            wisp_explain_refusal(&request->events[i], meter->access, causes[i], &meter->refusals[i]);
    return true;
}

bool wisp_meter_counts_any(const struct wisp_meter *meter)
{
    for (size_t i = 0; i < event_count(meter); i++)
        if (!is_refused(meter, i))
            return true;
    return false;
}

static void control(const struct wisp_gauge *gauge, bool enables)
{
    for (size_t i = 0; i < gauge->count; i++)
        ioctl(gauge->fds[enables ? i : gauge->count - 1 - i], enables ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
              0);
}

/* The clock runs within the time of the place's events, so that none seems to have missed a turn. */
void wisp_meter_start(struct wisp_meter *meter)
{
    meter->is_running = true;
    if (meter->request->target.kind == WISP_TARGET_COMMAND)
        return;
    WISP_FOR_EACH (place, &meter->places)
        for (size_t i = 0; i <= event_count(meter); i++)
            control(&place->gauges[i], true);
}

void wisp_meter_stop(struct wisp_meter *meter)
{
    WISP_FOR_EACH (place, &meter->places)
        for (size_t i = event_count(meter) + 1; i-- > 0;)
            control(&place->gauges[i], false);
    meter->is_running = false;
}

/* A whole CPU's events stay silent once it has been offline. Its clock stands still, too. */
static void revive(struct wisp_meter *meter, struct wisp_meter_place *place, const struct wisp_cpu_set *online)
{
    uint64_t clock = read_clock(meter, place);
    bool stands_still = clock == place->clock_at_last_look;
    place->clock_at_last_look = clock;
    if (!stands_still || !wisp_cpu_set_has(online, (unsigned)place->site.cpu))
        return;
    wisp_meter_retire(meter, place);
    open_place(meter, place, NULL);
    place->clock_at_last_look = 0;
    for (size_t i = 0; i < event_count(meter); i++)
        wisp_add_doubt(&place->gauges[i].earlier, WISP_DOUBT_HOTPLUG);
}

void wisp_meter_tend(struct wisp_meter *meter)
{
    struct wisp_cpu_set online;
    wisp_cpu_set_online(&online);
    bool may_wrap = wisp_counters_are_narrow();
    WISP_FOR_EACH (place, &meter->places) {
        if (!place->site.tid)
            revive(meter, place, &online);
        for (size_t i = 0; may_wrap && i < event_count(meter); i++)
            if (wisp_event_counts_on_cores(&meter->request->events[i]))
                read_gauge(&place->gauges[i], false, 0);
    }
}
