#include "source/perf_events.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/ioctl.h>

/* Above this many pairs of thread and CPU, more gears cost more descriptors than they are worth. */
#define MAX_PLACES_WITH_GEARS 512
/* Threads that keep coming are, by then, all made by threads that have the events. */
#define MAX_ATTACH_PASSES 8
/* A listing of threads can skip one when another ends meanwhile. */
#define QUIET_ATTACH_PASSES 2

struct opener {
    struct wisp_perf_events *events;
    const struct wisp_perf_plan *plan;
    const struct wisp_rings *rings;
    struct wisp_error *error;
};

enum opened {
    OPENED,
    THREAD_GONE,
    FAILED
};

struct reading {
    struct wisp_perf_reading value;
    uint64_t id;
};

void wisp_perf_explain_refusal(const struct wisp_perf_plan *plan, const struct wisp_event *event, unsigned cpu,
                               struct wisp_error *error)
{
    const struct wisp_target *target = &plan->sampling->target;
    struct wisp_finding *finding = &error->finding;
    if ((errno == EACCES || errno == EPERM) && !event && target->kind == WISP_TARGET_PROCESS) {
        wisp_finding_init(finding, WISP_NOT_PERMITTED,
                          "process %" PRIu32 " belongs to another user, or has made itself untraceable", target->pid);
        wisp_finding_set_fix(finding, "run wisprof with sudo");
    } else if (errno == EMFILE || errno == ENFILE) {
        wisp_fail(error, "too many threads: each needs descriptors for each CPU; raise ulimit -n, or use -a");
    } else if (event && errno == EBUSY) {
        wisp_finding_init(finding, WISP_COUNTER_BUSY, "another program holds the counters of CPU %u", cpu);
        wisp_finding_set_consequence(finding, "nothing was recorded");
    } else if (event) {
        wisp_finding_init(finding, WISP_EVENT_UNSUPPORTED, "CPU %u cannot sample %s (%s)", cpu, event->name,
                          strerror(errno));
    } else {
        wisp_fail_errno(error, "cannot follow the target on CPU %u", cpu);
    }
}

static bool choose_attributes(const struct wisp_perf_plan *plan, unsigned cpu, const struct wisp_open_event *event,
                              struct perf_event_attr *attributes)
{
    struct wisp_event local;
    if (event->source > WISP_MAX_EVENTS)
        *attributes = wisp_perf_scheduler_attributes(plan, event->source, event->gear);
    else if (!event->source)
        *attributes = wisp_perf_tracker_attributes(plan);
    else if (wisp_event_for_cpu(&plan->sampling->events[event->source - 1], cpu, &local))
        *attributes = wisp_perf_sampler_attributes(plan, &local, event->gear);
    else
        return false;
    return true;
}

/* Gives `event` a descriptor and an id. False with errno. */
static bool open_descriptor(const struct wisp_perf_events *events, const struct wisp_perf_plan *plan,
                            const struct wisp_ring *ring, struct wisp_open_event *event)
{
    struct perf_event_attr attributes;
    errno = ENOENT;
    if (!choose_attributes(plan, ring->cpu, event, &attributes))
        return false;
    if (wisp_source_times_waits(event->source))
        ring = &events->switch_rings->items[event->ring];
    WISP_SCOPED_FD fd = wisp_perf_open(&attributes, (int)event->opened_on, (int)ring->cpu);
    struct reading reading;
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        wisp_read_fully(fd, &reading, sizeof(reading)) != sizeof(reading))
        return false;
    event->fd = wisp_take_fd(&fd);
    event->id = reading.id;
    return true;
}

static enum opened open_event(const struct opener *opener, size_t source, unsigned gear, int tid,
                              const struct wisp_ring *ring)
{
    const struct wisp_perf_plan *plan = opener->plan;
    struct wisp_perf_events *events = opener->events;
    const struct wisp_event *event = source && source <= WISP_MAX_EVENTS ? &plan->sampling->events[source - 1] : NULL;
    struct wisp_open_event opened = {.fd = -1,
                                     .opened_on = (uint32_t)tid,
                                     .ring = (uint16_t)(ring - opener->rings->items),
                                     .source = (uint8_t)source,
                                     .gear = (uint8_t)gear,
                                     .has_standby = event && wisp_perf_has_standby(plan, event)};
    if (!open_descriptor(events, plan, ring, &opened)) {
        if (errno == ESRCH)
            return THREAD_GONE;
        if (!ring->was_offline && errno != ENODEV) {
            wisp_perf_explain_refusal(plan, event, ring->cpu, opener->error);
            return FAILED;
        }
    }
    if (!WISP_RESERVE(&events->open, events->open.count + 1) ||
        (opened.fd >= 0 && !wisp_map_put(&events->by_id, opened.id, 0, (uint32_t)events->open.count + 1))) {
        wisp_drop_fd(&opened.fd);
        wisp_fail_memory(opener->error);
        return FAILED;
    }
    events->open.items[events->open.count++] = opened;
    return OPENED;
}

