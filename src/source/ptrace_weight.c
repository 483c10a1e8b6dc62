#include "source/ptrace_weight.h"

#define COARSE_STEP ((int64_t)(10 * WISP_NS_PER_MS))

enum {
    SPREAD = 16, /* in samples */
    COARSE_SPREAD = 32,
    LEAST_SHARE_DIVISOR = 8
};

/* Even a coarse clock shows a long gap, such as a slow system call, and that belongs to this sample. */
static int64_t estimate_coarsely(struct wisp_weigher *weigher, int64_t used, int64_t in_gap)
{
    int64_t certain = in_gap > weigher->usual + 2 * COARSE_STEP ? in_gap - weigher->usual : 0;
    int64_t estimate = weigher->usual + certain;
    weigher->usual += (used - certain - weigher->usual) / COARSE_SPREAD;
    return estimate;
}

uint64_t wisp_weigh_sample(struct wisp_weigher *weigher, const struct wisp_weighing *weighing)
{
    int64_t used = weighing->cpu_time > weigher->cpu_time ? (int64_t)(weighing->cpu_time - weigher->cpu_time) : 0;
    int64_t in_gap = WISP_MIN(used, (int64_t)weighing->unwatched);
    int64_t interval = (int64_t)weighing->interval;
    bool is_first = weigher->usual == 0;
    if (is_first)
        weigher->usual = interval;
    weigher->cpu_time += (uint64_t)used;

    int64_t estimate = used;
    if (weighing->is_coarse)
        estimate = estimate_coarsely(weigher, used, in_gap);
    else if (is_first || weighing->sleeps)
        estimate = in_gap > 2 * interval ? in_gap : interval;
    /* What the first sample gets too much stands for the time after the last, so short-lived threads count in full. */
    if (!is_first || used > estimate)
        weigher->owed += used - estimate;

    int64_t corrected = estimate + weigher->owed / (weighing->is_coarse ? COARSE_SPREAD : SPREAD);
    int64_t weight = WISP_MAX(corrected, estimate / LEAST_SHARE_DIVISOR + 1);
    weigher->owed -= weight - estimate;
    return (uint64_t)weight;
}
