#include "unwind/analysis.h"

#include "unwind/arm_state.h"
#include "unwind/forward.h"
#include "unwind/prologue.h"

enum {
    FORWARD_BUDGET = 4000,
    EPILOGUE_BUDGET = 12,
    MAX_CALL_RULES = 24 * 1024,
    MAX_FUNCTIONS = 8192
};

static bool refuse(struct wisp_rule *rule)
{
    *rule = (struct wisp_rule){.kind = WISP_RULE_NONE};
    return false;
}

static const struct wisp_known_function *find_function(const struct wisp_analysis *analysis, uint32_t address)
{
    size_t count = WISP_COUNT_UP_TO(&analysis->functions, address);
    return count > 0 && address < analysis->functions.items[count - 1].end ? &analysis->functions.items[count - 1]
                                                                           : NULL;
}

/* The function reaches at least to `inside`, which has been asked about. */
static void remember_function(struct wisp_analysis *analysis, const struct wisp_prologue *prologue, uint32_t inside)
{
    if (analysis->functions.count == MAX_FUNCTIONS)
        analysis->functions.count = 0;
    uint32_t end = WISP_MAX(prologue->end, inside + 1);
    size_t place = WISP_COUNT_UP_TO(&analysis->functions, prologue->start);
    if (place > 0 && analysis->functions.items[place - 1].frame_start == prologue->start) {
        analysis->functions.items[place - 1].end = WISP_MAX(analysis->functions.items[place - 1].end, end);
    } else if (WISP_RESERVE(&analysis->functions, analysis->functions.count + 1)) {
        struct wisp_known_function *function = &analysis->functions.items[place];
        memmove(function + 1, function, (analysis->functions.count++ - place) * sizeof(*function));
        *function = (struct wisp_known_function){
            prologue->start, wisp_layout_function_start(&analysis->layout, prologue->start, true), end};
    }
}

static bool recall_rule(const struct wisp_analysis *analysis, uint32_t return_address, struct wisp_rule *rule)
{
    uint32_t number = wisp_map_get(&analysis->call_rules, return_address, 0);
    if (number)
        memcpy(rule, wisp_interned(&analysis->rules, number).data, wisp_interned(&analysis->rules, number).size);
    return number != 0;
}

static bool is_refused(const struct wisp_analysis *analysis, uint32_t return_address)
{
    struct wisp_rule rule;
    return recall_rule(analysis, return_address, &rule) && rule.kind != WISP_RULE_STEP;
}

/* It is only a cache, so a lack of memory does no harm. */
static void share_rule(struct wisp_analysis *analysis, uint32_t return_address, const struct wisp_rule *rule,
                       const struct wisp_prologue *prologue)
{
    if (analysis->call_rules.count + prologue->calls.count >= MAX_CALL_RULES) {
        wisp_map_free(&analysis->call_rules);
        wisp_interner_free(&analysis->rules);
    }
    uint32_t number = wisp_intern(&analysis->rules, rule, wisp_rule_size(rule));
    if (!number || !wisp_map_put(&analysis->call_rules, return_address, 0, number))
        return;
    if (rule->kind != WISP_RULE_STEP || prologue->outcome != WISP_PROLOGUE_REACHED || !prologue->returns)
        return;
    WISP_FOR_EACH (call, &prologue->calls)
        if (call->frame == prologue->frame && call->address > prologue->start &&
            call->address <= WISP_MIN(prologue->end, prologue->own_end))
            wisp_map_put(&analysis->call_rules, call->address, 0, number);
}

/* Applied to the state that the prologue leads to, the forward rule must give back the entry's sp and lr. */
static bool contradict(const struct wisp_rule *forward, const struct wisp_prologue *prologue)
{
    const struct wisp_machine *machine = &prologue->path.machine;
    struct wisp_caller_values caller;
    wisp_machine_apply_rule(machine, forward, &caller);
    if (caller.sp.kind == WISP_VALUE_UNKNOWN)
        return false;
    return !wisp_same_value(caller.sp, wisp_initial(machine->arch->sp, 0)) ||
           !wisp_same_value(caller.return_address, wisp_initial(machine->arch->lr, 0));
}

