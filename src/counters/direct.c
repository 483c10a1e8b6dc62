#include "counters/direct.h"

#include <sched.h>
#include <sys/resource.h>

#include "base/system.h"
#include "base/vector.h"
#include "counters/armv7_pmu.h"

#define KEEPER_PERIOD (250 * WISP_NS_PER_MS)
/* Others may have the CPU for one part in so many of a region before its counts are only estimates. */
#define FOREIGN_DIVISOR 100

enum {
    WITNESS_SPINS = 2000,
    HIGHEST_CODE = 0xff /* Scorpion's and Krait's longer ones need registers that only the kernel can write */
};

/* When a stretch of counting began. */
struct moment {
    uint64_t wall, own;
    long switches;
};

struct wisp_direct {
    struct wisp_armv7_loan loan;
    struct wisp_armv7_counter counters[WISP_ARMV7_MOST_COUNTERS];
    const struct wisp_event *events[WISP_ARMV7_MOST_COUNTERS]; /* of each counter */
    const struct wisp_core *core;                              /* whose codes they have */

    int cpu;
    cpu_set_t old_affinity;
    bool is_pinned, is_borrowed;
    uint64_t last_update;
    struct moment began;
    uint64_t counted_time, foreign_time;
    enum wisp_doubt doubt;

    pthread_t keeper;
    pthread_cond_t wake;
    bool has_keeper, is_closing;
};

/* One for all handles, since they share the register that selects a counter. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void keep_lock_across_fork(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void doubt(struct wisp_direct *direct, enum wisp_doubt doubt)
{
    direct->doubt = WISP_MAX(direct->doubt, doubt);
}

/* With the lock. */
static void update(struct wisp_direct *direct)
{
    if (!direct->is_borrowed)
        return;
    uint64_t now = wisp_now();
    enum wisp_armv7_update result =
        sched_getcpu() == direct->cpu ? wisp_armv7_update(&direct->loan, now - direct->last_update) : WISP_ARMV7_LOST;
    if (result == WISP_ARMV7_UNSURE)
        doubt(direct, WISP_DOUBT_WRAPS);
    if (result == WISP_ARMV7_LOST)
        doubt(direct, WISP_DOUBT_DISTURBED);
    direct->is_borrowed = result != WISP_ARMV7_LOST;
    direct->last_update = now;
}

static void *keep_up(void *argument)
{
    struct wisp_direct *direct = argument;
    take_lock();
    while (!direct->is_closing) {
        struct timespec deadline = wisp_ns_timespec(wisp_now() + KEEPER_PERIOD);
        pthread_cond_timedwait(&direct->wake, &lock, &deadline);
        update(direct);
    }
    drop_lock();
    return NULL;
}

static void start_keeper(struct wisp_direct *direct)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&direct->wake, &attributes);
    pthread_condattr_destroy(&attributes);
    direct->has_keeper = wisp_start_thread(&direct->keeper, keep_up, direct);
    direct->cpu = -1;
}

static bool pin(struct wisp_direct *direct)
{
    int cpu = sched_getcpu();
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET((size_t)WISP_MAX(cpu, 0), &only);
    direct->is_pinned = cpu >= 0 && sched_getaffinity(0, sizeof(direct->old_affinity), &direct->old_affinity) == 0 &&
                        sched_setaffinity(0, sizeof(only), &only) == 0;
    /* Each time, since a CPU that goes offline takes its threads' affinity with it. */
    if (direct->has_keeper)
        pthread_setaffinity_np(direct->keeper, sizeof(only), &only);
    direct->cpu = cpu;
    return direct->is_pinned;
}

static void unpin(struct wisp_direct *direct)
{
    if (direct->is_pinned)
        sched_setaffinity(0, sizeof(direct->old_affinity), &direct->old_affinity);
    direct->is_pinned = false;
}

static bool find_code(const struct wisp_event *event, const struct wisp_core *core, uint32_t *code)
{
    struct wisp_table_event own = {.code = WISP_ARMV7_CYCLES};
    bool is_found = wisp_event_is_cycles(event) || (core && wisp_event_on_model(event, &core->model, &own));
    *code = own.code;
    return is_found && own.code <= HIGHEST_CODE;
}

