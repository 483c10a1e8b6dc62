#include "counters/groups.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/vector.h"
#include "counters/user_read.h"
#include "pmu/count_findings.h"

/* Well within the time in which the fastest event wraps 32 bits. */
#define WRAP_GUARD_PERIOD (250 * WISP_NS_PER_MS)

enum {
    MOST_MEMBERS = WISP_MAX_COUNTERS + 1, /* with the wrap guard */
    GUARD_PAGES = 2
};

/* What read() gives for a group. */
struct group_reading {
    uint64_t member_count, enabled, running;
    uint64_t counts[MOST_MEMBERS];
};

struct member {
    struct wisp_slot *slot;
    int fd;
    struct perf_event_mmap_page *page; /* NULL unless the group is read in user mode */
    bool is_partial;
};

struct wisp_group {
    struct member members[WISP_MAX_COUNTERS]; /* the leader first */
    size_t count;
    uint32_t pmu; /* the leader's type where there are several PMUs, else 0 */
    int guard_fd;
    void *guard_ring;
    bool is_read_in_user_mode, has_failed;
    struct group_reading last, total;
};

struct opening {
    struct wisp_groups *groups;
    struct wisp_slots *slots;
    const struct wisp_perf_access *access;
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void *map_pages(int fd, size_t count)
{
    void *pages = mmap(NULL, count * page_size(), PROT_READ, MAP_SHARED, fd, 0);
    return pages == MAP_FAILED ? NULL : pages;
}

static void unmap_members(struct wisp_group *group)
{
    for (struct member *member = group->members; member < group->members + group->count; member++) {
        if (member->page)
            munmap(member->page, page_size());
        member->page = NULL;
    }
}

void wisp_groups_close(struct wisp_groups *groups, bool is_forked)
{
    WISP_FOR_EACH (group, groups) {
        if (!is_forked)
            unmap_members(group);
        if (!is_forked && group->guard_ring)
            munmap(group->guard_ring, GUARD_PAGES * page_size());
        wisp_drop_fd(&group->guard_fd);
        for (size_t i = group->count; i-- > 0;)
            wisp_drop_fd(&group->members[i].fd);
    }
    WISP_FREE_VECTOR(groups);
}

static void read_from_kernel(struct wisp_group *group, struct group_reading *reading)
{
    if (read(group->members[0].fd, reading, sizeof(*reading)) <= 0) {
        group->has_failed = true;
        *reading = group->last;
    }
}

/* The pages' times are stale, which is harmless only while the group has missed no turn since the last reading. */
static bool read_from_counters(const struct wisp_group *group, wisp_counter_reader *read_counter,
                               struct group_reading *reading)
{
    uint64_t missed = group->last.enabled - group->last.running;
    reading->enabled = group->last.enabled;
    for (size_t i = 0; i < group->count; i++) {
        struct wisp_reading own;
        if (!wisp_read_in_user_mode(group->members[i].page, read_counter, &own))
            return false;
        reading->counts[i] = own.count;
        if (i > 0)
            continue;
        if (own.enabled - own.running != missed)
            return false;
        reading->enabled = WISP_MAX(own.enabled, reading->enabled);
    }
    reading->running = reading->enabled - missed;
    return true;
}

static void read_group(struct wisp_group *group, wisp_counter_reader *read_counter, struct group_reading *reading)
{
    if (!read_counter || !group->is_read_in_user_mode || !read_from_counters(group, read_counter, reading))
        read_from_kernel(group, reading);
}

static void move_on(struct wisp_group *group, const struct group_reading *now)
{
    group->last.enabled = now->enabled;
    group->last.running = now->running;
    for (size_t i = 0; i < group->count; i++)
        group->last.counts[i] = now->counts[i];
}

/* Hardware groups are read last here and first at the end, so that they count as little of the library as can be. */
void wisp_groups_start(struct wisp_groups *groups)
{
    for (size_t i = groups->count; i-- > 0;) {
        struct group_reading now;
        read_group(&groups->items[i], groups->read_counter, &now);
        move_on(&groups->items[i], &now);
    }
}

void wisp_groups_collect(struct wisp_groups *groups, bool is_owner)
{
    WISP_FOR_EACH (group, groups) {
        struct group_reading now;
        read_group(group, is_owner ? groups->read_counter : NULL, &now);
        group->total.enabled += now.enabled - group->last.enabled;
        group->total.running += now.running - group->last.running;
        for (size_t i = 0; i < group->count; i++)
            group->total.counts[i] += now.counts[i] - group->last.counts[i];
        move_on(group, &now);
    }
}

void wisp_groups_reset(struct wisp_groups *groups)
{
    WISP_FOR_EACH (group, groups) {
        memset(&group->total, 0, sizeof(group->total));
        group->has_failed = false;
    }
}

void wisp_groups_observe(const struct wisp_groups *groups, const struct wisp_slot *slot,
                         struct wisp_observation *observation)
{
    struct wisp_reading parts[WISP_MAX_CPU_PMUS];
    size_t count = 0;
    WISP_FOR_EACH (group, groups) {
        for (size_t i = 0; i < group->count && count < WISP_COUNT_OF(parts); i++) {
            if (group->members[i].slot != slot)
                continue;
            parts[count++] = (struct wisp_reading){group->total.counts[i], group->total.enabled, group->total.running};
            if (group->members[i].is_partial)
                wisp_add_doubt(observation, WISP_DOUBT_SOME_CORES_LACK_IT);
            if (group->has_failed)
                wisp_add_doubt(observation, WISP_DOUBT_DISTURBED);
        }
    }
    wisp_reading_add(&observation->reading, wisp_reading_join(parts, count));
}

/* False with errno. */
static bool join(struct wisp_group *group, const struct opening *opening, const struct wisp_event *part,
                 struct member member)
{
    struct perf_event_attr attributes = wisp_perf_attributes(part, opening->access->may_see_kernel);
    attributes.read_format = PERF_FORMAT_GROUP | WISP_READ_TIMES;
    attributes.disabled = group->count == 0; /* a member that joins a running group may wait for a context switch */
    if (wisp_event_counts_on_cores(&member.slot->event))
        attributes.config1 = wisp_user_read_request(wisp_event_is_cycles(&member.slot->event));
    member.fd =
        wisp_perf_open_in_group(&attributes, WISP_THIS_THREAD, WISP_ANY_CPU, group->count ? group->members[0].fd : -1);
    if (member.fd >= 0)
        group->members[group->count++] = member;
    return member.fd >= 0;
}

/* False with errno. */
static bool lead(const struct opening *opening, const struct wisp_event *part, struct member member, uint32_t pmu)
{
    struct wisp_groups *groups = opening->groups;
    if (!WISP_RESERVE(groups, groups->count + 1))
        return false;
    groups->items[groups->count] = (struct wisp_group){.pmu = pmu, .guard_fd = -1};
    if (!join(&groups->items[groups->count], opening, part, member))
        return false;
    groups->count++;
    return true;
}

static struct wisp_group *group_of_pmu(const struct wisp_groups *groups, uint32_t pmu)
{
    WISP_FOR_EACH (group, groups)
        if (group->pmu == pmu)
            return group;
    return NULL;
}

static uint32_t pmu_of(const struct wisp_event *part, const struct wisp_event_parts *parts)
{
    return parts->count > 1 || parts->is_partial ? part->type + (uint32_t)(part->config >> 32) : 0;
}

/* Returns whether all that opened found room in their PMU's group. */
static bool open_hardware_slot(const struct opening *opening, struct wisp_slot *slot, bool in_groups)
{
    struct wisp_event_parts parts;
    wisp_event_split(&slot->event, WISP_ANY_CPU, &parts);
    bool all_fit = true;
    size_t opened = 0;
    int cause = ENOENT;
    for (const struct wisp_event *part = parts.items; part < parts.items + parts.count; part++) {
        struct wisp_group *group = in_groups ? group_of_pmu(opening->groups, pmu_of(part, &parts)) : NULL;
        struct member member = {.slot = slot};
        bool has_joined = group && join(group, opening, part, member);
        bool leads = !has_joined && lead(opening, part, member, pmu_of(part, &parts));
        cause = has_joined || leads ? cause : errno;
        opened += has_joined || leads;
        all_fit &= !(group && leads);
    }
    WISP_FOR_EACH (group, opening->groups)
        if (group->members[group->count - 1].slot == slot)
            group->members[group->count - 1].is_partial = parts.is_partial || opened < parts.count;
    slot->state = opened ? WISP_SLOT_IN_GROUP : WISP_SLOT_REFUSED;
    if (!opened)
        wisp_explain_refusal(&slot->event, opening->access, cause, &slot->refusal);
    return all_fit;
}

/* A group restarts for the sake of members that have joined since. Returns whether any group has had its counters. */
static bool enable_all(struct wisp_groups *groups)
{
    bool has_run = false;
    WISP_FOR_EACH (group, groups) {
        ioctl(group->members[0].fd, PERF_EVENT_IOC_DISABLE, 0);
        ioctl(group->members[0].fd, PERF_EVENT_IOC_ENABLE, 0);
        read_from_kernel(group, &group->last);
        has_run |= group->last.running > 0;
    }
    return has_run;
}

/* The kernel accepts a group that needs a counter which a watchdog holds, and never runs it. Apart, events take turns.
 */
static void open_hardware(const struct opening *opening)
{
    bool all_fit = true;
    WISP_FOR_EACH (slot, opening->slots)
        if (slot->state == WISP_SLOT_WAITING && wisp_event_needs_pmu(&slot->event))
            all_fit &= open_hardware_slot(opening, slot, true);
    if (opening->groups->count == 0 || (all_fit && enable_all(opening->groups)))
        return;
    wisp_groups_close(opening->groups, false);
    WISP_FOR_EACH (slot, opening->slots)
        if (slot->state == WISP_SLOT_IN_GROUP)
            open_hardware_slot(opening, slot, false);
    enable_all(opening->groups);
}

static void try_user_mode(struct wisp_groups *groups, struct wisp_group *group)
{
    wisp_counter_reader *read_counter = wisp_counter_reader_here();
    bool is_readable = read_counter != NULL;
    for (struct member *member = group->members; is_readable && member < group->members + group->count; member++) {
        struct wisp_reading ignored;
        member->page = map_pages(member->fd, 1);
        is_readable = member->page && wisp_read_in_user_mode(member->page, read_counter, &ignored);
    }
    group->is_read_in_user_mode = is_readable;
    if (is_readable)
        groups->read_counter = read_counter;
    else
        unmap_members(group);
}

/* They share the hardware's read() where that cannot cost them time on a counter. */
static void open_software(const struct opening *opening)
{
    struct wisp_groups *groups = opening->groups;
    bool can_share = groups->count == 1 && !groups->read_counter && groups->items[0].pmu == 0 &&
                     groups->items[0].last.running == groups->items[0].last.enabled;
    size_t index = can_share ? 0 : groups->count;
    WISP_FOR_EACH (slot, opening->slots) {
        if (slot->state != WISP_SLOT_WAITING)
            continue;
        struct member member = {.slot = slot};
        bool is_open = (index < groups->count && join(&groups->items[index], opening, &slot->event, member)) ||
                       lead(opening, &slot->event, member, 0);
        slot->state = is_open ? WISP_SLOT_IN_GROUP : WISP_SLOT_REFUSED;
        if (!is_open)
            wisp_explain_refusal(&slot->event, opening->access, errno, &slot->refusal);
    }
}

/*
 * Where the overflow interrupt is missing, the kernel loses a wrap unless it reads the counter in time. A clock in the
 * group makes it do so, by sampling the group into a ring that nobody reads.
 */
static void guard_against_wraps(struct wisp_group *group, const struct wisp_perf_access *access)
{
    const struct wisp_event clock = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};
    struct perf_event_attr attributes = wisp_perf_attributes(&clock, access->may_see_kernel);
    attributes.disabled = false;
    attributes.sample_period = WRAP_GUARD_PERIOD;
    attributes.sample_type = PERF_SAMPLE_READ;
    attributes.read_format = PERF_FORMAT_GROUP;
    group->guard_fd = wisp_perf_open_in_group(&attributes, WISP_THIS_THREAD, WISP_ANY_CPU, group->members[0].fd);
    if (group->guard_fd >= 0)
        group->guard_ring = map_pages(group->guard_fd, GUARD_PAGES);
}

void wisp_groups_open(struct wisp_groups *groups, struct wisp_slots *slots, const struct wisp_perf_access *access)
{
    const struct opening opening = {groups, slots, access};
    open_hardware(&opening);
    size_t hardware_groups = groups->count;
    WISP_FOR_EACH (group, groups)
        try_user_mode(groups, group);
    open_software(&opening);
    for (size_t i = 0; i < hardware_groups && wisp_counters_are_narrow(); i++)
        guard_against_wraps(&groups->items[i], access);
    enable_all(groups);
}
