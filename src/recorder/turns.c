#include "recorder/turns.h"

#include "base/cpu_set.h"

void wisp_turns_add(struct wisp_turns *turns, uint32_t cpu, uint32_t tid, uint64_t from)
{
    if (cpu >= WISP_MAX_CPUS || !WISP_RESERVE(turns, (size_t)cpu + 1))
        return;
    for (; turns->count <= cpu; turns->count++)
        turns->items[turns->count].count = 0;
    struct wisp_cpu_turns *own = &turns->items[cpu];
    own->latest[own->count % WISP_KEPT_TURNS].from = from;
    own->latest[own->count++ % WISP_KEPT_TURNS].tid = tid;
}

/* Adds a turn to its thread's sum, and returns that. */
static struct wisp_holder *add_up(struct wisp_holder *sums, uint32_t tid, uint64_t time)
{
    while (sums->tid && sums->tid != tid)
        sums++;
    *sums = (struct wisp_holder){tid, sums->time + time};
    return sums;
}

struct wisp_holder wisp_turns_holder(const struct wisp_turns *turns, uint32_t cpu, uint64_t from, uint64_t to)
{
    struct wisp_holder sums[WISP_KEPT_TURNS] = {0};
    struct wisp_holder longest = {0};
    const struct wisp_cpu_turns *own = cpu < turns->count ? &turns->items[cpu] : NULL;
    for (unsigned age = 1; own && age <= WISP_MIN(own->count, WISP_KEPT_TURNS) && to > from; age++) {
        unsigned place = (own->count - age) % WISP_KEPT_TURNS;
        uint64_t start = WISP_MIN(WISP_MAX(own->latest[place].from, from), to);
        const struct wisp_holder *sum =
            own->latest[place].tid ? add_up(sums, own->latest[place].tid, to - start) : NULL;
        if (sum && sum->time > longest.time)
            longest = *sum;
        to = start;
    }
    return longest;
}