static const struct wisp_core *core_here(const struct wisp_direct *direct)
{
    return wisp_core_of(wisp_cores_here(), (unsigned)direct->cpu);
}

static unsigned event_counters_needed(const struct wisp_direct *direct)
{
    unsigned needed = 0;
    WISP_FOR_EACH (counter, &direct->loan)
        needed += counter->code != WISP_ARMV7_CYCLES;
    return needed;
}

/* On big.LITTLE the thread may have moved to a core with other codes, or fewer counters. */
static bool suit_core(struct wisp_direct *direct)
{
    const struct wisp_core *core = core_here(direct);
    if (core == direct->core)
        return true;
    const struct wisp_armv7_port *port = direct->loan.port;
    bool suits = wisp_armv7_is_open(port) && event_counters_needed(direct) <= wisp_armv7_counter_count(port);
    for (size_t i = 0; i < direct->loan.count; i++)
        suits &= find_code(direct->events[i], core, &direct->counters[i].code);
    direct->core = suits ? core : NULL;
    return suits;
}

static struct moment moment_now(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (struct moment){wisp_now(), wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID), usage.ru_nvcsw + usage.ru_nivcsw};
}

static void account_time(struct wisp_direct *direct)
{
    struct moment now = moment_now();
    uint64_t wall = now.wall - direct->began.wall;
    uint64_t own = now.own - direct->began.own;
    direct->counted_time += wall;
    if (now.switches != direct->began.switches && wall > own)
        direct->foreign_time += wall - own;
    direct->began = now;
}

void wisp_direct_start(struct wisp_direct *direct)
{
    take_lock();
    bool is_ready = pin(direct) && suit_core(direct);
    direct->began = moment_now();
    direct->last_update = direct->began.wall;
    direct->is_borrowed = is_ready && wisp_armv7_borrow(&direct->loan);
    if (!direct->is_borrowed)
        doubt(direct, WISP_DOUBT_DISTURBED);
    drop_lock();
}

void wisp_direct_collect(struct wisp_direct *direct)
{
    take_lock();
    update(direct);
    if (direct->is_pinned)
        account_time(direct);
    drop_lock();
}

void wisp_direct_stop(struct wisp_direct *direct, bool is_owner)
{
    take_lock();
    if (!is_owner) {
        doubt(direct, WISP_DOUBT_DISTURBED);
        direct->is_borrowed = direct->is_pinned = false;
    }
    update(direct);
    if (direct->is_borrowed)
        wisp_armv7_give_back(&direct->loan);
    direct->is_borrowed = false;
    account_time(direct);
    drop_lock();
    unpin(direct);
}

void wisp_direct_reset(struct wisp_direct *direct)
{
    take_lock();
    WISP_FOR_EACH (counter, &direct->loan)
        counter->total = 0;
    direct->counted_time = direct->foreign_time = 0;
    direct->doubt = direct->is_pinned && !direct->is_borrowed ? WISP_DOUBT_DISTURBED : WISP_NO_DOUBT;
    drop_lock();
}

void wisp_direct_observe(const struct wisp_direct *direct, const struct wisp_slot *slot,
                         struct wisp_observation *observation)
{
    take_lock();
    wisp_reading_add(&observation->reading, (struct wisp_reading){direct->counters[slot->direct_counter].total,
                                                                  direct->counted_time, direct->counted_time});
    wisp_add_doubt(observation, direct->doubt);
    if (direct->foreign_time > direct->counted_time / FOREIGN_DIVISOR)
        wisp_add_doubt(observation, WISP_DOUBT_OTHER_THREADS);
    drop_lock();
}