static bool has_gear(const struct wisp_perf_plan *plan, const struct wisp_event *event, unsigned gear)
{
    if (plan->sampling->mechanism == WISP_BY_POLLING ||
        (wisp_gear_is_standby(gear) && !wisp_perf_has_standby(plan, event)))
        return false;
    return wisp_gear_divisor(gear) > 1 ? plan->has_economy_gear : gear < plan->gear_count || gear == WISP_STANDBY_GEAR;
}

static enum opened open_on_ring(const struct opener *opener, int tid, const struct wisp_ring *ring)
{
    const struct wisp_sampling *sampling = opener->plan->sampling;
    enum opened result = open_event(opener, 0, WISP_FIRST_GEAR, tid, ring);
    for (unsigned gear = 0; gear < WISP_NO_GEAR; gear++)
        for (size_t i = 0; i < sampling->event_count && result == OPENED; i++)
            if (has_gear(opener->plan, &sampling->events[i], gear))
                result = open_event(opener, i + 1, gear, tid, ring);
    if (!sampling->wall)
        return result;
    if (!opener->plan->scheduler.on_whole_cpus && result == OPENED)
        result = open_event(opener, WISP_SWITCHES, WISP_FIRST_GEAR, tid, ring);
    for (unsigned gear = 0; sampling->may_see_kernel && gear < opener->plan->gear_count && result == OPENED; gear++)
        result = open_event(opener, WISP_SWITCH_STACKS, gear, tid, ring);
    return result;
}

static bool open_on_whole_cpus(const struct opener *opener)
{
    const struct wisp_perf_plan *plan = opener->plan;
    unsigned last = WISP_SWITCHES;
    if (plan->scheduler.waking_id)
        last = plan->layout.sample_type & PERF_SAMPLE_STACK_USER ? WISP_WAKER_STACKS : WISP_WAKINGS;
    WISP_FOR_EACH (ring, opener->rings)
        for (unsigned source = WISP_SWITCHES; source <= last; source++)
            if (open_event(opener, source, WISP_FIRST_GEAR, WISP_ALL_THREADS, ring) == FAILED)
                return false;
    return true;
}

static enum opened open_on_thread(const struct opener *opener, int tid)
{
    enum opened result = OPENED;
    opener->events->first_threads++;
    for (size_t i = 0; i < opener->rings->count && result == OPENED; i++)
        result = open_on_ring(opener, tid, &opener->rings->items[i]);
    return result;
}

/* Opens the events on those of `tids` that are not in `seen`, and counts them. */
static bool open_on_new_threads(const struct opener *opener, const struct wisp_ids *tids, struct wisp_map *seen,
                                size_t *new_count)
{
    *new_count = 0;
    WISP_FOR_EACH (tid, tids) {
        if (wisp_map_get(seen, *tid, 0))
            continue;
        ++*new_count;
        if (!wisp_map_put(seen, *tid, 0, 1))
            return wisp_fail_memory(opener->error);
        if (open_on_thread(opener, (int)*tid) == FAILED)
            return false;
    }
    return true;
}

static bool attach(const struct opener *opener, struct wisp_perf_plan *plan)
{
    uint32_t pid = plan->sampling->target.pid;
    struct wisp_ids tids = {0};
    struct wisp_map seen = {0};
    bool succeeded = true;
    int quiet = 0;
    for (int pass = 0;
         succeeded && quiet < QUIET_ATTACH_PASSES && pass < MAX_ATTACH_PASSES && wisp_list_threads(pid, &tids);
         pass++) {
        if (pass == 0 && tids.count * opener->rings->count > MAX_PLACES_WITH_GEARS) {
            plan->gear_count = 1;
            plan->has_economy_gear = false;
        }
        size_t new_count = 0;
        succeeded = open_on_new_threads(opener, &tids, &seen, &new_count);
        quiet = new_count == 0 ? quiet + 1 : 0;
        if (pass > 0 && new_count > 0)
            opener->events->may_overlap = true;
    }
    WISP_FREE_VECTOR(&tids);
    wisp_map_free(&seen);
    return succeeded;
}

bool wisp_perf_events_open(struct wisp_perf_events *events, struct wisp_perf_plan *plan, const struct wisp_rings *rings,
                           struct wisp_error *error)
{
    const struct opener opener = {events, plan, rings, error};
    const struct wisp_target *target = &plan->sampling->target;
    if (target->kind == WISP_TARGET_PROCESS
            ? !attach(&opener, plan)
            : open_on_thread(&opener, target->kind == WISP_TARGET_SYSTEM ? WISP_ALL_THREADS : (int)target->pid) ==
                  FAILED)
        return false;
    if (events->open.count == 0)
        return wisp_fail(error, "process %" PRIu32 " has ended", target->pid);
    return !plan->scheduler.on_whole_cpus || open_on_whole_cpus(&opener);
}