static bool has_run_into_data(struct wisp_analysis *analysis, const struct wisp_path *path)
{
    for (size_t i = 0; i < WISP_REMEMBERED_CALLS && path->after_calls[i]; i++)
        if (path->after_calls[i] != path->address &&
            wisp_layout_runs_into_data(&analysis->layout, path->after_calls[i]))
            return true;
    return false;
}

/*
 * Where no return lies ahead, only the prologue speaks. It may be that of the function before, whose last call never
 * returns: clang gives a function that never returns no prologue of its own.
 */
static bool can_stand_alone(struct wisp_analysis *analysis, const struct wisp_prologue *prologue, uint32_t inside)
{
    if (prologue->outcome == WISP_PROLOGUE_REACHED && !prologue->returns &&
        has_run_into_data(analysis, &prologue->path))
        return false;
    return !wisp_layout_has_entry_between(&analysis->layout, prologue->start, inside);
}

/* `inside` is the address asked about, or that of its call. */
static bool combine(struct wisp_analysis *analysis, const struct wisp_forward *forward,
                    const struct wisp_prologue *prologue, uint32_t inside, struct wisp_rule *rule)
{
    bool has_forward = forward->rule.kind == WISP_RULE_STEP;
    if (prologue->outcome >= WISP_PROLOGUE_AMID &&
        (has_forward ? !contradict(&forward->rule, prologue) : can_stand_alone(analysis, prologue, inside)))
        *rule = prologue->rule;
    else if (has_forward &&
             (prologue->outcome != WISP_PROLOGUE_REACHED || has_run_into_data(analysis, &prologue->path)))
        *rule = forward->rule;
    else
        return refuse(rule);
    return true;
}

static void start_forward(struct wisp_forward *forward, struct wisp_analysis *analysis, uint32_t address,
                          unsigned budget)
{
    forward->layout = &analysis->layout;
    forward->address = address;
    forward->budget = budget;
    forward->is_after_call = forward->stops_at_calls = false;
}

static bool rule_for_return_address(struct wisp_analysis *analysis, uint32_t address, struct wisp_rule *rule)
{
    if (recall_rule(analysis, address, rule))
        return rule->kind == WISP_RULE_STEP;
    struct wisp_forward forward;
    start_forward(&forward, analysis, address, FORWARD_BUDGET);
    forward.is_after_call = true;
    wisp_walk_forward(&forward);
    struct wisp_prologue prologue = {0};
    wisp_walk_from_prologue(&analysis->layout, address, true, &prologue);

    bool found = combine(analysis, &forward, &prologue, address - 2, rule);
    if (found && prologue.outcome >= WISP_PROLOGUE_AMID)
        remember_function(analysis, &prologue, address - 1);
    share_rule(analysis, address, rule, &prologue);
    WISP_FREE_VECTOR(&prologue.calls);
    return found;
}

/* The rule of a call that lies ahead, carried back to where the walk to it started. */
static bool rule_through_call(struct wisp_analysis *analysis, const struct wisp_path *call, struct wisp_rule *rule)
{
    return rule_for_return_address(analysis, call->address, rule) && wisp_machine_carry_back(&call->machine, rule);
}

/* Where no return and no call lies close ahead. */
static bool rule_by_both_walks(struct wisp_analysis *analysis, uint32_t address, struct wisp_forward *forward,
                               struct wisp_rule *rule)
{
    start_forward(forward, analysis, address, FORWARD_BUDGET);
    wisp_walk_forward(forward);
    struct wisp_prologue prologue = {0};
    wisp_walk_from_prologue(&analysis->layout, address, false, &prologue);
    WISP_FREE_VECTOR(&prologue.calls);
    if (combine(analysis, forward, &prologue, address, rule)) {
        if (prologue.outcome >= WISP_PROLOGUE_AMID)
            remember_function(analysis, &prologue, address);
        return true;
    }
    /* Outside every frame, an endless loop or a jump through a register belongs to a function that has none. */
    if (prologue.outcome != WISP_PROLOGUE_OUTSIDE || forward->has_touched_frame || !forward->is_exhaustive)
        return false;
    const struct wisp_arch *arch = analysis->layout.code->elf->arch;
    wisp_rule_start(rule, wisp_value_of(arch->sp, 0), wisp_value_of(arch->lr, 0));
    return true;
}

