/* The part of event_list.h that explains a name which is not in the list. */
#include "base/text.h"
#include "pmu/event_list.h"

/* A suggestion that keeps its own copy, since candidates come and go. */
struct guess {
    struct wisp_name typed, best;
    size_t distance;
};

static void offer(struct guess *guess, const char *names)
{
    for (struct wisp_name name; wisp_take_name(&names, &name);) {
        struct wisp_name folded = wisp_fold_name(name.text);
        struct wisp_suggestion suggestion = {.typed = guess->typed.text};
        wisp_suggest(&suggestion, folded.text);
        if (suggestion.best && suggestion.distance < guess->distance) {
            guess->best = name;
            guess->distance = suggestion.distance;
        }
    }
}

/* Empty if none is close. */
static struct wisp_name closest_name(const struct wisp_cores *cores, const char *name)
{
    struct guess guess = {.typed = wisp_fold_name(name), .distance = SIZE_MAX};
    struct wisp_event_list list = {0};
    wisp_event_list_make(cores, &list); /* if memory runs out, a part of it will do */
    WISP_FOR_EACH (event, &list) {
        offer(&guess, event->name);
        offer(&guess, event->aliases);
    }
    WISP_FREE_VECTOR(&list);
    return guess.best;
}

/* The stand-ins for unknown cores make poor examples. */
static bool find_owner(const char *name, struct wisp_core_model *owner)
{
    struct wisp_table_event own;
    while (wisp_model_next(owner))
        if (owner->id && wisp_model_find_event(owner, name, &own))
            return true;
    return false;
}

static void explain_elsewhere(const struct wisp_cores *cores, const char *name, const struct wisp_core_model *owner,
                              struct wisp_finding *finding)
{
    struct wisp_table_event own;
    char names[WISP_FINDING_TEXT_SIZE] = "";
    for (const struct wisp_core *core = cores->items; core < cores->items + cores->count; core++) {
        if (wisp_model_find_event(&core->model, name, &own)) {
            wisp_finding_init(finding, WISP_EVENT_UNSUPPORTED,
                              "the %s has %s, but this kernel's driver cannot select it", core->name, name);
            wisp_finding_set_fix(finding, "use a mainline kernel with the core's own driver; for ARMv8, a 64-bit one");
            return;
        }
        size_t used = strlen(names);
        snprintf(names + used, sizeof(names) - used, "%s%.79s", used ? ", " : "", core->name);
    }
    wisp_finding_init(finding, WISP_EVENT_UNSUPPORTED, "%s is an event of other cores, such as the %s, not of %s", name,
                      owner->name, names);
    wisp_finding_set_fix(finding, "choose one that this machine has: wisprof events");
}

bool wisp_event_fail_unknown(const struct wisp_cores *cores, const char *name, struct wisp_error *error)
{
    struct wisp_core_model owner = {0};
    if (find_owner(name, &owner)) {
        explain_elsewhere(cores, name, &owner, &error->finding);
        return false;
    }
    struct wisp_name closest = closest_name(cores, name);
    if (*closest.text)
        return wisp_fail(error, "unknown event '%s'; did you mean '%s'?", name, closest.text);
    return wisp_fail(error,
                     "unknown event '%s'; try cycles, instructions, cpu-clock, page-faults or a number such as r57, "
                     "or see: wisprof events",
                     name);
}
