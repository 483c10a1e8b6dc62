#include <wisprof/counters.h>

#include <pthread.h>
#include <stdatomic.h>

#include "base/text.h"
#include "base/vector.h"
#include "counters/direct.h"
#include "counters/groups.h"
#include "pmu/count_findings.h"
#include "pmu/proof.h"

#define EXPLANATION_SIZE (4 * (size_t)WISP_FINDING_TEXT_SIZE)

struct wisp_counters {
    struct wisp_slots slots;
    struct wisp_groups groups;
    struct wisp_direct *direct; /* NULL unless that back end has a slot */
    struct wisp_perf_access access;
    struct wisp_proof proof;
    unsigned long owner; /* the token of the thread that the back ends count */
    pid_t process;
    bool is_running, has_run;
};

/* Unlike a thread's id, a token is never used again, costs no system call, and is not handed down by fork. */
static _Thread_local unsigned long own_token;

static void forget_token(void)
{
    own_token = 0;
}

static void forget_token_at_fork(void)
{
    pthread_atfork(NULL, NULL, forget_token);
}

static unsigned long take_token(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static atomic_ulong issued;
    pthread_once(&once, forget_token_at_fork);
    if (!own_token)
        own_token = ++issued;
    return own_token;
}

static bool is_owner(const wisp_counters *counters)
{
    return own_token == counters->owner;
}

static void parse_slot(struct wisp_slot *slot, size_t index)
{
    struct wisp_error error;
    if (index >= WISP_MAX_COUNTERS) {
        wisp_finding_init(&slot->refusal, WISP_COUNTER_BUSY, "a handle counts at most %d events", WISP_MAX_COUNTERS);
        wisp_finding_set_fix(&slot->refusal, "count the rest in another run");
        slot->state = WISP_SLOT_MISNAMED;
    } else if (!wisp_event_parse(slot->text, &slot->event, &error)) {
        slot->is_unknown_name = wisp_explain_bad_name(&error, &slot->refusal);
        slot->state = WISP_SLOT_MISNAMED;
    }
}

/* False when out of memory. */
static bool parse_list(struct wisp_slots *slots, const char *list)
{
    for (const char *next = list;; next++) {
        size_t length = wisp_event_list_span(next);
        if (!WISP_PUSH(slots, (struct wisp_slot){0}))
            return false;
        struct wisp_slot *slot = &slots->items[slots->count - 1];
        wisp_copy_trimmed(slot->text, sizeof(slot->text), next, length);
        slot->explanation = malloc(EXPLANATION_SIZE);
        if (!slot->explanation)
            return false;
        parse_slot(slot, slots->count - 1);
        next += length;
        if (!*next)
            return true;
    }
}

static bool has_slot_on_cores(const wisp_counters *counters, enum wisp_slot_state state)
{
    WISP_FOR_EACH (slot, &counters->slots)
        if (slot->state == state && wisp_event_counts_on_cores(&slot->event))
            return true;
    return false;
}

/* The registers are touched only where the kernel drives no PMU for us. */
static bool kernel_offers_no_pmu(const wisp_counters *counters)
{
    WISP_FOR_EACH (slot, &counters->slots)
        if (slot->state == WISP_SLOT_REFUSED && wisp_event_counts_on_cores(&slot->event) &&
            (counters->access.refusal || wisp_finding_is(&slot->refusal, WISP_NO_PMU)))
            return !has_slot_on_cores(counters, WISP_SLOT_IN_GROUP);
    return false;
}

static void try_registers(wisp_counters *counters)
{
    const struct wisp_armv7_port *port = wisp_armv7_port_here();
    if (port)
        counters->direct = wisp_direct_open(port, &counters->slots, &counters->proof);
}