static bool rule_for_sampled_address(struct wisp_analysis *analysis, uint32_t address, struct wisp_rule *rule)
{
    struct wisp_forward forward;
    start_forward(&forward, analysis, address, FORWARD_BUDGET);
    forward.stops_at_calls = true;
    wisp_walk_forward(&forward);
    if (forward.rule.kind == WISP_RULE_STEP) {
        *rule = forward.rule;
        return true;
    }
    for (size_t i = 0; i < forward.call_count; i++)
        if (rule_through_call(analysis, &forward.calls[i], rule))
            return true;
    *rule = forward.rule_before_push;
    return rule->kind == WISP_RULE_STEP || rule_by_both_walks(analysis, address, &forward, rule);
}

bool wisp_analyse(struct wisp_analysis *analysis, struct wisp_site site, struct wisp_rule *rule)
{
    if (site.address > WISP_HIGHEST_ANALYSED)
        return refuse(rule);
    return (site.flags & WISP_FRAME_RETURN ? rule_for_return_address
                                           : rule_for_sampled_address)(analysis, wisp_analysed_address(site), rule);
}

bool wisp_analyse_epilogue(struct wisp_analysis *analysis, struct wisp_site site, struct wisp_rule *rule)
{
    if (site.address > WISP_HIGHEST_ANALYSED)
        return refuse(rule);
    struct wisp_forward forward;
    start_forward(&forward, analysis, wisp_analysed_address(site), EPILOGUE_BUDGET);
    forward.stops_at_calls = true;
    wisp_walk_forward(&forward);
    if (forward.rule.kind != WISP_RULE_STEP)
        return refuse(rule);
    *rule = forward.rule;
    return true;
}

bool wisp_analyse_is_thumb(struct wisp_analysis *analysis, uint32_t address)
{
    bool is_clear = false;
    bool looks_like_thumb = wisp_looks_like_thumb(analysis->layout.code, address, &is_clear);
    const struct wisp_known_function *function = find_function(analysis, address | 1);
    if (function && address % sizeof(uint32_t) == 0)
        return function->frame_start & 1;
    if (is_clear || address > WISP_HIGHEST_ANALYSED)
        return looks_like_thumb;
    /* Code read in the wrong state leads nowhere. */
    struct wisp_rule rule;
    bool is_wrong = !rule_for_sampled_address(analysis, address | looks_like_thumb, &rule) &&
                    rule_for_sampled_address(analysis, address | !looks_like_thumb, &rule);
    return looks_like_thumb != is_wrong;
}

uint64_t wisp_analyse_function_start(struct wisp_analysis *analysis, struct wisp_site site)
{
    if (site.address > WISP_HIGHEST_ANALYSED)
        return WISP_UNKNOWN_START;
    bool is_return = site.flags & WISP_FRAME_RETURN;
    uint32_t inside = wisp_analysed_address(site) - is_return;
    if (!find_function(analysis, inside)) {
        struct wisp_prologue prologue = {0};
        wisp_walk_from_prologue(&analysis->layout, wisp_analysed_address(site), is_return, &prologue);
        WISP_FREE_VECTOR(&prologue.calls);
        if (prologue.outcome >= WISP_PROLOGUE_AMID && !(is_return && is_refused(analysis, wisp_analysed_address(site))))
            remember_function(analysis, &prologue, inside);
    }
    const struct wisp_known_function *function = find_function(analysis, inside);
    if (function)
        return function->start & ~1U;
    return is_return ? WISP_UNKNOWN_START
                     : wisp_layout_function_start(&analysis->layout, wisp_analysed_address(site), false) & ~1U;
}

void wisp_analysis_free(struct wisp_analysis *analysis)
{
    wisp_map_free(&analysis->call_rules);
    wisp_interner_free(&analysis->rules);
    WISP_FREE_VECTOR(&analysis->functions);
}