static enum wisp_liveness try_event(const struct wisp_direct *direct, const char *name)
{
    struct wisp_armv7_counter counter = {0};
    struct wisp_armv7_loan loan = {.port = direct->loan.port, .items = &counter, .count = 1};
    struct wisp_event event;
    struct wisp_error ignored;
    if (!wisp_event_parse(name, &event, &ignored) || !find_code(&event, direct->core, &counter.code) ||
        (counter.code != WISP_ARMV7_CYCLES && wisp_armv7_counter_count(loan.port) == 0) || !wisp_armv7_borrow(&loan))
        return WISP_UNPROVEN;
    for (volatile int spins = 0; spins < WITNESS_SPINS; spins++)
        continue;
    if (wisp_armv7_update(&loan, 0) == WISP_ARMV7_LOST)
        return WISP_UNPROVEN;
    wisp_armv7_give_back(&loan);
    return counter.total ? WISP_ALIVE : WISP_DEAD;
}

static void refuse(struct wisp_slot *slot, enum wisp_finding_id id, const char *cause, const char *fix)
{
    wisp_finding_init(&slot->refusal, id, "without perf_event, %s", cause);
    wisp_finding_set_fix(&slot->refusal, "%s", fix);
}

static void mention_module(struct wisp_finding *finding)
{
    struct wisp_finding old = *finding;
    snprintf(finding->message, sizeof(finding->message), "%.300s, and PMUSERENR closes the counters to user mode",
             old.message);
    wisp_finding_set_fix(finding, "%.300s; or load the kernel module wisprof_pmu, which opens them", old.fix);
}

static void take_slot(struct wisp_direct *direct, struct wisp_slot *slot)
{
    uint32_t code = 0;
    if (slot->event.user_only || slot->event.kernel_only) {
        refuse(slot, WISP_EVENT_UNSUPPORTED, "the counters cannot leave out a mode", "drop the :u or :k");
        return;
    }
    if (!find_code(&slot->event, direct->core, &code)) {
        refuse(slot, WISP_EVENT_UNSUPPORTED, "this core cannot count that event",
               "choose one with a code up to 0xff from: wisprof events");
        return;
    }
    size_t index = 0;
    while (index < direct->loan.count && direct->counters[index].code != code)
        index++;
    if (index == direct->loan.count) {
        if (code != WISP_ARMV7_CYCLES && event_counters_needed(direct) == wisp_armv7_counter_count(direct->loan.port)) {
            refuse(slot, WISP_COUNTER_BUSY, "events cannot take turns, and those before it have all the counters",
                   "count it in another run");
            return;
        }
        direct->events[index] = &slot->event;
        direct->counters[direct->loan.count++].code = code;
    }
    slot->state = WISP_SLOT_DIRECT;
    slot->direct_counter = index;
}

struct wisp_direct *wisp_direct_open(const struct wisp_armv7_port *port, struct wisp_slots *slots,
                                     struct wisp_proof *proof)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, keep_lock_across_fork);
    struct wisp_direct *direct = calloc(1, sizeof(*direct));
    if (!direct)
        return NULL;
    direct->loan = (struct wisp_armv7_loan){.port = port, .items = direct->counters};
    take_lock();
    if (!pin(direct) || !wisp_armv7_is_open(port)) {
        WISP_FOR_EACH (slot, slots)
            if (slot->state == WISP_SLOT_REFUSED && wisp_event_counts_on_cores(&slot->event))
                mention_module(&slot->refusal);
    } else {
        direct->core = core_here(direct);
        WISP_FOR_EACH (slot, slots)
            if (slot->state == WISP_SLOT_REFUSED && wisp_event_counts_on_cores(&slot->event))
                take_slot(direct, slot);
        *proof = (struct wisp_proof){try_event(direct, "cycles"), try_event(direct, "instructions")};
    }
    unpin(direct);
    bool counts_any = direct->loan.count > 0;
    if (counts_any)
        start_keeper(direct);
    drop_lock();
    if (counts_any)
        return direct;
    free(direct);
    return NULL;
}

void wisp_direct_close(struct wisp_direct *direct, bool is_forked)
{
    if (direct && !is_forked && direct->has_keeper) {
        take_lock();
        direct->is_closing = true;
        pthread_cond_signal(&direct->wake);
        drop_lock();
        pthread_join(direct->keeper, NULL);
        pthread_cond_destroy(&direct->wake);
    }
    free(direct);
}
