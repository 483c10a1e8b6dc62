#include "source/perf_health.h"

/* The kernel's guess of the period for a frequency can be several times too long for a moment. */
#define MISSED_PERIODS 20U
/* A counter stands still for a tick when it is throttled or multiplexed, and in the other mode for as long as that
 * lasts. */
#define LONGEST_PAUSE (40 * WISP_NS_PER_MS)
#define LONGEST_TURN_OF_OTHERS (250 * WISP_NS_PER_MS)
#define LONGEST_STAY_IN_OTHER_MODE (2 * WISP_NS_PER_SECOND)
/* Other events than cycles come in bursts, after which that guess is far too long. */
#define LONGEST_GUESSING (500 * WISP_NS_PER_MS)

static bool has_missed_overflows(const struct wisp_silence *silence)
{
    uint64_t periods = MISSED_PERIODS + silence->threads;
    if (silence->period)
        return silence->count / silence->period >= periods;
    uint64_t interval = WISP_NS_PER_SECOND / silence->frequency;
    uint64_t least_time = periods * interval + (silence->is_cycles ? 0 : LONGEST_GUESSING);
    /* Cycles come at no less than a tenth of a gigahertz. */
    uint64_t period = WISP_MAX(silence->last_weight, silence->is_cycles ? interval / 10 : 1);
    return silence->time_running >= least_time && silence->count / WISP_MAX(period, 1) >= periods;
}

static bool has_stopped(const struct wisp_silence *silence)
{
    if (!silence->is_cycles || silence->count > 0)
        return false;
    /* On an idle CPU, the reading of the counter is itself some cycles of the kernel's. */
    if (silence->counts_one_mode)
        return !silence->is_whole_cpu && silence->time_running >= LONGEST_STAY_IN_OTHER_MODE;
    return silence->time_running >= LONGEST_PAUSE;
}

enum wisp_health wisp_judge_silence(const struct wisp_silence *silence)
{
    if (silence->time_running == 0)
        return silence->cpu_time >= LONGEST_TURN_OF_OTHERS ? WISP_HEALTH_DISPLACED : WISP_HEALTH_UNKNOWN;
    if (has_stopped(silence))
        return WISP_HEALTH_DEAD;
    return has_missed_overflows(silence) ? WISP_HEALTH_SILENT : WISP_HEALTH_UNKNOWN;
}

void wisp_pace_add(struct wisp_pace *pace, uint64_t cycles, uint64_t time)
{
    if (time == 0)
        return;
    size_t place = (size_t)(pace->step_count++ % WISP_PACE_STEPS);
    pace->steps[place].cycles = cycles;
    pace->steps[place].time = time;
}

static int compare_rates(const void *left, const void *right)
{
    return WISP_COMPARE(*(const double *)left, *(const double *)right);
}

double wisp_pace_estimate(const struct wisp_pace *pace, double otherwise)
{
    double rates[WISP_PACE_STEPS];
    size_t count = (size_t)WISP_MIN(pace->step_count, WISP_PACE_STEPS);
    for (size_t i = 0; i < count; i++)
        rates[i] = (double)pace->steps[i].cycles / (double)pace->steps[i].time;
    qsort(rates, count, sizeof(*rates), compare_rates);
    /* A step in which the thread slept reads too low, and one after a late interrupt too high. */
    return count > 0 ? rates[count * 3 / 4] : otherwise;
}
