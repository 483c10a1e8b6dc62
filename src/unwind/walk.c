#include "unwind/walk.h"

#include "image/plt.h"
#include "unwind/echo.h"
#include "unwind/step.h"

/* The bytes around a sampled address in generated code that tell whether it has a frame there. */
enum {
    CODE_BEFORE = 8,
    CODE_WINDOW_SIZE = 20
};

/* Where a pc lies. The region is kept from frame to frame, since callers are mostly in the same image. */
struct position {
    struct wisp_code_region region;
    struct wisp_frame frame;
    const struct wisp_rule *rule; /* NULL if the image has no rules */
};

void wisp_walk_start(struct wisp_walk *walk, const struct wisp_unwind_arch *arch,
                     const struct wisp_registers *registers)
{
    walk->arch = arch;
    walk->registers = *registers;
    walk->in_memory = walk->frame_flags = 0;
    walk->by_frame_pointer = false;
    walk->return_slot = walk->return_word = walk->missed_address = 0;
}

static inline bool find_region(const struct wisp_address_space *space, uint64_t address,
                               struct wisp_code_region *region)
{
    return address - region->start < region->size || space->find(space->context, address, region);
}

/* False if the address is no frame. */
static inline bool locate(const struct wisp_address_space *space, uint64_t pc, unsigned flags,
                          struct position *position)
{
    struct wisp_code_region *region = &position->region;
    /* A call that never returns may be the last instruction of its mapping. */
    if (!find_region(space, pc, region) && !((flags & WISP_FRAME_RETURN) && find_region(space, pc - 1, region)))
        return false;
    position->frame = (struct wisp_frame){region->image, pc - region->start + region->offset, WISP_UNKNOWN_DISTANCE,
                                          flags & ~(unsigned)WISP_SITE_IN_KERNEL};
    const struct wisp_known_site *site =
        region->rules ? wisp_rules_at(region->rules, position->frame.offset, flags) : NULL;
    position->rule = site ? site->rule : NULL;
    if (!site)
        return true;
    position->frame.into_function = site->into_function;
    position->frame.flags |= site->is_thumb ? WISP_FRAME_THUMB : 0;
    if (site->rule->flags & WISP_RULE_SIGNAL)
        position->frame.flags &= ~(unsigned)WISP_FRAME_RETURN; /* the kernel planted it; no call precedes it */
    return site->rule->kind != WISP_RULE_NOT_A_RETURN;
}

static bool locate_with_narrower_masks(const struct wisp_address_space *space, struct wisp_walk *walk,
                                       struct position *position)
{
    const uint64_t *mask = walk->frame_flags & WISP_FRAME_RETURN ? walk->arch->narrower_code_masks : NULL;
    for (; mask && *mask; mask++) {
        uint64_t pc = walk->registers.pc & *mask;
        if (pc != walk->registers.pc && locate(space, pc, walk->frame_flags, position)) {
            walk->registers.pc = pc;
            return true;
        }
    }
    return false;
}

static bool locate_walk(const struct wisp_address_space *space, struct wisp_walk *walk, struct position *position)
{
    if (!locate(space, walk->registers.pc, walk->frame_flags, position) &&
        !locate_with_narrower_masks(space, walk, position))
        return false;
    struct wisp_rules *rules = position->region.rules;
    if (!rules)
        return true;
    return rules->arch == walk->arch &&
           !(walk->by_frame_pointer &&
             wisp_rules_calls_framed_function(rules, position->frame.offset, walk->frame_flags));
}

static void rule_for_generated(const struct wisp_address_space *space, const struct wisp_walk *walk,
                               struct wisp_rule *rule)
{
    uint8_t bytes[CODE_WINDOW_SIZE];
    struct wisp_site site = {walk->registers.pc, walk->frame_flags};
    struct wisp_code code = {.window_address = site.address - CODE_BEFORE};
    /* Only ARM has signal handlers return into memory that no file holds. */
    bool needs_code = !(site.flags & WISP_FRAME_RETURN) || walk->arch == &wisp_unwind_arm;
    if (needs_code && space->read_code && space->read_code(space->context, code.window_address, bytes, sizeof(bytes)))
        code.window = (struct wisp_bytes){bytes, sizeof(bytes)};
    walk->arch->rule_for_generated(&code, site, rule);
}

/* The result of a system call is in register 0 on every architecture here. */
static bool is_root(const struct wisp_walk *walk, const struct wisp_rule *rule)
{
    return rule->kind == WISP_RULE_ROOT || ((rule->flags & WISP_RULE_NEW_THREAD) && walk->registers.values[0] == 0 &&
                                            (walk->registers.known & ~walk->in_memory & 1));
}

/*
 * musl's start-up code gets to its last function by tail calls alone, with a return address of 0. A smashed stack has
 * zeros too; but only above the first frame of a process lie argc, and argv pointing further up.
 */
