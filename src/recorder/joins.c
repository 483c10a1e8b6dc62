#include "recorder/joins.h"

/* When this many are known they are all forgotten, which costs only the time to confirm them again. */
#define MAX_JOINS (sizeof(void *) == 4 ? 256 : 2048)

/* Reads that found some other call are put up with while they are no more than two and one in fifty. */
enum {
    FREE_STRAY_READS = 2,
    READS_PER_STRAY_READ = 50,
    CHECKED_CALLS = 16
};

static bool counts(const struct wisp_join *join)
{
    return !join->withdrawn && join->agreeing_reads >= WISP_READS_TO_CONFIRM_JOIN;
}

/* A cut in the sampled function itself is the same cut at any of its instructions. */
static struct wisp_frame place_of(const struct wisp_frame *frame)
{
    struct wisp_frame place = {.image = frame->image, .offset = frame->offset};
    if (!(frame->flags & WISP_FRAME_RETURN) && frame->into_function != WISP_UNKNOWN_DISTANCE)
        place.offset -= frame->into_function;
    return place;
}

static uint32_t rest_of_key_for(uint32_t tid, const struct wisp_frame *place)
{
    return wisp_hash_pair(place->offset, (uintptr_t)place->image) + tid;
}

static void forget_all(struct wisp_joins *joins)
{
    joins->all.count = joins->fresh.count = 0;
    wisp_map_free(&joins->by_place);
}

static struct wisp_join *find_or_add(struct wisp_joins *joins, uint32_t tid, uint64_t sp, struct wisp_frame place)
{
    uint32_t rest_of_key = rest_of_key_for(tid, &place);
    uint32_t number = wisp_map_get(&joins->by_place, sp, rest_of_key);
    if (number) {
        struct wisp_join *join = &joins->all.items[number - 1];
        return join->tid == tid && join->place.image == place.image && join->place.offset == place.offset ? join : NULL;
    }
    if (joins->all.count == MAX_JOINS)
        forget_all(joins);
    struct wisp_join join = {.serial = ++joins->last_serial, .tid = tid, .sp = sp, .place = place};
    if (!WISP_PUSH(&joins->all, join) || !wisp_map_put(&joins->by_place, sp, rest_of_key, (uint32_t)joins->all.count))
        return NULL;
    return &joins->all.items[joins->all.count - 1];
}

uint32_t wisp_joins_note_cut(struct wisp_joins *joins, uint32_t tid, const struct wisp_walk *walk,
                             const struct wisp_frame *last_frame)
{
    struct wisp_join *join =
        find_or_add(joins, tid, walk->registers.values[walk->arch->arch->sp], place_of(last_frame));
    if (!join || join->withdrawn)
        return 0;
    join->walk = *walk;
    join->samples++;
    joins->joined_samples += counts(join);
    if (!join->is_fresh)
        join->is_fresh = WISP_PUSH(&joins->fresh, (uint32_t)(join - joins->all.items));
    return join->serial;
}

void wisp_joins_forget_thread(struct wisp_joins *joins, uint32_t tid)
{
    size_t count = joins->all.count;
    forget_all(joins);
    for (size_t i = 0; i < count; i++) {
        struct wisp_join *join = &joins->all.items[i];
        uint32_t place = (uint32_t)joins->all.count;
        if (join->tid == tid ||
            !wisp_map_put(&joins->by_place, join->sp, rest_of_key_for(join->tid, &join->place), place + 1))
            continue;
        join->is_fresh = join->is_fresh && WISP_PUSH(&joins->fresh, place);
        memmove(&joins->all.items[joins->all.count++], join, sizeof(*join));
    }
}

struct wisp_join *wisp_joins_next_fresh(struct wisp_joins *joins)
{
    if (joins->fresh.count == 0)
        return NULL;
    struct wisp_join *join = &joins->all.items[joins->fresh.items[--joins->fresh.count]];
    join->is_fresh = false;
    return join;
}

