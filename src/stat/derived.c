#include "stat/derived.h"

#include <strings.h>

#include "base/text.h"
#include "pmu/count_findings.h"

/* An event whose name ends in `top` is divided by the one whose name ends in `bottom` instead. */
static const struct ratio {
    const char *top, *bottom, *name;
    bool is_share;
} ratios[] = {
    {"instructions", "cycles", "ipc", false},
    {"inst_retired", "cycles", "ipc", false},
    {"inst_retired", "cpu_cycles", "ipc", false},
    {"stalled-cycles-frontend", "cycles", "stall_rate", true},
    {"stalled-cycles-backend", "cycles", "stall_rate", true},
    {"stall_frontend", "cycles", "stall_rate", true},
    {"stall_backend", "cycles", "stall_rate", true},
    {"branch-misses", "branches", "miss_rate", true},
    {"br_mis_pred", "br_pred", "miss_rate", true},
    {"br_mis_pred_retired", "br_retired", "miss_rate", true},
    {"cache-misses", "cache-references", "miss_rate", true},
    {"-misses", "s", "miss_rate", true}, /* L1-dcache-load-misses, of L1-dcache-loads */
    {"_refill", "", "miss_rate", true},  /* l1d_cache_refill, of l1d_cache */
};

static struct wisp_name plain_name(const struct wisp_event *event)
{
    struct wisp_name name;
    wisp_copy_text(name.text, WISP_MIN(strcspn(event->name, ":") + 1, sizeof(name.text)), event->name);
    return name;
}

static bool is_pair(const struct ratio *ratio, const struct wisp_event *top, const struct wisp_event *bottom)
{
    struct wisp_name top_name = plain_name(top);
    struct wisp_name bottom_name = plain_name(bottom);
    size_t length = strlen(top_name.text);
    size_t stem = length - WISP_MIN(length, strlen(ratio->top));
    return top->user_only == bottom->user_only && top->kernel_only == bottom->kernel_only &&
           strcasecmp(top_name.text + stem, ratio->top) == 0 &&
           strncasecmp(top_name.text, bottom_name.text, stem) == 0 &&
           strcasecmp(bottom_name.text + stem, ratio->bottom) == 0;
}

static bool can_divide_by(const struct wisp_stat_cell *cell)
{
    return cell->has_value && cell->value.mean > 0;
}

static bool is_estimate(const struct wisp_stat_cell *cell)
{
    return strcmp(cell->status, "estimated") == 0;
}

static bool divide(const struct wisp_stat_context *context, const struct wisp_table_row *row, size_t top, size_t bottom,
                   struct wisp_derived *derived)
{
    derived->value = row->cells[top].value.mean / row->cells[bottom].value.mean;
    derived->of = context->names[bottom];
    derived->is_estimated |= is_estimate(&row->cells[bottom]);
    return true;
}

static bool derive_ratio(const struct wisp_stat_context *context, const struct wisp_table_row *row, size_t event,
                         struct wisp_derived *derived)
{
    const struct wisp_event *events = context->request.events;
    for (const struct ratio *ratio = ratios; ratio < ratios + WISP_COUNT_OF(ratios); ratio++) {
        for (size_t other = 0; other < context->request.event_count; other++) {
            if (!can_divide_by(&row->cells[other]) || !is_pair(ratio, &events[event], &events[other]))
                continue;
            derived->name = ratio->name;
            derived->is_share = ratio->is_share;
            return divide(context, row, event, other, derived);
        }
    }
    return false;
}

/* The clock covers both modes, so cycles of one mode would give too low a frequency. */
static bool derive_rate(const struct wisp_stat_context *context, const struct wisp_table_row *row, size_t event,
                        struct wisp_derived *derived)
{
    const struct wisp_event *own = &context->request.events[event];
    bool is_cycles = wisp_event_is_cycles(own);
    if (is_cycles && (own->user_only || own->kernel_only || wisp_count_lacks_kernel(own, &context->access)))
        return false;
    for (size_t clock = 0; clock < context->request.event_count; clock++) {
        if (!wisp_event_is_clock(&context->request.events[clock]) || !can_divide_by(&row->cells[clock]))
            continue;
        divide(context, row, event, clock, derived);
        derived->name = is_cycles ? "ghz" : "per_second";
        derived->value *= is_cycles ? 1 : (double)WISP_NS_PER_SECOND;
        return true;
    }
    return false;
}

bool wisp_derive(const struct wisp_stat_context *context, const struct wisp_table *table,
                 const struct wisp_table_row *row, size_t event, struct wisp_derived *derived)
{
    const struct wisp_stat_cell *cell = &row->cells[event];
    if (!cell->has_value)
        return false;
    *derived = (struct wisp_derived){.is_estimated = is_estimate(cell)};
    if (!wisp_event_is_clock(&context->request.events[event]))
        return derive_ratio(context, row, event, derived) || derive_rate(context, row, event, derived);
    derived->name = "cpus_used";
    derived->value = cell->value.mean / table->elapsed.mean;
    /* A whole CPU's clock runs while it idles, too. */
    return context->request.target.kind != WISP_TARGET_SYSTEM && table->elapsed.mean > 0;
}
