#include "source/oprofilefs_family.h"

#include <inttypes.h>

/* Longer than a process's last samples can be on their way. */
#define MEMORY_SPAN (300 * WISP_NS_PER_MS)

enum {
    INIT_PID = 1,
    MOST_GENERATIONS = 256,
    PATH_SIZE = 32,
    STAT_SIZE = 1024
};

/* Fields of /proc/PID/stat, counting from 1. Unlike a thread's file, it sums up the whole process. */
enum {
    PARENT = 4,
    GROUP = 5,
    REAPED_FAULTS = 11,
    FIRST_TIME = 14, /* in user and in kernel mode, then the same of its reaped children */
    LAST_TIME = 17,
    STARTED = 22
};

struct facts {
    uint64_t fields[STARTED + 1];
};

static bool read_facts(uint32_t pid, struct facts *facts)
{
    char path[PATH_SIZE];
    char text[STAT_SIZE];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/stat", pid);
    char *next = wisp_read_text(path, text, sizeof(text)) ? strrchr(text, ')') : NULL;
    if (!next || strlen(next) < strlen(") S "))
        return false;
    next += strlen(") S");
    for (size_t field = PARENT; field <= STARTED; field++)
        facts->fields[field] = strtoull(next, &next, 10);
    /* While it is being reaped, a process shows neither parent nor group. */
    return facts->fields[PARENT] != 0 || facts->fields[GROUP] != UINT64_MAX;
}

static uint64_t cpu_time_of(const struct facts *facts)
{
    uint64_t ticks = 0;
    for (size_t field = FIRST_TIME; field <= LAST_TIME; field++)
        ticks += facts->fields[field];
    return ticks * (WISP_NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool add_member(struct wisp_driver_family *family, uint32_t pid, const struct facts *facts)
{
    return WISP_PUSH(&family->members, (struct wisp_relative){.pid = pid, .started = facts->fields[STARTED]});
}

bool wisp_family_init(struct wisp_driver_family *family, struct wisp_target target, uint64_t now)
{
    *family = (struct wisp_driver_family){.target = target};
    struct facts own = {0};
    struct facts root = {0};
    if (target.kind == WISP_TARGET_SYSTEM)
        return true;
    read_facts((uint32_t)getpid(), &own);
    read_facts(target.pid, &root);
    family->own_start = own.fields[STARTED];
    /* Where init is the shell that started them, its other children look just like orphans. */
    family->claims_orphans = own.fields[PARENT] > INIT_PID && root.fields[PARENT] > INIT_PID;
    family->group = (uint32_t)root.fields[GROUP];
    family->earlier_cpu_time = cpu_time_of(&root);
    family->looked_at = now;
    if (!add_member(family, target.pid, &root))
        return false;
    family->members.items[0].reaped_faults = root.fields[REAPED_FAULTS];
    return true;
}

void wisp_family_free(struct wisp_driver_family *family)
{
    WISP_FREE_VECTOR(&family->members);
}

void wisp_family_look(struct wisp_driver_family *family, uint64_t now)
{
    uint64_t cpu_time = 0;
    size_t kept = 0;
    WISP_FOR_EACH (member, &family->members) {
        struct facts facts;
        if (!member->gone_at && read_facts(member->pid, &facts) && facts.fields[STARTED] == member->started) {
            cpu_time += cpu_time_of(&facts);
            if (facts.fields[REAPED_FAULTS] != member->reaped_faults)
                family->reaped_at = now;
            member->reaped_faults = facts.fields[REAPED_FAULTS];
        } else if (!member->gone_at) {
            member->gone_at = now;
        }
        if (!member->gone_at || now - member->gone_at < MEMORY_SPAN)
            family->members.items[kept++] = *member;
    }
    family->members.count = kept;
    family->looked_at = now;
    /* A member takes its time with it, unless another member reaps it. */
    if (cpu_time > family->earlier_cpu_time + family->cpu_time)
        family->cpu_time = cpu_time - family->earlier_cpu_time;
}

static bool is_member(const struct wisp_driver_family *family, uint32_t pid)
{
    WISP_FOR_EACH (member, &family->members)
        if (member->pid == pid)
            return true;
    return false;
}

static enum wisp_kinship judge_ended(struct wisp_driver_family *family, uint64_t now)
{
    if (family->looked_at != now)
        wisp_family_look(family, now);
    return family->reaped_at && now - family->reaped_at < MEMORY_SPAN ? WISP_PRESUMED_KIN : WISP_STRANGER;
}

/* Adds the process and its forebears as it climbs, so the caller must take them out again unless they are kin. */
static enum wisp_kinship climb(struct wisp_driver_family *family, uint32_t pid)
{
    for (int generation = 0; generation < MOST_GENERATIONS; generation++) {
        struct facts facts;
        if (is_member(family, pid))
            return WISP_KIN;
        if (!read_facts(pid, &facts))
            return WISP_PRESUMED_KIN;
        if (facts.fields[STARTED] <= family->own_start || !add_member(family, pid, &facts))
            break;
        pid = (uint32_t)facts.fields[PARENT];
        if (pid == INIT_PID && family->claims_orphans && facts.fields[GROUP] == family->group)
            return WISP_KIN;
        if (pid == 0)
            break;
    }
    return WISP_STRANGER;
}

enum wisp_kinship wisp_family_judge(struct wisp_driver_family *family, uint32_t pid, uint64_t now)
{
    if (family->target.kind == WISP_TARGET_SYSTEM)
        return WISP_KIN;
    if (pid == 0)
        return WISP_STRANGER;
    size_t known = family->members.count;
    enum wisp_kinship kinship = climb(family, pid);
    if (kinship != WISP_KIN)
        family->members.count = known;
    return kinship == WISP_PRESUMED_KIN ? judge_ended(family, now) : kinship;
}
