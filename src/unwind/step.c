#include "unwind/step.h"

#include "unwind/expression.h"

/* A frame pointer further than this above the stack pointer is taken for some other value. */
#define MAX_ASSUMED_FRAME_SIZE (256 * WISP_KIB)

struct step {
    struct wisp_walk *walk;
    const struct wisp_arch *arch;
    const struct wisp_rules *rules;
    const struct wisp_memory *memory;
    uint64_t word_mask;
    uint64_t cfa;
    bool has_cfa;
    bool missed_memory;
    uint64_t missed_address;
};

static inline bool read_copied_word(const struct wisp_memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    uint64_t into = address - memory->copy_address;
    if (into >= memory->copy.size || into + size > memory->copy.size)
        return false;
    *value = wisp_load(memory->copy.data + into, size, memory->big_endian);
    return true;
}

static inline bool read_number(const struct wisp_memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    if (read_copied_word(memory, address, size, value))
        return true;
    uint8_t bytes[sizeof(*value)];
    if (!memory->read || !memory->read(memory->context, address, bytes, size))
        return false;
    *value = wisp_load(bytes, size, memory->big_endian);
    return true;
}

bool wisp_memory_read(const struct wisp_memory *memory, uint64_t address, size_t size, uint64_t *value)
{
    return read_number(memory, address, size, value);
}

static inline bool read_memory(void *context, uint64_t address, size_t size, uint64_t *value)
{
    struct step *step = context;
    if (read_number(step->memory, address, size, value))
        return true;
    step->missed_memory = true;
    step->missed_address = address;
    return false;
}

static inline bool read_register(struct step *step, unsigned number, uint64_t *value)
{
    const struct wisp_walk *walk = step->walk;
    if (number >= WISP_MAX_REGISTERS || !(walk->registers.known & 1U << number))
        return false;
    *value = walk->registers.values[number];
    return !(walk->in_memory & 1U << number) || read_memory(step, *value, step->arch->word_size, value);
}

static bool read_register_for_expression(void *context, uint64_t number, uint64_t *value)
{
    enum {
        X86_64_RIP = 16
    }; /* which the PLT's table looks at */
    struct step *step = context;
    if (step->arch == &wisp_arch_x86_64 && number == X86_64_RIP) {
        *value = step->walk->registers.pc;
        return true;
    }
    return number < WISP_MAX_REGISTERS && read_register(step, (unsigned)number, value);
}

static bool evaluate(struct step *step, uint32_t expression, uint64_t *value)
{
    struct wisp_expression_inputs inputs = {
        .read_register = read_register_for_expression,
        .read_memory = read_memory,
        .context = step,
        .word_size = step->arch->word_size,
        .initial = step->has_cfa ? &step->cfa : NULL,
    };
    struct wisp_bytes program = wisp_interned(&step->rules->expressions, expression);
    return wisp_evaluate_expression(wisp_cursor_over(program, step->rules->code.elf->big_endian), &inputs, value);
}

/* Base plus offset: the value, or for a saved one its address. */
static inline bool resolve(struct step *step, const struct wisp_place *place, uint64_t *result)
{
    uint64_t base = step->cfa;
    if (place->kind == WISP_PLACE_UNKNOWN)
        return false;
    if (place->base == WISP_BASE_EXPRESSION)
        return evaluate(step, (uint32_t)place->offset, result);
    if (place->base != WISP_BASE_CFA && !read_register(step, place->base, &base))
        return false;
    *result = (base + (uint64_t)(int64_t)place->offset) & step->word_mask;
    return true;
}

/* After a frame pointer that gives no stack pointer, the place where this frame saved its own tells the CFA. */
static void correct_cfa_by_frame_pointer(struct step *step, const struct wisp_rule *rule)
{
    const struct wisp_place *saved = rule->registers;
    for (unsigned i = 0; i < rule->count; i++) {
        uint64_t fp = 0;
        if (saved[i].target == step->arch->fp && saved[i].kind == WISP_PLACE_SAVED && saved[i].base == WISP_BASE_CFA &&
            read_register(step, step->arch->fp, &fp))
            step->cfa = fp - (uint64_t)(int64_t)saved[i].offset;
    }
}

static bool find_cfa(struct step *step, const struct wisp_rule *rule)
{
    const struct wisp_walk *walk = step->walk;
    if (!resolve(step, &rule->cfa, &step->cfa) ||
        (rule->cfa.kind == WISP_PLACE_SAVED && !read_memory(step, step->cfa, step->arch->word_size, &step->cfa)))
        return false;
    if (walk->by_frame_pointer && !walk->arch->frame_pointer_gives_sp && rule->cfa.base == step->arch->sp &&
        !(rule->flags & WISP_RULE_SIGNAL))
        correct_cfa_by_frame_pointer(step, rule);
    step->has_cfa = true;
    return true;
}

/* The stack pointer rises with each call. A frame that made no call may have none of its own. */
static bool is_plausible_cfa(const struct step *step, const struct wisp_rule *rule)
{
    uint64_t sp = step->walk->registers.values[step->arch->sp];
    if (rule->flags & WISP_RULE_SIGNAL)
        return true;
    if (step->cfa & (step->arch->word_size - 1U))
        return false;
    if (rule->flags & WISP_RULE_FRAME_POINTER)
        return step->cfa > sp && step->cfa - sp <= MAX_ASSUMED_FRAME_SIZE;
    /* vfork keeps its return address in a register, even on x86-64. */
    return step->cfa > sp || (step->cfa == sp && !(step->walk->frame_flags & WISP_FRAME_RETURN));
}