void wisp_perf_events_close(struct wisp_perf_events *events)
{
    WISP_FOR_EACH (event, &events->open)
        wisp_drop_fd(&event->fd);
    WISP_FREE_VECTOR(&events->open);
    wisp_map_free(&events->by_id);
    wisp_map_free(&events->chosen);
}

bool wisp_perf_events_reopen(struct wisp_perf_events *events, const struct wisp_perf_plan *plan,
                             const struct wisp_rings *rings, size_t ring)
{
    bool is_open = false;
    WISP_FOR_EACH (event, &events->open) {
        if (event->ring != ring || event->opened_on != (uint32_t)WISP_ALL_THREADS)
            continue;
        if (event->fd >= 0)
            wisp_map_remove(&events->by_id, event->id, 0);
        wisp_drop_fd(&event->fd);
        if (open_descriptor(events, plan, &rings->items[ring], event))
            is_open = wisp_map_put(&events->by_id, event->id, 0, (uint32_t)(event - events->open.items) + 1) || is_open;
    }
    return is_open;
}

bool wisp_perf_events_is_in_gear(const struct wisp_perf_events *events, const struct wisp_open_event *event,
                                 unsigned gear)
{
    if (wisp_source_times_waits(event->source))
        return true;
    if (event->source == WISP_WAKER_STACKS)
        return gear < WISP_MAX_GEARS;
    if (!event->has_standby || !events->has_stepped_down || gear == WISP_NO_GEAR)
        return event->gear == gear;
    return event->gear == (gear == WISP_ECONOMY_GEAR ? WISP_STANDBY_ECONOMY_GEAR : WISP_STANDBY_GEAR);
}

void wisp_perf_events_engage(const struct wisp_perf_events *events, unsigned gear)
{
    /* A thread's gears for one CPU lie side by side, so it is in two of them, or in none, only for a moment. */
    WISP_FOR_EACH (event, &events->open)
        if (event->source && event->fd >= 0 && !wisp_source_times_waits(event->source))
            ioctl(event->fd,
                  wisp_perf_events_is_in_gear(events, event, gear) ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void add_reading(const struct wisp_open_event *event, struct wisp_perf_reading *sum)
{
    struct reading reading;
    if (event->fd < 0 || read(event->fd, &reading, sizeof(reading)) != sizeof(reading))
        return;
    sum->count += reading.value.count;
    sum->time_running += reading.value.time_running;
}

uint64_t wisp_perf_events_cpu_time(const struct wisp_perf_events *events)
{
    struct wisp_perf_reading sum = {0};
    WISP_FOR_EACH (event, &events->open)
        if (!event->source)
            add_reading(event, &sum);
    return sum.count;
}

struct wisp_perf_reading wisp_perf_events_read(const struct wisp_perf_events *events, unsigned source, size_t ring)
{
    struct wisp_perf_reading sum = {0};
    WISP_FOR_EACH (event, &events->open)
        if (event->source == source && event->ring == ring && !wisp_gear_is_standby(event->gear))
            add_reading(event, &sum);
    return sum;
}

const struct wisp_open_event *wisp_perf_events_find(const struct wisp_perf_events *events, uint64_t id)
{
    uint32_t place = wisp_map_get(&events->by_id, id, 0);
    return place ? &events->open.items[place - 1] : NULL;
}

static uint64_t thread_and_cpu(uint32_t tid, uint32_t cpu)
{
    return (uint64_t)cpu << 32 | tid;
}

/* A thread that was made while its parent's events were being opened has inherited only some gears. */
static uint32_t source_and_gear(uint32_t source, unsigned gear)
{
    return source << CHAR_BIT | gear;
}

bool wisp_perf_events_is_duplicate(struct wisp_perf_events *events, const struct wisp_open_event *from, uint32_t tid,
                                   uint32_t cpu)
{
    if (!events->may_overlap)
        return false;
    uint32_t sampler = source_and_gear(from->source, from->gear);
    uint32_t chosen = wisp_map_get(&events->chosen, thread_and_cpu(tid, cpu), sampler);
    if (!chosen)
        wisp_map_put(&events->chosen, thread_and_cpu(tid, cpu), sampler, from->opened_on);
    return chosen && chosen != from->opened_on;
}

void wisp_perf_events_forget_thread(struct wisp_perf_events *events, const struct wisp_perf_plan *plan,
                                    const struct wisp_rings *rings, uint32_t tid)
{
    if (!events->may_overlap)
        return;
    WISP_FOR_EACH (ring, rings)
        for (uint32_t source = 1; source <= plan->sampling->event_count; source++)
            for (unsigned gear = 0; gear < WISP_NO_GEAR; gear++)
                wisp_map_remove(&events->chosen, thread_and_cpu(tid, ring->cpu), source_and_gear(source, gear));
}
