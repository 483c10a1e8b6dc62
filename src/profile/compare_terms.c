#include "profile/compare_terms.h"

#include "base/text.h"

/* Losses do not strike at random, so beyond this they could pass for any change worth finding. */
#define MOST_LOST_SHARE 0.10

static const struct wisp_profile_event *event_of(const struct wisp_compared_run *run)
{
    return &run->selection->profile->events.items[run->selection->event];
}

static const char *modifiers(const char *event_name)
{
    const char *colon = strrchr(event_name, ':');
    return colon ? colon : "";
}

static bool is_cpu_clock(const char *event_name)
{
    return wisp_starts_with(event_name, "cpu-clock") || wisp_starts_with(event_name, "task-clock");
}

static bool measure_alike(const char *a, const char *b)
{
    return strcmp(a, b) == 0 || (is_cpu_clock(a) && is_cpu_clock(b) && strcmp(modifiers(a), modifiers(b)) == 0);
}

double wisp_lost_share(const struct wisp_compared_run *run)
{
    const struct wisp_profile *profile = run->selection->profile;
    double sampled = (double)profile->lost;
    WISP_FOR_EACH (cell, &profile->cells)
        sampled += (double)cell->amount.samples;
    return (double)profile->lost / sampled;
}

static bool refuse(struct wisp_error *error, const char *fix)
{
    if (fix)
        wisp_finding_set_fix(&error->finding, "%s", fix);
    return false;
}

static bool check_alone(const struct wisp_compared_run *run, struct wisp_error *error)
{
    const struct wisp_selection *selection = run->selection;
    const char *event = event_of(run)->name;
    if (selection->total.weight == 0) {
        wisp_finding_init(&error->finding, WISP_NOT_COMPARABLE, "the samples of %s weigh nothing", run->path);
        return refuse(error, "record it again");
    }
    if (wisp_lost_share(run) > MOST_LOST_SHARE) {
        wisp_finding_init(&error->finding, WISP_NOT_COMPARABLE, "%s lost %.0f%% of its samples; the limit is %.0f%%",
                          run->path, 100 * wisp_lost_share(run), 100 * MOST_LOST_SHARE);
        return refuse(error, "record it again with a larger --buffer-size, with --realtime PRIORITY, or at a lower -F");
    }
    WISP_FOR_EACH (cell, &selection->cells) {
        const struct wisp_profile_source *source = &selection->profile->sources.items[cell->source];
        if (source->from > 0 && !measure_alike(source->measured, event)) {
            wisp_finding_init(&error->finding, WISP_NOT_COMPARABLE, "%s measures %s at first, and %s from %s on",
                              run->path, event, source->measured, wisp_format_duration(source->from).text);
            return refuse(error, "record both sides with -e cpu-clock");
        }
    }
    return true;
}

static bool check_pair(const struct wisp_compared_run *first, const struct wisp_compared_run *run,
                       struct wisp_error *error)
{
    const struct wisp_profile_event *wanted = event_of(first);
    const struct wisp_profile_event *event = event_of(run);
    if (wanted->unit == event->unit && measure_alike(wanted->name, event->name))
        return true;
    wisp_finding_init(&error->finding, WISP_NOT_COMPARABLE, "the events differ: %s measures %s, and %s measures %s",
                      first->path, wanted->name, run->path, event->name);
    bool has_choice = first->selection->profile->events.count > 1 || run->selection->profile->events.count > 1;
    return refuse(error, has_choice ? "choose an event that both have with -e" : NULL);
}

bool wisp_check_comparable(const struct wisp_runs *sides, struct wisp_error *error)
{
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        WISP_FOR_EACH (run, &sides[side])
            if (!check_pair(&sides[WISP_OLD].items[0], run, error) || !check_alone(run, error))
                return false;
    return true;
}

static const char *property(const struct wisp_compared_run *run, const char *key)
{
    return wisp_overview_property(&run->selection->profile->overview, key);
}

/* With -p or -a, a command only sets how long to record. */
static bool is_whole(const struct wisp_compared_run *run)
{
    const char *target = property(run, WISP_PROPERTY_TARGET);
    return *property(run, WISP_PROPERTY_EXIT_STATUS) && !wisp_starts_with(target, "pid ") &&
           strcmp(target, "all CPUs") != 0 && run->selection->profile->samples_out_of_range == 0 &&
           !wisp_findings_get(&run->selection->findings, WISP_DAMAGED_FILE);
}

bool wisp_runs_are_whole(const struct wisp_runs *sides)
{
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        WISP_FOR_EACH (run, &sides[side])
            if (!is_whole(run))
                return false;
    return true;
}

static const char *arguments_of(const struct wisp_compared_run *run)
{
    return strchrnul(property(run, WISP_PROPERTY_TARGET), ' ');
}

const char *wisp_why_work_may_differ(const struct wisp_runs *sides)
{
    const struct wisp_compared_run *first = &sides[WISP_OLD].items[0];
    if (!wisp_runs_are_whole(sides))
        return "not every run is of a whole command";
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++) {
        WISP_FOR_EACH (run, &sides[side]) {
            if (strcmp(arguments_of(first), arguments_of(run)) != 0)
                return "the commands' arguments differ";
            if (strcmp(property(first, WISP_PROPERTY_EXIT_STATUS), property(run, WISP_PROPERTY_EXIT_STATUS)) != 0)
                return "the commands' exit statuses differ";
        }
    }
    return NULL;
}
