#include "source/oprofilefs_trial.h"

#include <sys/utsname.h>

#include "base/text.h"
#include "source/oprofilefs_crew.h"
#include "source/oprofilefs_source.h"

#define SHORT_SPIN (20 * WISP_NS_PER_MS)
#define LONG_SPIN (100 * WISP_NS_PER_MS)
/* A real-time thread may hold a CPU for good. */
#define LONGEST_WAIT WISP_NS_PER_SECOND
/* No core with such a driver is slower than this, or 64 times as fast. */
#define SLOWEST_CORE_HZ 40e6

enum {
    GAPS_WANTED = 5,
    GAPS_NEEDED = 2,
    STEPS_OF_WORK = 20000,
    TRIAL_BUFFER_SIZE = 2048,
    CPU_LIST_SIZE = 128,
    /* A period shrinks only after it proved slow, so no trial floods a board with interrupts. */
    FIRST_PERIOD = 1000000,
    PERIOD_STEP = 10,
    LAST_CYCLES_PERIOD = 100000,
    LAST_EVENT_PERIOD = 10000
};

struct observation {
    unsigned cpu;
    bool is_complete;
    uint64_t samples;
    uint64_t gaps[GAPS_WANTED];
    size_t gap_count;
};

struct trial {
    const struct wisp_oprofile_driver *driver;
    uint64_t longest_spin;
    struct observation *observations;
};

/* Until the first sample there is no gap to time, and so no need to look often. */
static void work_a_little(void)
{
    for (volatile unsigned step = 0; step < STEPS_OF_WORK; step++)
        continue;
}

static void observe(const struct wisp_crew_member *member)
{
    if (!wisp_crew_go_to_cpu(member))
        return;
    const struct trial *trial = member->crew->context;
    struct observation *seen = &trial->observations[member->index];
    uint64_t deadline = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID) + trial->longest_spin;
    uint64_t changed_at = 0;
    seen->cpu = member->cpu;
    seen->samples = wisp_oprofile_cpu_statistic(trial->driver, member->cpu, "sample_received");
    while (!seen->is_complete && !member->crew->is_dismissed) {
        if (!changed_at)
            work_a_little();
        bool is_over = wisp_clock_ns(CLOCK_THREAD_CPUTIME_ID) >= deadline;
        uint64_t samples = wisp_oprofile_cpu_statistic(trial->driver, member->cpu, "sample_received");
        if (samples > seen->samples) {
            uint64_t now = wisp_now();
            if (changed_at)
                seen->gaps[seen->gap_count++] = (now - changed_at) / (samples - seen->samples);
            changed_at = now;
            seen->samples = samples;
        }
        seen->is_complete = is_over || seen->gap_count == GAPS_WANTED;
    }
}

/* Returns whether every CPU that took part showed its rate. */
static bool sum_up(struct observation *observations, size_t count, uint64_t period, struct wisp_oprofile_pace *pace)
{
    bool is_clear = true;
    memset(pace, 0, sizeof(*pace));
    for (struct observation *seen = observations; seen < observations + count; seen++) {
        if (!seen->is_complete)
            continue;
        wisp_cpu_set_add(seen->samples ? &pace->working : &pace->silent, seen->cpu);
        qsort(seen->gaps, seen->gap_count, sizeof(*seen->gaps), wisp_compare_keys);
        uint64_t median = seen->gaps[seen->gap_count / 2];
        if (median)
            pace->rate = WISP_MAX(pace->rate, (double)period / wisp_seconds(median));
        is_clear = is_clear && (seen->gap_count >= GAPS_NEEDED || (!seen->samples && period < FIRST_PERIOD));
    }
    return is_clear;
}

struct attempt {
    struct wisp_oprofile_settings settings;
    uint64_t period, longest_spin;
    bool is_clear;
};

static bool run_attempt(struct wisp_oprofile_driver *driver, struct attempt *attempt, struct wisp_oprofile_pace *pace,
                        struct wisp_error *error)
{
    struct wisp_cpu_set online;
    wisp_cpu_set_online(&online);
    size_t count = wisp_cpu_set_count(&online);
    WISP_SCOPED_MEMORY struct observation *observations = calloc(count, sizeof(*observations));
    if (!observations)
        return wisp_fail_memory(error);
    attempt->settings.buffer_words = attempt->settings.cpu_entries = TRIAL_BUFFER_SIZE;
    if (!wisp_oprofile_set_up(driver, &attempt->settings, error) || !wisp_oprofile_enable(driver, error))
        return false;
    struct trial trial = {driver, attempt->longest_spin, observations};
    struct wisp_crew crew = {.work = observe, .context = &trial};
    wisp_crew_start(&crew, &online);
    wisp_crew_finish(&crew, LONGEST_WAIT);
    wisp_oprofile_disable(driver);
    attempt->is_clear = sum_up(observations, count, attempt->period, pace);
    return true;
}

bool wisp_oprofile_try_timer(struct wisp_oprofile_driver *driver, struct wisp_oprofile_pace *pace,
                             struct wisp_error *error)
{
    return run_attempt(driver, &(struct attempt){.period = 1, .longest_spin = LONG_SPIN}, pace, error);
}

