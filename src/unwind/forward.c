#include "unwind/forward.h"

/* ARM code pops its return address last, apart from up to four argument registers. */
#define ARM_RETURN_REACH 20
#define APCS_CALLER_SP 12
/* Once a call is known, whose rule will do, a return is looked for only this much longer. */
#define BUDGET_AFTER_CALL 100

struct walk {
    struct wisp_forward *forward;
    struct wisp_explorer explorer;
};

static struct wisp_caller_values values_at_return(const struct wisp_machine *machine, struct wisp_value return_address)
{
    struct wisp_caller_values caller = {machine->registers[machine->arch->sp], return_address, {{0}}};
    memcpy(caller.registers, machine->registers, sizeof(caller.registers));
    return caller;
}

/* Whether a value is what a function would return to, with the stack pointer where it is. */
static bool is_return_address(const struct wisp_machine *machine, struct wisp_value value, bool through_lr)
{
    const struct wisp_arch *arch = machine->arch;
    struct wisp_value sp = machine->registers[arch->sp];
    if (sp.kind < WISP_VALUE_INITIAL || (wisp_is_on_stack(machine, sp) && sp.offset < 0))
        return false;
    if (value.kind == WISP_VALUE_INITIAL)
        return value.offset == 0 && value.base != arch->sp && (through_lr || value.base == arch->lr);
    if (value.kind != WISP_VALUE_LOADED || value.base != sp.base)
        return false;
    int64_t below = (int64_t)sp.offset - value.offset;
    /* APCS code loads the stack pointer from the word under the return address. */
    if (sp.kind == WISP_VALUE_LOADED)
        return below == -(int64_t)arch->word_size;
    return below > 0 && (arch == &wisp_arch_arm64 || below <= ARM_RETURN_REACH);
}

static bool has_run_into_data(const struct walk *walk, const struct wisp_path *path)
{
    for (size_t i = 0; i < WISP_REMEMBERED_CALLS && path->after_calls[i]; i++)
        if (wisp_layout_runs_into_data(walk->forward->layout, path->after_calls[i]))
            return true;
    return false;
}

static void leave(void *context, const struct wisp_path *path, const struct wisp_instruction *instruction)
{
    struct walk *walk = context;
    const struct wisp_machine *machine = &path->machine;
    const struct wisp_arch *arch = machine->arch;
    struct wisp_value lr = machine->registers[arch->lr];
    struct wisp_value target = machine->registers[WISP_PC_REGISTER];
    bool through_lr =
        instruction->effect == WISP_EFFECT_SUM && (instruction->rn == arch->lr || instruction->rm == arch->lr);

    /* With a frame just popped, any other jump is a tail call. Without, it may as well be a computed goto. */
    bool has_popped =
        lr.kind == WISP_VALUE_LOADED || !wisp_same_value(machine->registers[arch->sp], wisp_initial(arch->sp, 0));
    bool pops_pc = instruction->effect == WISP_EFFECT_LOAD && instruction->rn == arch->sp;
    if (!pops_pc && !through_lr && (has_popped || instruction->is_tail_call) && is_return_address(machine, lr, false) &&
        (lr.kind == WISP_VALUE_LOADED || target.kind != WISP_VALUE_LOADED ||
         !is_return_address(machine, target, false)))
        target = lr;
    if (!is_return_address(machine, target, through_lr) || has_run_into_data(walk, path))
        return;
    struct wisp_caller_values caller = values_at_return(machine, target);
    if (wisp_rule_from_values(arch, &caller, &walk->forward->rule))
        walk->explorer.budget = 0;
    else
        walk->forward->rule.kind = WISP_RULE_NONE;
}

static bool call(void *context, const struct wisp_path *path)
{
    struct walk *walk = context;
    struct wisp_forward *forward = walk->forward;
    forward->has_touched_frame = true;
    if (!forward->stops_at_calls)
        return true;
    if (forward->call_count < WISP_COUNT_OF(forward->calls))
        forward->calls[forward->call_count++] = *path;
    walk->explorer.budget = WISP_MIN(walk->explorer.budget, BUDGET_AFTER_CALL);
    return false;
}

static bool pushes(const struct wisp_instruction *instruction, const struct wisp_arch *arch, unsigned number)
{
    return instruction->effect == WISP_EFFECT_STORE && instruction->rn == arch->sp && instruction->writeback < 0 &&
           memchr(instruction->transferred, (int)number, instruction->count);
}

static bool visit(void *context, const struct wisp_path *path, const struct wisp_instruction *instruction)
{
    struct walk *walk = context;
    struct wisp_forward *forward = walk->forward;
    const struct wisp_machine *machine = &path->machine;
    const struct wisp_arch *arch = machine->arch;
    struct wisp_value lr = machine->registers[arch->lr];
    bool is_untouched = wisp_same_value(machine->registers[arch->sp], wisp_initial(arch->sp, 0)) &&
                        wisp_same_value(lr, wisp_initial(arch->lr, 0));
    forward->has_touched_frame = forward->has_touched_frame || !is_untouched;

    if (!pushes(instruction, arch, arch->lr) || forward->rule_before_push.kind != WISP_RULE_NONE ||
        !is_return_address(machine, lr, false))
        return true;
    /* APCS code pushes the pc too. It reaches its frame through ip, the caller's sp, which a walk cannot relate to sp.
     */
    bool is_apcs = pushes(instruction, arch, WISP_PC_REGISTER);
    struct wisp_rule *rule = is_apcs ? &forward->rule : &forward->rule_before_push;
    struct wisp_caller_values caller = values_at_return(machine, lr);
    if (is_apcs)
        caller.sp = machine->registers[APCS_CALLER_SP];
    if (!wisp_rule_from_values(arch, &caller, rule))
        rule->kind = WISP_RULE_NONE;
    else if (is_apcs)
        walk->explorer.budget = 0;
    return true;
}

void wisp_walk_forward(struct wisp_forward *forward)
{
    static const struct wisp_explorer_hooks hooks = {.visit = visit, .call = call, .leave = leave};
    struct wisp_code *code = forward->layout->code;
    struct walk walk = {forward, {.code = code, .hooks = &hooks, .context = &walk, .budget = forward->budget}};
    forward->rule.kind = forward->rule_before_push.kind = WISP_RULE_NONE;
    forward->call_count = 0;
    forward->has_touched_frame = false;

    struct wisp_path start;
    wisp_path_start(&start, code, forward->address);
    if (forward->is_after_call) {
        start.after_calls[0] = forward->address;
        wisp_machine_clobber(&start.machine, wisp_volatile_registers(start.machine.arch));
    }
    wisp_explore(&walk.explorer, &start);
    forward->is_exhaustive = walk.explorer.budget > 0;
}
