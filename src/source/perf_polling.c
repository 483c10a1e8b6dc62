#include "source/perf_polling.h"

#include <sys/ioctl.h>

#include "base/text.h"
#include "pmu/open.h"
#include "source/perf_events.h"

enum {
    LEADER,
    /* In the words that a group reads as. */
    LEADER_ID_WORD = 2
};

static void close_group(struct wisp_polled_group *group)
{
    for (size_t i = 0; i < WISP_COUNT_OF(group->fds); i++)
        wisp_drop_fd(&group->fds[i]);
}

static bool open_members(const struct wisp_perf_plan *plan, struct wisp_polled_group *group, struct wisp_error *error)
{
    for (size_t i = 0; i < plan->sampling->event_count; i++) {
        const struct wisp_event *event = &plan->sampling->events[i];
        struct wisp_event local;
        errno = ENOENT;
        if (wisp_event_for_cpu(event, group->cpu, &local)) {
            struct perf_event_attr attributes = wisp_perf_polled_attributes(plan, &local);
            group->fds[1 + i] = wisp_perf_open_in_group(&attributes, group->tid, (int)group->cpu, group->fds[LEADER]);
        }
        if (group->fds[1 + i] >= 0)
            continue;
        int cause = errno;
        if (cause == EINVAL && i > 0) {
            wisp_finding_init(&error->finding, WISP_COUNTER_BUSY, "CPU %u has no counter left for %s", group->cpu,
                              event->name);
            wisp_finding_set_consequence(&error->finding, "nothing was recorded");
            wisp_finding_set_fix(&error->finding, "ask for fewer events: polled ones must all fit at once");
        } else {
            wisp_perf_explain_refusal(plan, event, group->cpu, error);
        }
        errno = cause;
        return false;
    }
    return true;
}

/* False with errno too. */
static bool open_descriptors(const struct wisp_polling *polling, const struct wisp_ring *ring,
                             struct wisp_polled_group *group, struct wisp_error *error)
{
    const struct wisp_perf_plan *plan = polling->plan;
    struct perf_event_attr attributes = wisp_perf_poller_attributes(plan);
    int leader = group->fds[LEADER] = wisp_perf_open(&attributes, group->tid, (int)ring->cpu);
    if (leader >= 0 && !open_members(plan, group, error))
        return false;
    uint64_t words[1 + 2 * (1 + WISP_MAX_EVENTS)];
    if (leader < 0 || ioctl(leader, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0 ||
        read(leader, words, sizeof(words)) <= 0) {
        int cause = errno;
        wisp_perf_explain_refusal(plan, NULL, ring->cpu, error);
        errno = cause;
        return false;
    }
    group->id = words[LEADER_ID_WORD];
    if (polling->is_enabled)
        ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
    return true;
}

static bool open_group(struct wisp_polling *polling, int tid, const struct wisp_ring *ring, struct wisp_error *error)
{
    struct wisp_polled_group group = {.tid = tid, .cpu = ring->cpu};
    for (size_t i = 0; i < WISP_COUNT_OF(group.fds); i++)
        group.fds[i] = -1;
    if (!open_descriptors(polling, ring, &group, error)) {
        close_group(&group);
        return ring->was_offline || errno == ENODEV;
    }
    if (wisp_map_put(&polling->by_id, group.id, 0, (uint32_t)polling->groups.count + 1) &&
        WISP_PUSH(&polling->groups, group))
        return true;
    wisp_map_remove(&polling->by_id, group.id, 0);
    close_group(&group);
    return wisp_fail_memory(error);
}

static bool open_groups(struct wisp_polling *polling, int tid, struct wisp_error *error)
{
    WISP_FOR_EACH (ring, polling->rings)
        if (!open_group(polling, tid, ring, error))
            return false;
    return true;
}

static bool add_thread(struct wisp_polling *polling, uint32_t tid, struct wisp_error *error)
{
    if (wisp_map_get(&polling->threads, tid, 0))
        return true;
    if (!wisp_map_put(&polling->threads, tid, 0, 1))
        return wisp_fail_memory(error);
    return polling->on_whole_cpus || open_groups(polling, (int)tid, error);
}

static bool may_watch_whole_cpus(const struct wisp_perf_plan *plan, const struct wisp_rings *rings)
{
    struct perf_event_attr attributes = wisp_perf_poller_attributes(plan);
    WISP_SCOPED_FD fd = wisp_perf_open(&attributes, WISP_ALL_THREADS, (int)rings->items[0].cpu);
    return fd >= 0;
}

bool wisp_polling_open(struct wisp_polling *polling, const struct wisp_perf_plan *plan, const struct wisp_rings *rings,
                       struct wisp_error *error)
{
    const struct wisp_target *target = &plan->sampling->target;
    polling->plan = plan;
    polling->rings = rings;
    polling->on_whole_cpus = target->kind == WISP_TARGET_SYSTEM || may_watch_whole_cpus(plan, rings);
    if (polling->on_whole_cpus && !open_groups(polling, WISP_ALL_THREADS, error))
        return false;

