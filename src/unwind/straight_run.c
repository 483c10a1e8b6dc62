#include "unwind/straight_run.h"

enum {
    LONGEST_PROLOGUE = 24
};

struct walk {
    struct wisp_explorer explorer;
    struct wisp_straight_run *run;
    int32_t sp_offset;
};

static bool visit(void *context, const struct wisp_path *path, const struct wisp_instruction *instruction)
{
    struct walk *walk = context;
    struct wisp_value sp = path->machine.registers[path->machine.arch->sp];
    walk->run->has_popped |= sp.offset > walk->sp_offset;
    walk->sp_offset = sp.offset;

    bool is_certain = instruction->condition == WISP_ALWAYS && !instruction->may_fall_through && !instruction->it_state;
    if (is_certain && instruction->flow == WISP_FLOW_NEXT && walk->explorer.budget > 0)
        return true;
    walk->run->end = *path;
    walk->run->goes_to = is_certain && instruction->flow == WISP_FLOW_BRANCH ? instruction->target : 0;
    return false;
}

void wisp_run_straight(struct wisp_code *code, uint32_t address, struct wisp_straight_run *run)
{
    static const struct wisp_explorer_hooks hooks = {.visit = visit};
    struct walk walk = {{.code = code, .hooks = &hooks, .context = &walk, .budget = LONGEST_PROLOGUE}, run, 0};
    run->goes_to = 0;
    run->has_popped = false;
    wisp_path_start(&run->end, code, address);
    wisp_explore(&walk.explorer, &run->end);
}