static void bind_to_thread(wisp_counters *counters)
{
    int keep = errno;
    counters->owner = take_token();
    counters->process = getpid();
    wisp_perf_try_access_in_place(false, &counters->access);
    WISP_FOR_EACH (slot, &counters->slots)
        if (slot->state != WISP_SLOT_MISNAMED)
            slot->state =
                wisp_may_count(&slot->event, &counters->access, &slot->refusal) ? WISP_SLOT_WAITING : WISP_SLOT_REFUSED;
    /* Before the events, which could take all the counters. */
    if (has_slot_on_cores(counters, WISP_SLOT_WAITING))
        counters->proof = wisp_prove_here(counters->access.may_see_kernel);
    wisp_groups_open(&counters->groups, &counters->slots, &counters->access);
    if (kernel_offers_no_pmu(counters))
        try_registers(counters);
    errno = keep;
}

static struct wisp_observation observe(const wisp_counters *counters, const struct wisp_slot *slot)
{
    struct wisp_observation observation = slot->earlier;
    observation.ran_user_code = counters->has_run;
    if (slot->state == WISP_SLOT_IN_GROUP)
        wisp_groups_observe(&counters->groups, slot, &observation);
    else if (slot->state == WISP_SLOT_DIRECT)
        wisp_direct_observe(counters->direct, slot, &observation);
    return observation;
}

static void unbind(wisp_counters *counters)
{
    bool is_forked = counters->process != getpid();
    WISP_FOR_EACH (slot, &counters->slots)
        slot->earlier = observe(counters, slot);
    wisp_groups_close(&counters->groups, is_forked);
    wisp_direct_close(counters->direct, is_forked);
    counters->direct = NULL;
}

/* So that the library's own first touches of its code and data are not counted as the region's faults and misses. */
static void warm_up(wisp_counters *counters)
{
    wisp_groups_start(&counters->groups);
    wisp_groups_collect(&counters->groups, true);
    wisp_groups_reset(&counters->groups);
}

wisp_counters *wisp_counters_open(const char *events)
{
    wisp_counters *counters = calloc(1, sizeof(*counters));
    if (!counters || !parse_list(&counters->slots, events ? events : "")) {
        wisp_counters_close(counters);
        return NULL;
    }
    bind_to_thread(counters);
    warm_up(counters);
    return counters;
}

void wisp_counters_close(wisp_counters *counters)
{
    if (!counters)
        return;
    wisp_counters_stop(counters);
    unbind(counters);
    WISP_FOR_EACH (slot, &counters->slots)
        free(slot->explanation);
    WISP_FREE_VECTOR(&counters->slots);
    free(counters);
}

void wisp_counters_start(wisp_counters *counters)
{
    if (!counters || (counters->is_running && is_owner(counters)))
        return;
    if (!is_owner(counters)) {
        wisp_counters_stop(counters);
        unbind(counters);
        bind_to_thread(counters);
        warm_up(counters);
    }
    counters->is_running = true;
    wisp_groups_start(&counters->groups);
    if (counters->direct)
        wisp_direct_start(counters->direct);
}

/* What a forked child has of a running region is its parent's, and is left out. */
static void collect(wisp_counters *counters)
{
    if (!counters->is_running || (!is_owner(counters) && counters->process != getpid()))
        return;
    if (counters->direct && is_owner(counters))
        wisp_direct_collect(counters->direct);
    wisp_groups_collect(&counters->groups, is_owner(counters));
    counters->has_run = true;
}

void wisp_counters_stop(wisp_counters *counters)
{
    if (!counters || !counters->is_running)
        return;
    if (counters->direct)
        wisp_direct_stop(counters->direct, is_owner(counters));
    collect(counters);
    counters->is_running = false;
}

void wisp_counters_reset(wisp_counters *counters)
{
    if (!counters)
        return;
    collect(counters);
    WISP_FOR_EACH (slot, &counters->slots)
        slot->earlier = (struct wisp_observation){0};
    wisp_groups_reset(&counters->groups);
    if (counters->direct)
        wisp_direct_reset(counters->direct);
    counters->has_run = false;
}

size_t wisp_counters_count(const wisp_counters *counters)
{
    return counters ? counters->slots.count : 0;
}