    struct wisp_ids tids = {0};
    bool succeeded = true;
    if (target->kind != WISP_TARGET_SYSTEM)
        wisp_list_threads(target->pid, &tids);
    WISP_FOR_EACH (tid, &tids)
        succeeded = succeeded && (add_thread(polling, *tid, error) || errno == ESRCH);
    WISP_FREE_VECTOR(&tids);
    return succeeded;
}

void wisp_polling_close(struct wisp_polling *polling)
{
    WISP_FOR_EACH (group, &polling->groups)
        close_group(group);
    WISP_FREE_VECTOR(&polling->groups);
    wisp_map_free(&polling->by_id);
    wisp_map_free(&polling->threads);
}

void wisp_polling_enable(struct wisp_polling *polling, bool is_enabled)
{
    polling->is_enabled = is_enabled;
    WISP_FOR_EACH (group, &polling->groups)
        ioctl(group->fds[LEADER], is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void remove_groups(struct wisp_polling *polling, int tid, int cpu)
{
    for (size_t i = polling->groups.count; i > 0; i--) {
        struct wisp_polled_group *group = &polling->groups.items[i - 1];
        if (group->tid != tid || (cpu != WISP_ANY_CPU && group->cpu != (unsigned)cpu))
            continue;
        close_group(group);
        wisp_map_remove(&polling->by_id, group->id, 0);
        *group = polling->groups.items[--polling->groups.count];
        if (i <= polling->groups.count)
            wisp_map_put(&polling->by_id, group->id, 0, (uint32_t)i);
    }
}

void wisp_polling_reopen(struct wisp_polling *polling, size_t ring)
{
    struct wisp_error unreported; /* the CPU has gone again, and the watch will see it come back */
    remove_groups(polling, WISP_ALL_THREADS, (int)polling->rings->items[ring].cpu);
    open_group(polling, WISP_ALL_THREADS, &polling->rings->items[ring], &unreported);
}

void wisp_polling_follow(struct wisp_polling *polling, const struct wisp_raw_event *event)
{
    struct wisp_error counted;
    if (polling->plan->sampling->target.kind == WISP_TARGET_SYSTEM)
        return;
    if (event->kind == WISP_RAW_EXIT) {
        wisp_map_remove(&polling->threads, event->tid, 0);
        remove_groups(polling, (int)event->tid, WISP_ANY_CPU);
    } else if (polling->on_whole_cpus || event->kind == WISP_RAW_FORK) {
        /* Any other record too, since a thread that calls exec takes over the number of one that has exited. */
        polling->missed_threads += !add_thread(polling, event->tid, &counted);
    }
}

static bool is_of_target(const struct wisp_polling *polling, uint32_t tid)
{
    return !polling->on_whole_cpus || polling->plan->sampling->target.kind == WISP_TARGET_SYSTEM ||
           wisp_map_get(&polling->threads, tid, 0);
}

void wisp_polling_tick(struct wisp_polling *polling, struct wisp_perf_record *tick, const struct wisp_raw_sink *sink)
{
    const struct wisp_sampling *sampling = polling->plan->sampling;
    uint32_t place = wisp_map_get(&polling->by_id, tick->id, 0);
    if (!place)
        return;
    uint64_t *counts = polling->groups.items[place - 1].counts;
    bool is_wanted = sink && is_of_target(polling, tick->event.tid);
    struct wisp_cursor cursor = wisp_cursor_over(tick->counters, polling->plan->layout.big_endian);
    for (uint32_t i = 0; i < sampling->event_count; i++) {
        const struct wisp_event *event = &sampling->events[i];
        wisp_seek(&cursor, wisp_perf_group_size(1 + i));
        uint64_t count = wisp_take_u64(&cursor);
        bool is_other_mode = wisp_perf_is_other_mode(event, tick->sample.in_kernel);
        /* What a counter of one mode has counted waits for a tick in that mode. */
        if (is_wanted && is_other_mode && wisp_event_needs_pmu(event) && !sampling->filters_afterwards)
            continue;
        tick->sample.source = i + 1;
        tick->sample.weight = count - WISP_MIN(counts[i], count);
        counts[i] = count;
        if (is_wanted && !is_other_mode && tick->sample.weight > 0)
            wisp_raw_send(sink, &tick->event);
    }
}

bool wisp_polling_explain_misses(const struct wisp_polling *polling, struct wisp_finding *finding)
{
    if (polling->missed_threads == 0)
        return false;
    wisp_finding_init(finding, WISP_TOO_SHORT,
                      "%s threads ended, or found no free descriptor, before their counters could be opened",
                      wisp_format_count(polling->missed_threads).text);
    wisp_finding_set_consequence(finding,
                                 "they are missing from this profile, as are the first moments of every thread");
    wisp_finding_set_fix(finding, "run wisprof with sudo, so that it can poll whole CPUs");
    wisp_finding_set_subject(finding, WISP_SOURCE_POLLED);
    return true;
}
