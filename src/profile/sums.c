#include "profile/sums.h"

static uint64_t stack_and_extra(const struct wisp_sum *sum)
{
    return (uint64_t)sum->extra << 32 | sum->stack;
}

/* A number for all of a sum's key but those two. 0 when out of memory. */
static uint32_t context_of(struct wisp_sums *sums, const struct wisp_sum *sum)
{
    uint64_t thread_and_cpu = (uint64_t)sum->cpu << 32 | sum->thread;
    uint32_t source_and_state = sum->source * WISP_STATE_COUNT + sum->state;
    uint32_t context = wisp_map_get(&sums->contexts, thread_and_cpu, source_and_state);
    if (context)
        return context;
    context = sums->contexts.count + 1;
    return wisp_map_put(&sums->contexts, thread_and_cpu, source_and_state, context) ? context : 0;
}

/* A new sum starts with no amount. */
static bool find_place(struct wisp_sums *sums, struct wisp_sum *sum, uint32_t context)
{
    uint32_t number = wisp_map_get(&sums->by_stack, stack_and_extra(sum), context);
    sum->place = number ? number - 1 : (uint32_t)sums->all.count;
    if (number)
        return true;
    struct wisp_sum empty = *sum;
    empty.amount = (struct wisp_amount){0};
    empty.squared_weights = 0;
    return WISP_PUSH(&sums->all, empty) && wisp_map_put(&sums->by_stack, stack_and_extra(sum), context, sum->place + 1);
}

/* Large tables are not in the CPU's caches. Each pass fetches, all at once, what the next one touches. */
static bool add_batch(struct wisp_sums *sums, struct wisp_sum *added, size_t count)
{
    uint32_t contexts[WISP_SUMS_BATCH];
    for (size_t i = 0; i < count; i++) {
        contexts[i] = context_of(sums, &added[i]);
        wisp_map_prefetch(&sums->by_stack, stack_and_extra(&added[i]), contexts[i]);
    }
    for (size_t i = 0; i < count; i++) {
        if (!contexts[i] || !find_place(sums, &added[i], contexts[i]))
            return false;
        __builtin_prefetch(&sums->all.items[added[i].place].amount);
        __builtin_prefetch(&sums->all.items[added[i].place].squared_weights);
    }
    for (size_t i = 0; i < count; i++) {
        struct wisp_sum *sum = &sums->all.items[added[i].place];
        wisp_amount_add(&sum->amount, added[i].amount);
        sum->squared_weights += added[i].squared_weights;
    }
    return true;
}

bool wisp_sums_add(struct wisp_sums *sums, struct wisp_sum *added, size_t count)
{
    for (size_t done = 0; done < count; done += WISP_SUMS_BATCH)
        if (!add_batch(sums, added + done, WISP_MIN(count - done, WISP_SUMS_BATCH)))
            return false;
    return true;
}

void wisp_sums_free(struct wisp_sums *sums)
{
    WISP_FREE_VECTOR(&sums->all);
    wisp_map_free(&sums->contexts);
    wisp_map_free(&sums->by_stack);
}
