#include "source/ptrace_weight.h"

#define STEP ((int64_t)(10 * WISP_NS_PER_MS))
#define LONGEST_LAG (2 * STEP) /* user and kernel time are each rounded down */
#define MOST_KERNEL_CREDIT (3 * STEP)

enum {
    SPREAD = 16, /* in samples */
    COARSE_SPREAD = 32,
    LEAST_SHARE_DIVISOR = 32
};

static int64_t advance(uint64_t *clock, uint64_t reading)
{
    int64_t step = reading > *clock ? (int64_t)(reading - *clock) : 0;
    *clock += (uint64_t)step;
    return step;
}

/* A stop waits for the end of a system call, and the sample then stands for all of that time. */
static int64_t estimate_coarsely(struct wisp_weigher *weigher, const struct wisp_weighing *weighing, int64_t used)
{
    int64_t in_call = WISP_MIN((int64_t)weighing->unwatched, weigher->kernel_credit + STEP / 2);
    int64_t extra = weighing->is_in_call && in_call > 2 * (int64_t)weighing->interval ? in_call - weigher->usual : 0;
    int64_t estimate = WISP_MAX(weigher->usual + extra, 1);
    weigher->usual = WISP_MAX(weigher->usual + (used - estimate) / COARSE_SPREAD, 1);
    return estimate;
}

/* Settles a part of the balance, and at once whatever is too much to be chance or the lag of a coarse clock. */
static int64_t correct(struct wisp_weigher *weigher, const struct wisp_weighing *weighing, int64_t estimate)
{
    int64_t limit = WISP_MAX(LONGEST_LAG, 2 * (int64_t)weighing->interval);
    int64_t doubtful = WISP_MAX(-limit, WISP_MIN(weigher->owed, limit));
    int64_t correction = weigher->owed - doubtful + doubtful / (weighing->is_coarse ? COARSE_SPREAD : SPREAD);
    int64_t weight = WISP_MAX(estimate + correction, estimate / LEAST_SHARE_DIVISOR + 1);
    weigher->owed -= weight - estimate;
    return weight;
}

uint64_t wisp_weigh_sample(struct wisp_weigher *weigher, const struct wisp_weighing *weighing)
{
    int64_t interval = (int64_t)weighing->interval;
    uint64_t cpu_time = weigher->cpu_time;
    int64_t used = advance(&cpu_time, weighing->cpu_time);
    int64_t in_gap = WISP_MIN(used, (int64_t)weighing->unwatched);
    bool is_long = in_gap > 2 * interval;
    weigher->kernel_credit += advance(&weigher->kernel_time, weighing->kernel_time);
    if (weighing->sleeps && weighing->is_in_call && weigher->kernel_credit < 0 && (weighing->is_coarse || !is_long))
        return 0;

    bool is_first = weigher->usual == 0;
    if (is_first)
        weigher->usual = interval;
    int64_t estimate = used;
    if (weighing->is_coarse)
        estimate = estimate_coarsely(weigher, weighing, used);
    else if (is_first || weighing->sleeps)
        estimate = is_long ? in_gap : interval;
    /* What the first sample gets too much stands for the time after the last, so short-lived threads count in full. */
    if (!is_first || used > estimate)
        weigher->owed += used - estimate;
    weigher->cpu_time = cpu_time;

    int64_t weight = correct(weigher, weighing, estimate);
    weigher->kernel_credit = WISP_MIN(weigher->kernel_credit - (weighing->is_in_call ? weight : 0), MOST_KERNEL_CREDIT);
    return (uint64_t)weight;
}