/* Saved registers are noted by address and read only when a rule needs them, which few do. */
static void update_registers(struct step *step, const struct wisp_rule *rule, struct wisp_walk *walk)
{
    const struct wisp_place *places = rule->registers;
    unsigned sp = step->arch->sp;
    /* An epilogue's pops often go unrecorded. What lies below the stack pointer is back in its register. */
    uint64_t popped_below = walk->frame_flags & WISP_FRAME_RETURN ? 0 : walk->registers.values[sp];
    uint32_t known = walk->registers.known & step->arch->preserved;
    uint32_t in_memory = walk->in_memory & known;
    uint32_t assigned = 0;
    uint64_t values[WISP_MAX_REGISTERS];

    for (unsigned i = 0; i < rule->count; i++) {
        uint32_t bit = 1U << places[i].target;
        bool is_saved = places[i].kind == WISP_PLACE_SAVED;
        if (!resolve(step, &places[i], &values[places[i].target])) {
            known &= ~bit;
        } else if (!is_saved || values[places[i].target] >= popped_below) {
            assigned |= bit;
            in_memory = is_saved ? in_memory | bit : in_memory & ~bit;
        }
    }
    /* Only now, since each place is in terms of the registers as they were. */
    for (uint32_t left = assigned; left; left &= left - 1)
        walk->registers.values[__builtin_ctz(left)] = values[__builtin_ctz(left)];

    uint64_t *new_sp = &walk->registers.values[sp];
    if (!(assigned & 1U << sp) ||
        ((in_memory & 1U << sp) && !read_memory(step, *new_sp, step->arch->word_size, new_sp)))
        *new_sp = step->cfa;
    walk->registers.known = known | assigned | 1U << sp;
    walk->in_memory = in_memory & ~(1U << sp);
}

static bool fail(const struct step *step, enum wisp_ending otherwise, enum wisp_ending *ending)
{
    *ending = otherwise;
    if (step->missed_memory)
        *ending = step->memory->copy.size > 0 ? WISP_ENDING_COPY_ENDED : WISP_ENDING_NO_STACK;
    step->walk->missed_address = step->missed_address;
    return false;
}

/* Nearly every step is by a plain rule, within the copy. False if this one is not. */
static bool step_plainly(struct wisp_walk *walk, const struct wisp_rule *rule, const struct wisp_memory *memory)
{
    const struct wisp_arch *arch = walk->arch->arch;
    uint64_t *values = walk->registers.values;
    if (!rule->is_plain || walk->by_frame_pointer || !(walk->registers.known >> rule->cfa.base & 1) ||
        (!(walk->frame_flags & WISP_FRAME_RETURN) && rule->count > 0)) /* which an epilogue may have popped */
        return false;
    uint64_t base = values[rule->cfa.base];
    if ((walk->in_memory >> rule->cfa.base & 1) && !read_copied_word(memory, base, arch->word_size, &base))
        return false;
    uint64_t cfa = base + (uint64_t)(int64_t)rule->cfa.offset;
    uint64_t slot = cfa + (uint64_t)(int64_t)rule->return_address.offset;
    uint64_t word = 0;
    if (cfa <= values[arch->sp] || (cfa & (arch->word_size - 1U)) ||
        !read_copied_word(memory, slot, arch->word_size, &word))
        return false;

    const uint32_t saved = rule->saved;
    for (const struct wisp_place *place = rule->registers, *end = place + rule->count; place < end; place++)
        values[place->target] = cfa + (uint64_t)(int64_t)place->offset;
    values[arch->sp] = cfa;
    walk->registers.known = (walk->registers.known & arch->preserved) | saved | 1U << arch->sp;
    walk->in_memory = (walk->in_memory & arch->preserved) | saved;
    wisp_arrive(walk, arch, slot, word);
    return true;
}

__attribute__((noinline)) static bool step_by_any_rule(struct wisp_walk *walk, const struct wisp_rule *rule,
                                                       const struct wisp_rules *rules, const struct wisp_memory *memory,
                                                       enum wisp_ending *ending)
{
    const struct wisp_arch *arch = walk->arch->arch;
    struct step step = {.walk = walk, .arch = arch, .rules = rules, .memory = memory};
    step.word_mask = arch->word_size == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
    if (!find_cfa(&step, rule))
        return fail(&step, WISP_ENDING_NO_RULE, ending);
    if (!is_plausible_cfa(&step, rule))
        return fail(&step, rule->flags & WISP_RULE_FRAME_POINTER ? WISP_ENDING_NO_RULE : WISP_ENDING_BAD_FRAME, ending);

    uint64_t slot = 0;
    bool is_saved = rule->return_address.kind == WISP_PLACE_SAVED;
    if (!resolve(&step, &rule->return_address, &slot))
        return fail(&step, WISP_ENDING_NO_RULE, ending);
    uint64_t word = slot;
    if (is_saved && !read_memory(&step, slot, arch->word_size, &word))
        return fail(&step, WISP_ENDING_NO_RULE, ending);

    update_registers(&step, rule, walk);
    wisp_arrive(walk, arch, is_saved ? slot : 0, word);
    if (rule->flags & WISP_RULE_SIGNAL)
        walk->frame_flags = 0;
    walk->by_frame_pointer = rule->flags & WISP_RULE_FRAME_POINTER;
    return true;
}

bool wisp_step(struct wisp_walk *walk, const struct wisp_rule *rule, const struct wisp_rules *rules,
               const struct wisp_memory *memory, enum wisp_ending *ending)
{
    return step_plainly(walk, rule, memory) || step_by_any_rule(walk, rule, rules, memory, ending);
}
