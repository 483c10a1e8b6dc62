#include "profile/sums.h"

bool wisp_sums_add(struct wisp_sums *sums, const struct wisp_sum *added)
{
    uint64_t thread_and_cpu = (uint64_t)added->cpu << 32 | added->thread;
    uint32_t source_and_state = added->source * WISP_STATE_COUNT + added->state;
    uint32_t context = wisp_map_get(&sums->contexts, thread_and_cpu, source_and_state);
    if (!context) {
        context = sums->contexts.count + 1;
        if (!wisp_map_put(&sums->contexts, thread_and_cpu, source_and_state, context))
            return false;
    }
    uint64_t stack_and_extra = (uint64_t)added->extra << 32 | added->stack;
    uint32_t number = wisp_map_get(&sums->by_stack, stack_and_extra, context);
    sums->latest = number ? number - 1 : (uint32_t)sums->all.count;
    if (!number)
        return WISP_PUSH(&sums->all, *added) &&
               wisp_map_put(&sums->by_stack, stack_and_extra, context, (uint32_t)sums->all.count);
    wisp_amount_add(&sums->all.items[number - 1].amount, added->amount);
    sums->all.items[number - 1].squared_weights += added->squared_weights;
    return true;
}

void wisp_sums_free(struct wisp_sums *sums)
{
    WISP_FREE_VECTOR(&sums->all);
    wisp_map_free(&sums->contexts);
    wisp_map_free(&sums->by_stack);
}
