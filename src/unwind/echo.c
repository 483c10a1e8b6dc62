#include "unwind/echo.h"

#include "unwind/step.h"

#define MOST_STEPS (sizeof(void *) == 4 ? 128 : 1024)

void wisp_echo_free(struct wisp_echo *echo)
{
    WISP_FREE_VECTOR(&echo->kept);
    WISP_FREE_VECTOR(&echo->fresh);
}

void wisp_echo_begin(struct wisp_echo *echo)
{
    echo->fresh.count = echo->taken_over = echo->frames_stepped_from = 0;
    echo->candidates = echo->kept.count;
    echo->place.return_word = 0;
}

/* Its return word is 0 if no plain step can start there. */
static struct wisp_echo_place place_of(const struct wisp_walk *walk, const struct wisp_arch *arch)
{
    bool is_after_call = (walk->frame_flags & WISP_FRAME_RETURN) && !walk->by_frame_pointer;
    return (struct wisp_echo_place){
        .sp = walk->registers.values[arch->sp],
        .return_word = is_after_call ? walk->return_word : 0,
        .fp = walk->registers.values[arch->fp],
        .fp_is_known = walk->registers.known & 1U << arch->fp,
        .fp_is_saved = walk->in_memory & 1U << arch->fp,
    };
}

static bool is_same_place(const struct wisp_echo_place *a, const struct wisp_echo_place *b)
{
    return a->sp == b->sp && a->return_word == b->return_word && a->fp == b->fp && a->fp_is_known == b->fp_is_known &&
           a->fp_is_saved == b->fp_is_saved;
}

static void go_to(struct wisp_walk *walk, const struct wisp_arch *arch, const struct wisp_echo *echo)
{
    walk->registers.values[arch->sp] = echo->end.sp;
    walk->registers.values[arch->fp] = echo->end.fp;
    walk->registers.known = 1U << arch->sp | echo->end.fp_is_known;
    walk->in_memory = echo->end.fp_is_saved;
    wisp_arrive(walk, arch, echo->kept.items[0].return_address.address, echo->end.return_word);
}

static void note_step(struct wisp_echo *echo, const struct wisp_walk *walk, const struct wisp_rule *rule,
                      const struct wisp_frame *frame)
{
    const struct wisp_arch *arch = walk->arch->arch;
    bool is_by_fp = rule->cfa.base == arch->fp;
    if (!echo->place.return_word || !rule->is_plain || !(is_by_fp || rule->cfa.base == arch->sp) ||
        echo->fresh.count == MOST_STEPS || !WISP_RESERVE(&echo->fresh, echo->fresh.count + 1)) {
        echo->fresh.count = 0;
        return;
    }
    struct wisp_echo_word word = {walk->return_slot, walk->return_word};
    struct wisp_echo_word fp = word;
    if (is_by_fp && echo->place.fp_is_saved)
        fp = (struct wisp_echo_word){echo->place.fp,
                                     walk->registers.values[arch->sp] - (uint64_t)(int64_t)rule->cfa.offset};
    echo->fresh.items[echo->fresh.count++] = (struct wisp_echo_step){
        echo->place, *frame, word, fp, WISP_MIN(word.address, fp.address), WISP_MAX(word.address, fp.address)};
}

static inline bool holds(uintptr_t to_copy, struct wisp_echo_word word, size_t word_size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return wisp_load((const uint8_t *)(to_copy + (uintptr_t)word.address), word_size, WISP_HOST_IS_BIG_ENDIAN) ==
           word.value;
}

/* It is compiled once for each size of word. Returns how many of the outermost steps are left without their frame. */
__attribute__((always_inline)) static inline size_t repeat_steps(const struct wisp_echo_step *steps, size_t count,
                                                                 const struct wisp_memory *memory,
                                                                 struct wisp_frame *frames, size_t word_size)
{
    const uintptr_t to_copy = (uintptr_t)memory->copy.data - (uintptr_t)memory->copy_address;
    const struct wisp_echo_step *step = steps + count;
    for (; step > steps && holds(to_copy, step[-1].return_address, word_size) && holds(to_copy, step[-1].fp, word_size);
         step--)
        *frames++ = step[-1].frame;
    return (size_t)(step - steps);
}

static bool take_over(struct wisp_echo *echo, struct wisp_walk *walk, const struct wisp_memory *memory,
                      struct wisp_frames *frames)
{
    const struct wisp_arch *arch = walk->arch->arch;
    size_t count = echo->candidates;
    const struct wisp_echo_step *first = &echo->kept.items[count - 1];
    if (count >= frames->limit - frames->count || memory->big_endian != WISP_HOST_IS_BIG_ENDIAN ||
        memory->copy.size < arch->word_size || first->lowest_address < memory->copy_address ||
        first->highest_address - memory->copy_address > memory->copy.size - arch->word_size)
        return false;
    struct wisp_frame *room = &frames->items[frames->count];
    size_t left = arch->word_size == sizeof(uint64_t)
                      ? repeat_steps(echo->kept.items, count, memory, room, sizeof(uint64_t))
                      : repeat_steps(echo->kept.items, count, memory, room, sizeof(uint32_t));
    echo->candidates = left ? left - 1 : 0; /* any others would come to the same changed word */
    if (left)
        return false;
    echo->taken_over = count;
    frames->count += count;
    go_to(walk, arch, echo);
    if (echo->has_root)
        frames->items[frames->count++] = echo->root;
    return echo->has_root;
}

bool wisp_echo_follow(struct wisp_echo *echo, struct wisp_walk *walk, const struct wisp_rule *rule,
                      const struct wisp_memory *memory, struct wisp_frames *frames)
{
    note_step(echo, walk, rule, &frames->items[frames->count - 1]);
    echo->place = place_of(walk, walk->arch->arch);
    echo->frames_stepped_from = frames->count;
    const struct wisp_echo_step *kept = echo->kept.items;
    while (echo->candidates > 0 && kept[echo->candidates - 1].from.sp < echo->place.sp)
        echo->candidates--;
    return echo->candidates > 0 && is_same_place(&kept[echo->candidates - 1].from, &echo->place) &&
           take_over(echo, walk, memory, frames);
}

void wisp_echo_keep(struct wisp_echo *echo, struct wisp_frames *frames)
{
    size_t count = echo->taken_over + echo->fresh.count;
    echo->kept.count = echo->taken_over;
    frames->number = ++echo->whole_walks;
    frames->repeated = echo->taken_over ? (uint32_t)(frames->count - echo->frames_stepped_from) : 0;
    if (!echo->taken_over) {
        echo->end = echo->place;
        echo->root = frames->items[frames->count - 1];
        echo->has_root = frames->count > echo->frames_stepped_from;
    }
    if (count > MOST_STEPS || !WISP_RESERVE(&echo->kept, count))
        return;
    for (size_t i = echo->fresh.count; i > 0; i--) {
        struct wisp_echo_step *step = &echo->kept.items[echo->kept.count++];
        *step = echo->fresh.items[i - 1];
        if (step > echo->kept.items) {
            step->lowest_address = WISP_MIN(step->lowest_address, step[-1].lowest_address);
            step->highest_address = WISP_MAX(step->highest_address, step[-1].highest_address);
        }
    }
}