static bool try_counter(struct wisp_oprofile_driver *driver, const struct wisp_oprofile_layout *layout, unsigned number,
                        struct wisp_oprofile_counter last, struct wisp_oprofile_pace *pace, struct wisp_error *error)
{
    struct attempt attempt = {0};
    for (attempt.period = FIRST_PERIOD; attempt.period >= last.count; attempt.period /= PERIOD_STEP) {
        attempt.longest_spin = attempt.period == last.count ? LONG_SPIN : SHORT_SPIN;
        wisp_oprofile_set_counter(layout, number, (struct wisp_oprofile_counter){last.code, attempt.period},
                                  &attempt.settings);
        if (!run_attempt(driver, &attempt, pace, error))
            return false;
        if (attempt.is_clear && pace->rate > 0)
            break;
    }
    return true;
}

bool wisp_oprofile_try_cycles(struct wisp_oprofile_driver *driver, struct wisp_oprofile_layout *layout,
                              struct wisp_oprofile_pace *pace, struct wisp_error *error)
{
    struct utsname system = {0};
    uname(&system);
    memset(pace, 0, sizeof(*pace));
    for (unsigned choice = 0;
         wisp_cpu_set_count(&pace->working) == 0 &&
         wisp_oprofile_layout(driver->cpu_type, driver->counter_count, system.machine, choice, layout);
         choice++) {
        struct wisp_oprofile_counter last = {layout->cycles_code, LAST_CYCLES_PERIOD};
        if (!try_counter(driver, layout, layout->cycle_counter, last, pace, error))
            return false;
        pace->is_divided = layout->may_divide_cycles && pace->rate > 0 && pace->rate < SLOWEST_CORE_HZ;
    }
    return true;
}

bool wisp_oprofile_try_event(struct wisp_oprofile_driver *driver, const struct wisp_oprofile_layout *layout,
                             unsigned counter, uint64_t code, struct wisp_oprofile_pace *pace, struct wisp_error *error)
{
    return try_counter(driver, layout, counter, (struct wisp_oprofile_counter){code, LAST_EVENT_PERIOD}, pace, error);
}

void wisp_oprofile_explain_silence(const struct wisp_oprofile_driver *driver, const char *how,
                                   const struct wisp_cpu_set *cpus, struct wisp_finding *finding)
{
    char list[CPU_LIST_SIZE];
    wisp_cpu_set_format(cpus, list, sizeof(list));
    const char *plural = wisp_cpu_set_count(cpus) > 1 ? "s" : "";
    if (driver->counter_count == 0) {
        wisp_finding_init(finding, WISP_NO_OPROFILEFS, "the oprofile driver's timer %s on CPU%s %s", how, plural, list);
        wisp_finding_set_fix(finding, WISP_OPROFILE_PTRACE_FIX);
    } else {
        wisp_finding_init(finding, WISP_PMU_NO_INTERRUPT,
                          "the oprofile driver's cycle counter (cpu_type '%s') %s on CPU%s %s: it does not count, or "
                          "its interrupt does not arrive",
                          driver->cpu_type, how, plural, list);
        wisp_finding_set_fix(finding, WISP_OPROFILE_TIMER_FIX);
    }
    wisp_finding_set_consequence(finding, "the oprofile driver cannot be used");
    wisp_finding_set_subject(finding, WISP_SOURCE_OPROFILEFS);
    finding->cpus = *cpus;
}

static enum wisp_oprofilefs_state judge(struct wisp_oprofile_driver *driver, struct wisp_error *error)
{
    /* Some boards deliver the counters' interrupt only in the first session after a boot. */
    static const char *const symptoms[] = {"gives no samples", "gave samples once, and then none"};
    bool is_timer = driver->counter_count == 0;
    for (size_t session = 0; session < (is_timer ? 1 : WISP_COUNT_OF(symptoms)); session++) {
        struct wisp_oprofile_layout layout;
        struct wisp_oprofile_pace pace;
        if (is_timer ? !wisp_oprofile_try_timer(driver, &pace, error)
                     : !wisp_oprofile_try_cycles(driver, &layout, &pace, error))
            return WISP_OPROFILEFS_UNUSABLE;
        if (wisp_cpu_set_count(&pace.silent) > 0) {
            wisp_oprofile_explain_silence(driver, symptoms[session], &pace.silent, &error->finding);
            return WISP_OPROFILEFS_SILENT;
        }
    }
    return WISP_OPROFILEFS_WORKING;
}

void wisp_oprofilefs_try(bool may_try_counters, struct wisp_oprofilefs_trial *trial)
{
    memset(trial, 0, sizeof(*trial));
    if (!wisp_oprofile_is_loaded(&trial->finding)) {
        trial->is_unloaded_module = wisp_oprofile_is_installed();
        return;
    }
    struct wisp_oprofile_driver driver;
    struct wisp_error error = {0};
    if (!wisp_oprofile_open(&driver, &error))
        trial->state = WISP_OPROFILEFS_UNUSABLE;
    else if (driver.counter_count > 0 && !may_try_counters)
        trial->state = WISP_OPROFILEFS_UNTRIED;
    else
        trial->state = judge(&driver, &error);
    trial->is_timer = driver.folder >= 0 && driver.counter_count == 0;
    wisp_copy_text(trial->cpu_type, sizeof(trial->cpu_type), driver.cpu_type);
    trial->finding = error.finding;
    wisp_oprofile_close(&driver);
}
