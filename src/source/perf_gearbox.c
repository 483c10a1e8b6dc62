#include "source/perf_gearbox.h"

/* A shorter copy is chosen only after this many stacks. */
#define STACKS_IN_FIRST_GEAR 500

#define WINDOW (250 * WISP_NS_PER_MS)

enum {
    CALM_BACKLOG_PERCENT = 10,
    /* The share of the machine that the recorder would take at the full rate. */
    CALM_CPU_PERCENT = 20,
    /* New code is dear for a moment, until its rules are cached. */
    WINDOWS_TO_SLOW_DOWN = 3,
    /* Each return to the full rate doubles this, so that the gears do not hunt. */
    WINDOWS_TO_RECOVER = 4,
    MAX_RELAPSES = 8
};

/* The shortest copy that holds the deepest stack so far, and a third more. */
static unsigned choose_copy(struct wisp_gearbox *gearbox, const struct wisp_perf_plan *plan,
                            const struct wisp_feedback *feedback)
{
    size_t need = feedback->cut > 0 ? plan->copy_sizes[WISP_FIRST_GEAR] : feedback->deepest_need;
    gearbox->deepest_need = WISP_MAX(gearbox->deepest_need, need);
    if (gearbox->stacks < STACKS_IN_FIRST_GEAR)
        gearbox->stacks += feedback->stacks;
    unsigned gear = WISP_FIRST_GEAR;
    while ((plan->starts_short || gearbox->stacks >= STACKS_IN_FIRST_GEAR) && gear + 1 < plan->gear_count &&
           gearbox->deepest_need + gearbox->deepest_need / 3 <= plan->copy_sizes[gear + 1])
        gear++;
    return gear;
}

static void set_overload(struct wisp_gearbox *gearbox, enum wisp_overload overload, const struct wisp_load *load)
{
    gearbox->overload = overload;
    gearbox->windows_in_a_row = 0;
    gearbox->window_start = *load;
}

static void end_window(struct wisp_gearbox *gearbox, const struct wisp_perf_plan *plan, const struct wisp_load *load)
{
    const struct wisp_load *start = &gearbox->window_start;
    uint64_t cpu_percent = (load->cpu_time - start->cpu_time) * 100 / (load->now - start->now);
    /* Switches cost the same in each gear, and only trying tells what their stacks would add. */
    uint64_t at_full_rate = cpu_percent * (plan->sampling->wall ? 1 : WISP_ECONOMY_DIVISOR);
    bool is_calm = at_full_rate < CALM_CPU_PERCENT && load->backlog_percent < CALM_BACKLOG_PERCENT;
    bool wants_change = gearbox->overload ? is_calm : cpu_percent >= WISP_OVERLOADED_CPU_PERCENT;
    gearbox->windows_in_a_row = wants_change ? gearbox->windows_in_a_row + 1 : 0;
    gearbox->window_start = *load;

    if (!gearbox->overload && gearbox->windows_in_a_row >= WINDOWS_TO_SLOW_DOWN) {
        set_overload(gearbox, WISP_OVERLOAD_CPU, load);
    } else if (gearbox->overload && gearbox->windows_in_a_row >= (unsigned)WINDOWS_TO_RECOVER << gearbox->relapses) {
        set_overload(gearbox, WISP_NO_OVERLOAD, load);
        gearbox->relapses += gearbox->relapses < MAX_RELAPSES;
    }
}

static void watch_load(struct wisp_gearbox *gearbox, const struct wisp_perf_plan *plan, const struct wisp_load *load)
{
    if (gearbox->window_start.now == 0)
        gearbox->window_start = *load;
    if (!gearbox->overload && load->backlog_percent >= WISP_OVERLOADED_BACKLOG_PERCENT)
        set_overload(gearbox, WISP_OVERLOAD_BACKLOG, load);
    else if (load->now - gearbox->window_start.now >= WINDOW)
        end_window(gearbox, plan, load);
}

unsigned wisp_gearbox_choose(struct wisp_gearbox *gearbox, const struct wisp_perf_plan *plan,
                             const struct wisp_feedback *feedback, const struct wisp_load *load)
{
    unsigned gear = choose_copy(gearbox, plan, feedback);
    if (plan->has_economy_gear)
        watch_load(gearbox, plan, load);
    return gearbox->overload ? WISP_ECONOMY_GEAR : gear;
}
