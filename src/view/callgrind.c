/*
 * Callgrind's format: the cost of each line, and of each call. Readers add up the calls to a function for its inclusive
 * cost, so a call to a function that is already on the stack is left out: each sample then counts once, as in a report.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "view/export_formats.h"
#include "view/page_style.h"

#define UNKNOWN_NAME "???"

struct cost {
    uint32_t function, line;
    uint32_t callee; /* WISP_NONE for the line's own cost */
    struct wisp_amount amount;
};

enum name_kind {
    OBJECT,
    SOURCE_FILE,
    FUNCTION
};

struct callgrind {
    FILE *out;
    const struct wisp_selection *selection;
    const struct wisp_profile *profile;
    const char **files;
    WISP_VECTOR(struct cost) costs;
    struct wisp_map name_ids;
    bool out_of_memory;
};

static bool is_reentry(const struct wisp_profile *profile, uint32_t stack)
{
    uint32_t function = wisp_stack_function(profile, stack);
    while ((stack = profile->stacks.items[stack].parent) != WISP_NONE)
        if (wisp_stack_function(profile, stack) == function)
            return true;
    return false;
}

/* callgrind_annotate would split a function that has lines in two files. */
static bool add_cost(struct callgrind *grind, uint32_t stack, uint32_t callee, struct wisp_amount amount)
{
    const struct wisp_profile_line *line = &grind->profile->lines.items[wisp_stack_line(grind->profile, stack)];
    uint32_t number = line->file == grind->files[line->function] ? line->number : 0;
    return WISP_PUSH(&grind->costs, (struct cost){line->function, number, callee, amount});
}

static int compare_costs(const void *left, const void *right)
{
    const struct cost *a = left;
    const struct cost *b = right;
    if (a->function != b->function)
        return WISP_COMPARE(a->function, b->function);
    return a->line != b->line ? WISP_COMPARE(a->line, b->line) : WISP_COMPARE(b->callee, a->callee);
}

static bool gather_costs(struct callgrind *grind)
{
    const struct wisp_profile *profile = grind->profile;
    WISP_SCOPED_MEMORY struct wisp_amount *inclusive = wisp_inclusive_amounts(grind->selection);
    if (!inclusive)
        return false;
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        struct wisp_amount self = grind->selection->of_stack.items[stack];
        uint32_t parent = profile->stacks.items[stack].parent;
        if (self.samples > 0 && !add_cost(grind, stack, WISP_NONE, self))
            return false;
        if (inclusive[stack].samples > 0 && parent != WISP_NONE && !is_reentry(profile, stack) &&
            !add_cost(grind, parent, wisp_stack_function(profile, stack), inclusive[stack]))
            return false;
    }
    WISP_SORT(&grind->costs, compare_costs);
    return true;
}

/* A name is spelled out once, and is then a number. Equal names are the same pointer. */
static void write_name(struct callgrind *grind, const char *key, enum name_kind kind, const char *name)
{
    uint32_t id = wisp_map_get(&grind->name_ids, (uintptr_t)name, kind);
    fprintf(grind->out, "%s=(%" PRIu32 ")", key, id ? id : grind->name_ids.count + 1);
    if (!id) {
        grind->out_of_memory |= !wisp_map_put(&grind->name_ids, (uintptr_t)name, kind, grind->name_ids.count + 1);
        fputc(' ', grind->out);
        wisp_print_escaping_first(grind->out, name && *name ? name : UNKNOWN_NAME, "");
    }
    fputc('\n', grind->out);
}

static const char *object_of(const struct wisp_profile *profile, uint32_t function)
{
    uint32_t image = profile->functions.items[function].image;
    return image == WISP_NONE ? NULL : profile->images.items[image].entry.path;
}

static void write_function(struct callgrind *grind, uint32_t function)
{
    fputc('\n', grind->out);
    write_name(grind, "ob", OBJECT, object_of(grind->profile, function));
    write_name(grind, "fl", SOURCE_FILE, grind->files[function]);
    write_name(grind, "fn", FUNCTION, grind->profile->functions.items[function].name);
}

static void write_cost(struct callgrind *grind, const struct cost *cost)
{
    if (cost->callee != WISP_NONE) {
        write_name(grind, "cob", OBJECT, object_of(grind->profile, cost->callee));
        if (grind->files[cost->callee] != grind->files[cost->function])
            write_name(grind, "cfi", SOURCE_FILE, grind->files[cost->callee]);
        write_name(grind, "cfn", FUNCTION, grind->profile->functions.items[cost->callee].name);
        fprintf(grind->out, "calls=%" PRIu64 " 0\n", cost->amount.samples);
    }
    fprintf(grind->out, "%" PRIu32 " %" PRIu64 " %" PRIu64 "\n", cost->line, cost->amount.weight, cost->amount.samples);
}

/* An event's short name is one word. */
static void write_short_name(FILE *out, const struct wisp_profile_event *event)
{
    if (event->unit == WISP_UNIT_NANOSECONDS) {
        fputs("Nanoseconds", out);
        return;
    }
    if (!isalpha((unsigned char)event->name[0]) || strcmp(event->name, "Samples") == 0)
        fputs("Event", out);
    for (const char *c = event->name; *c; c++)
        if (isalnum((unsigned char)*c))
            fputc(*c, out);
}

static void write_header(const struct callgrind *grind)
{
    const struct wisp_selection *selection = grind->selection;
    const struct wisp_profile_event *event = &grind->profile->events.items[selection->event];
    FILE *out = grind->out;
    fputs("# callgrind format\nversion: 1\ncreator: wisprof " WISPROF_VERSION "\ncmd: ", out);
    wisp_text_print(out, wisp_profile_title(grind->profile));
    fputs("\ndesc: Event: ", out);
    wisp_text_print(out, event->name);
    fputs("\npositions: line\nevents: ", out);
    write_short_name(out, event);
    fprintf(out, " Samples\nsummary: %" PRIu64 " %" PRIu64 "\n", selection->total.weight, selection->total.samples);
}

static void write_costs(struct callgrind *grind)
{
    WISP_FOR_EACH (cost, &grind->costs) {
        if (cost == grind->costs.items || cost[-1].function != cost->function)
            write_function(grind, cost->function);
        if (cost + 1 < grind->costs.items + grind->costs.count && compare_costs(cost, cost + 1) == 0)
            wisp_amount_add(&cost[1].amount, cost->amount);
        else
            write_cost(grind, cost);
    }
}

static void free_callgrind(struct callgrind *grind)
{
    free((void *)grind->files);
    WISP_FREE_VECTOR(&grind->costs);
    wisp_map_free(&grind->name_ids);
}

bool wisp_write_callgrind(const struct wisp_export *export, struct wisp_error *error)
{
    WISP_SCOPED(free_callgrind) struct callgrind grind = {.selection = export->selection};
    grind.profile = export->selection->profile;
    grind.files = wisp_function_files(grind.profile);
    if (!grind.files || !gather_costs(&grind))
        return wisp_fail_memory(error);
    grind.out = export->open(export->context, error);
    if (!grind.out)
        return false;
    write_header(&grind);
    write_costs(&grind);
    return !grind.out_of_memory || wisp_fail_memory(error);
}