static bool has_passed_first_frame(const struct wisp_walk *walk, const struct wisp_memory *memory)
{
    enum {
        MOST_ARGUMENTS = 1 << 20
    };
    const struct wisp_arch *arch = walk->arch->arch;
    uint64_t sp = walk->registers.values[arch->sp];
    uint64_t count = 0;
    uint64_t first = 0;
    return walk->registers.pc == 0 && !walk->by_frame_pointer &&
           wisp_memory_read(memory, sp, arch->word_size, &count) && count - 1 < MOST_ARGUMENTS &&
           wisp_memory_read(memory, sp + arch->word_size, arch->word_size, &first) &&
           first > sp + count * arch->word_size;
}

static enum wisp_ending follow_callers(struct wisp_walk *walk, const struct wisp_memory *memory,
                                       const struct wisp_address_space *space, struct wisp_frames *frames)
{
    struct position position = {0};
    struct wisp_rule generated;
    for (;;) {
        if (!locate_walk(space, walk, &position))
            return walk->by_frame_pointer ? WISP_ENDING_NO_RULE : WISP_ENDING_BAD_FRAME;
        if (frames->count == frames->limit)
            return WISP_ENDING_TOO_DEEP;
        frames->items[frames->count++] = position.frame;

        const struct wisp_rule *rule = position.rule;
        if (position.region.is_generated) {
            rule_for_generated(space, walk, &generated);
            rule = &generated;
            if (rule->flags & WISP_RULE_SIGNAL)
                frames->items[frames->count - 1].flags &= ~(unsigned)WISP_FRAME_RETURN;
        }
        if (!rule)
            return WISP_ENDING_NO_IMAGE;
        if (is_root(walk, rule))
            return WISP_ENDING_WHOLE;
        if (rule->kind != WISP_RULE_STEP)
            return WISP_ENDING_NO_RULE;
        enum wisp_ending ending = WISP_ENDING_WHOLE;
        if (!wisp_step(walk, rule, position.region.rules, memory, &ending))
            return ending;
        if ((space->echo && wisp_echo_follow(space->echo, walk, rule, memory, frames)) ||
            has_passed_first_frame(walk, memory))
            return WISP_ENDING_WHOLE;
    }
}

enum wisp_ending wisp_walk_run(struct wisp_walk *walk, const struct wisp_memory *memory,
                               const struct wisp_address_space *space, struct wisp_frames *frames)
{
    frames->number = frames->repeated = 0;
    if (space->echo)
        wisp_echo_begin(space->echo);
    enum wisp_ending ending = follow_callers(walk, memory, space, frames);
    if (space->echo && ending == WISP_ENDING_WHOLE)
        wisp_echo_keep(space->echo, frames);
    return ending;
}

enum wisp_ending wisp_walk_chain(struct wisp_addresses chain, const struct wisp_address_space *space,
                                 struct wisp_frames *frames)
{
    struct position position = {0};
    for (size_t i = 0; i < chain.count; i++) {
        uint64_t pc = chain.items[i];
        bool is_thumb = (pc & 1) && find_region(space, pc, &position.region) && position.region.rules &&
                        position.region.rules->arch == &wisp_unwind_arm;
        if (!locate(space, pc - is_thumb, (i ? WISP_FRAME_RETURN : 0U) | (is_thumb ? WISP_FRAME_THUMB : 0U), &position))
            break;
        if (frames->count == frames->limit)
            return WISP_ENDING_TOO_DEEP;
        frames->items[frames->count++] = position.frame;
        if (position.rule && position.rule->kind == WISP_RULE_ROOT)
            return WISP_ENDING_WHOLE;
    }
    return WISP_ENDING_WALK_ENDED;
}

bool wisp_walk_direct_call(const struct wisp_walk *walk, const struct wisp_memory *memory,
                           const struct wisp_address_space *space, struct wisp_call *call)
{
    uint64_t pc = walk->registers.pc;
    struct wisp_code_region region = {0};
    struct wisp_site site = {.flags = walk->frame_flags};
    if (!(site.flags & WISP_FRAME_RETURN) || !find_region(space, pc, &region) || !region.rules)
        return false;
    struct wisp_code *code = &region.rules->code;
    uint64_t callee = wisp_elf_code_address(code->elf, pc - region.start + region.offset, &site.address)
                          ? walk->arch->direct_callee(code, site)
                          : 0;
    uint64_t load_bias = pc - site.address;
    struct wisp_plt_stub stub;
    *call = (struct wisp_call){.target = callee + load_bias, .from_image = region.image};
    if (!callee || (wisp_plt_stub_at(code->elf, callee, &stub) &&
                    !wisp_memory_read(memory, stub.slot + load_bias, code->elf->word_size, &call->target)))
        return false;
    call->target &= walk->arch->arch->code_mask;
    call->to_image = find_region(space, call->target, &region) ? region.image : NULL;
    return true;
}