static struct wisp_slot *slot_at(const wisp_counters *counters, size_t index)
{
    return index < wisp_counters_count(counters) ? &counters->slots.items[index] : NULL;
}

const char *wisp_counters_name(const wisp_counters *counters, size_t index)
{
    const struct wisp_slot *slot = slot_at(counters, index);
    return slot ? slot->text : NULL;
}

const char *wisp_counters_backend(const wisp_counters *counters)
{
    if (counters && counters->direct)
        return "armv7-direct";
    if (!counters || counters->groups.count == 0)
        return "none";
    return counters->groups.read_counter ? "perf-user-read" : "perf-group-read";
}

static bool is_counting(const struct wisp_slot *slot)
{
    return slot && (slot->state == WISP_SLOT_IN_GROUP || slot->state == WISP_SLOT_DIRECT);
}

static struct wisp_count judge(wisp_counters *counters, const struct wisp_slot *slot)
{
    collect(counters);
    struct wisp_observation observation = observe(counters, slot);
    return wisp_judge_count(&slot->event, &observation, counters->proof);
}

static wisp_counter_status status_for(const char *id)
{
    if (strcmp(id, wisp_finding_name(WISP_COUNTERS_GATED)) == 0)
        return WISP_GATED;
    if (strcmp(id, wisp_finding_name(WISP_COUNTER_BUSY)) == 0)
        return WISP_BUSY;
    return strcmp(id, wisp_finding_name(WISP_NOT_PERMITTED)) == 0 ? WISP_FORBIDDEN : WISP_UNSUPPORTED;
}

wisp_counter_status wisp_counters_value(wisp_counters *counters, size_t index, uint64_t *value)
{
    const struct wisp_slot *slot = slot_at(counters, index);
    if (!slot)
        return WISP_NO_SUCH_COUNTER;
    if (!is_counting(slot))
        return slot->is_unknown_name ? WISP_UNKNOWN_NAME : status_for(slot->refusal.id);
    struct wisp_count count = judge(counters, slot);
    if (!wisp_doubt_leaves_value(count.doubt))
        return status_for(wisp_finding_name(wisp_doubt_id(count.doubt)));
    if (value)
        *value = count.value;
    return count.doubt == WISP_NO_DOUBT ? WISP_COUNTED : WISP_ESTIMATED;
}

double wisp_counters_coverage(wisp_counters *counters, size_t index)
{
    const struct wisp_slot *slot = slot_at(counters, index);
    return is_counting(slot) ? judge(counters, slot).coverage : 0;
}

/* False for a count that is exact and leaves nothing out. */
static bool find_reason(wisp_counters *counters, const struct wisp_slot *slot, struct wisp_finding *finding)
{
    if (!is_counting(slot)) {
        *finding = slot->refusal;
        wisp_say_uncounted(finding, *slot->text ? slot->text : "it");
        return true;
    }
    enum wisp_doubt doubt = judge(counters, slot).doubt;
    bool lacks_kernel = slot->state == WISP_SLOT_IN_GROUP && wisp_count_lacks_kernel(&slot->event, &counters->access);
    if (doubt != WISP_NO_DOUBT)
        wisp_explain_doubt(doubt, slot->text, finding);
    else if (lacks_kernel)
        wisp_explain_user_only(&counters->access, slot->text, finding);
    return doubt != WISP_NO_DOUBT || lacks_kernel;
}

const char *wisp_counters_explain(wisp_counters *counters, size_t index)
{
    const struct wisp_slot *slot = slot_at(counters, index);
    struct wisp_finding finding;
    if (!slot)
        return counters ? "the list has no event at that index" : "the handle is NULL: memory ran out at the open";
    if (!find_reason(counters, slot, &finding))
        return "counted";
    snprintf(slot->explanation, EXPLANATION_SIZE, "%s [%s]\n  so:  %s\n  fix: %s", finding.message, finding.id,
             finding.consequence, finding.fix);
    return slot->explanation;
}