static bool return_address_is_in_place(const struct wisp_walk *walk, const struct wisp_memory *live)
{
    uint64_t word = 0;
    return !walk->return_slot ||
           (wisp_memory_read(live, walk->return_slot, walk->arch->arch->word_size, &word) && word == walk->return_word);
}

static uint64_t hash_outer_frames(const struct wisp_frames *frames)
{
    const uint64_t multiplier = UINT64_C(0x100000001b3);
    uint64_t hash = frames->count;
    for (size_t i = 1; i < frames->count; i++)
        hash = ((hash ^ frames->items[i].offset) * multiplier ^ (uintptr_t)frames->items[i].image) * multiplier;
    return hash;
}

/*
 * Walks the live stack, and counts its odd calls: those that name another function than the one below them. Tail calls
 * make some, always the same; a stack that is partly stale has one more.
 */
static enum wisp_ending walk_live(struct wisp_walk walk, const struct wisp_memory *live,
                                  const struct wisp_address_space *space, struct wisp_frames *frames,
                                  uint32_t *odd_calls)
{
    size_t limit = frames->limit;
    enum wisp_ending ending = WISP_ENDING_TOO_DEEP;
    while (ending == WISP_ENDING_TOO_DEEP && frames->count < WISP_MIN(limit, CHECKED_CALLS)) {
        uint64_t pc = walk.registers.pc;
        frames->limit = frames->count + 1;
        ending = wisp_walk_run(&walk, live, space, frames);
        struct wisp_call call;
        if (ending != WISP_ENDING_TOO_DEEP || !wisp_walk_direct_call(&walk, live, space, &call))
            continue;
        const struct wisp_frame *below = &frames->items[frames->count - 1];
        *odd_calls += call.target != pc - below->into_function;
        /* A call out of an image is not what put a frame of that image below it. */
        if (below->image == call.from_image && call.to_image != call.from_image)
            ending = WISP_ENDING_BAD_FRAME;
    }
    frames->limit = limit;
    return ending == WISP_ENDING_TOO_DEEP ? wisp_walk_run(&walk, live, space, frames) : ending;
}

static enum wisp_join_news judge_disagreement(struct wisp_joins *joins, struct wisp_join *join, bool may_be_stale)
{
    if (may_be_stale && ++join->stray_reads <= FREE_STRAY_READS + join->agreeing_reads / READS_PER_STRAY_READ)
        return WISP_JOIN_UNDECIDED;
    joins->joined_samples -= counts(join) ? join->samples : 0;
    join->withdrawn = true;
    return WISP_JOIN_WITHDRAWN;
}

/* The stale reads may have come first, and are then put up with just as well. */
static void doubt_first_reads(struct wisp_join *join)
{
    if (join->stray_reads + join->agreeing_reads > FREE_STRAY_READS)
        return;
    join->stray_reads += join->agreeing_reads;
    join->agreeing_reads = 0;
}

enum wisp_join_news wisp_joins_read(struct wisp_joins *joins, struct wisp_join *join, const struct wisp_memory *live,
                                    const struct wisp_address_space *space, struct wisp_frames *frames)
{
    uint32_t odd_calls = 0;
    if (!return_address_is_in_place(&join->walk, live) ||
        walk_live(join->walk, live, space, frames, &odd_calls) != WISP_ENDING_WHOLE || frames->count < 2)
        return WISP_JOIN_UNDECIDED;

    uint64_t hash = hash_outer_frames(frames);
    if (odd_calls < join->odd_calls)
        doubt_first_reads(join);
    if (join->agreeing_reads > 0 && hash != join->outer_hash)
        return judge_disagreement(joins, join, odd_calls > join->odd_calls);
    join->outer_hash = hash;
    join->odd_calls = odd_calls;
    if (++join->agreeing_reads == WISP_READS_TO_CONFIRM_JOIN)
        joins->joined_samples += join->samples;
    return counts(join) ? WISP_JOIN_COUNTS : WISP_JOIN_UNDECIDED;
}

void wisp_joins_free(struct wisp_joins *joins)
{
    WISP_FREE_VECTOR(&joins->all);
    WISP_FREE_VECTOR(&joins->fresh);
    wisp_map_free(&joins->by_place);
}
