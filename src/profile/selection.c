#include "profile/selection.h"

#include <strings.h>

#include "base/text.h"
#include "profile/unnamed.h"

enum filter {
    BY_PROCESS,
    BY_THREAD,
    BY_IMAGE,
    BY_CPU,
    BY_DEVICE,
    BY_STATE,
    FILTER_COUNT
};

struct sieve {
    const struct wisp_profile *profile;
    const char *values[FILTER_COUNT];
    struct wisp_cpu_set cpus;
};

/* "libc" stands for libc.so.6 and libc-2.31.so, and "kernel" for [kernel]. */
static bool matches_image(const char *wanted, const struct wisp_profile_image *image)
{
    const char *name = image->name + (image->name[0] == '[' && wanted[0] != '[');
    return strcmp(wanted, image->entry.path) == 0 ||
           (wisp_starts_with(name, wanted) && strchr(".-]", name[strlen(wanted)]));
}

static bool matches_device(const char *wanted, const char *device)
{
    return wisp_ends_with(wanted, "*") ? strncmp(wanted, device, strlen(wanted) - 1) == 0 : strcmp(wanted, device) == 0;
}

static struct sieve make_sieve(const struct wisp_selection *selection)
{
    const struct wisp_filters *filters = &selection->filters;
    struct sieve sieve = {
        .profile = selection->profile,
        .values = {filters->process, filters->thread, filters->image, filters->cpus, filters->device, filters->state}};
    if (filters->cpus)
        wisp_cpu_set_parse(&sieve.cpus, filters->cpus);
    return sieve;
}

static bool passes(const struct sieve *sieve, enum filter filter, const struct wisp_cell *cell)
{
    const struct wisp_profile *profile = sieve->profile;
    const struct wisp_profile_thread *thread = &profile->threads.items[cell->thread];
    const char *wanted = sieve->values[filter];
    if (filter == BY_PROCESS)
        return wisp_names_task(wanted, thread->pid, thread->process_name);
    if (filter == BY_THREAD)
        return wisp_names_task(wanted, thread->tid, thread->name);
    if (filter == BY_DEVICE)
        return matches_device(wanted, wisp_thread_device(profile, thread));
    if (filter == BY_CPU)
        return wisp_cpu_set_has(&sieve->cpus, cell->cpu);
    if (filter == BY_STATE)
        return strcmp(wanted, wisp_state_names[cell->state]) == 0;
    uint32_t image = wisp_stack_image(profile, wisp_cell_site(profile, cell));
    return image != WISP_NONE && matches_image(wanted, &profile->images.items[image]);
}

/* Keeps the cells that pass, and returns the filter that took the last of them, or FILTER_COUNT. */
static enum filter apply_filters(struct wisp_selection *selection, const struct sieve *sieve)
{
    for (unsigned filter = 0; filter < FILTER_COUNT && selection->cells.count > 0; filter++) {
        if (!sieve->values[filter])
            continue;
        size_t kept = 0;
        WISP_FOR_EACH (cell, &selection->cells)
            if (passes(sieve, filter, cell))
                selection->cells.items[kept++] = *cell;
        selection->cells.count = kept;
        if (kept == 0)
            return filter;
    }
    return FILTER_COUNT;
}

static void explain_filter(struct wisp_selection *selection, const struct sieve *sieve, enum filter filter)
{
    static const char *const names[FILTER_COUNT] = {"process", "thread", "image", "cpu", "device", "state"};
    const struct wisp_profile *profile = selection->profile;
    struct wisp_suggestion suggestion = {.typed = sieve->values[filter]};
    if (filter == BY_IMAGE) {
        WISP_FOR_EACH (image, &profile->images)
            wisp_suggest(&suggestion, image->name);
    } else if (filter == BY_DEVICE) {
        WISP_FOR_EACH (thread, &profile->threads)
            wisp_suggest(&suggestion, wisp_thread_device(profile, thread));
    } else if (filter <= BY_THREAD) {
        WISP_FOR_EACH (thread, &profile->threads)
            wisp_suggest(&suggestion, filter == BY_THREAD ? thread->name : thread->process_name);
    }
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_NO_MATCH, "the filter --%s %s matches no sample", names[filter], suggestion.typed);
    if (filter == BY_STATE)
        wisp_finding_set_fix(&finding, "leave it out; only a recording made with --wall has waits");
    else if (suggestion.best && strcmp(suggestion.best, suggestion.typed) != 0)
        wisp_finding_set_fix(&finding, "did you mean '%s'? To see them all: wisprof report --by %s", suggestion.best,
                             names[filter]);
    else
        wisp_finding_set_fix(&finding, "to see what has samples: wisprof report --by %s", names[filter]);
    wisp_findings_add(&selection->findings, &finding);
}

/* A modifier such as :u may be left out. */
static uint32_t find_event(const struct wisp_profile *profile, const char *wanted)
{
    uint32_t found = WISP_NONE;
    size_t length = strlen(wanted);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        const char *name = profile->events.items[event].name;
        if (strcasecmp(name, wanted) == 0)
            return event;
        if (found == WISP_NONE && strncasecmp(name, wanted, length) == 0 && name[length] == ':')
            found = event;
    }
    return found;
}

static void explain_missing_event(struct wisp_selection *selection, const char *wanted)
{
    char names[WISP_FINDING_TEXT_SIZE / 2] = "";
    WISP_FOR_EACH (event, &selection->profile->events)
        snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s%s", *names ? ", " : "", event->name);
    struct wisp_finding finding;
    wisp_finding_init(&finding, WISP_NO_MATCH, "the filter -e %s matches no event of this recording", wanted);
    wisp_finding_set_fix(&finding, "choose one that it has: %s", *names ? names : "none");
    wisp_findings_add(&selection->findings, &finding);
}

static uint32_t choose_event(struct wisp_selection *selection, const char *wanted)
{
    const struct wisp_profile *profile = selection->profile;
    if (!wanted) {
        for (uint32_t event = 0; selection->filters.prefers_wall && event < profile->events.count; event++)
            if (selection->samples_of_event.items[event] > 0 && wisp_event_is_wall(&profile->events.items[event]))
                return event;
        for (uint32_t event = 0; event < profile->events.count; event++)
            if (selection->samples_of_event.items[event] > 0)
                return event;
        return profile->events.count > 0 ? 0 : WISP_NONE;
    }
    uint32_t event = find_event(profile, wanted);
    if (event == WISP_NONE && strcasecmp(wanted, "cycles") == 0)
        event = find_event(profile, "cpu-clock"); /* it stood in, and the stored finding says so */
    if (event == WISP_NONE)
        explain_missing_event(selection, wanted);
    return event;
}

static bool keep_event(struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    WISP_SCOPED_MEMORY uint64_t *weight_of_source = calloc(profile->sources.count + 1, sizeof(uint64_t));
    if (!weight_of_source)
        return false;
    size_t kept = 0;
    WISP_FOR_EACH (cell, &selection->cells) {
        if (profile->sources.items[cell->source].event != selection->event)
            continue;
        selection->cells.items[kept++] = *cell;
        wisp_amount_add(&selection->total, cell->amount);
        wisp_amount_add(&selection->of_stack.items[cell->stack], cell->amount);
        selection->weight_in[cell->state] += cell->amount.weight;
        selection->reached[cell->reach] += cell->amount.samples;
        weight_of_source[cell->source] += cell->amount.weight;
    }
    selection->cells.count = kept;

    selection->source = WISP_NONE;
    for (uint32_t source = 0; source < profile->sources.count; source++)
        if (profile->sources.items[source].event == selection->event &&
            (selection->source == WISP_NONE || weight_of_source[source] > weight_of_source[selection->source]))
            selection->source = source;
    return true;
}

/* For a selection with no samples, where neither a filter above nor the recording itself says why. */
static void explain_emptiness(struct wisp_selection *selection, const struct wisp_filters *filters)
{
    static const enum wisp_finding_id reasons[] = {WISP_TOO_SHORT,      WISP_IDLE,         WISP_NOT_PERMITTED,
                                                   WISP_TRUNCATED_FILE, WISP_DAMAGED_FILE, WISP_SAMPLES_LOST};
    const struct wisp_profile *profile = selection->profile;
    struct wisp_finding finding;
    if (wisp_findings_get(&selection->findings, WISP_NO_MATCH))
        return;
    if (filters->time && profile->samples_out_of_range > 0) {
        wisp_finding_init(&finding, WISP_NO_MATCH, "the filter --time %s matches no sample", filters->time);
        wisp_finding_set_fix(&finding, "give a range within the recording's %.3f seconds",
                             wisp_seconds(profile->duration));
    } else {
        for (size_t i = 0; i < WISP_COUNT_OF(reasons); i++)
            if (wisp_findings_get(&selection->findings, reasons[i]))
                return;
        if (profile->cells.count > 0)
            wisp_finding_init(&finding, WISP_NO_MATCH, "no sample of this event passes the filters");
        else
            wisp_finding_init(&finding, WISP_TOO_SHORT, "the recording holds no samples");
    }
    wisp_findings_add(&selection->findings, &finding);
}

static bool allocate(struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    selection->samples_of_event.count = profile->events.count;
    selection->samples_of_event.items = calloc(profile->events.count + 1, sizeof(uint64_t));
    selection->of_stack.count = profile->stacks.count;
    selection->of_stack.items = calloc(profile->stacks.count + 1, sizeof(struct wisp_amount));
    if (!selection->samples_of_event.items || !selection->of_stack.items ||
        !WISP_RESERVE(&selection->cells, profile->cells.count))
        return false;
    WISP_FOR_EACH (cell, &profile->cells)
        selection->cells.items[selection->cells.count++] = *cell;
    return true;
}

bool wisp_select(struct wisp_selection *selection, const struct wisp_profile *profile,
                 const struct wisp_filters *filters, struct wisp_error *error)
{
    selection->profile = profile;
    selection->filters = *filters;
    selection->findings = profile->overview.findings;
    if (!allocate(selection))
        return wisp_fail_memory(error);

    struct sieve sieve = make_sieve(selection);
    enum filter emptying = apply_filters(selection, &sieve);
    if (emptying != FILTER_COUNT)
        explain_filter(selection, &sieve, emptying);
    WISP_FOR_EACH (cell, &selection->cells)
        selection->samples_of_event.items[profile->sources.items[cell->source].event] += cell->amount.samples;

    selection->event = choose_event(selection, filters->event);
    if (!keep_event(selection) || !wisp_judge_names(selection))
        return wisp_fail_memory(error);
    if (selection->total.samples == 0)
        explain_emptiness(selection, filters);
    return true;
}

bool *wisp_mark_cells(const struct wisp_selection *selection, uint32_t event)
{
    const struct wisp_profile *profile = selection->profile;
    struct sieve sieve = make_sieve(selection);
    bool *marks = calloc(profile->cells.count + 1, sizeof(bool));
    for (size_t i = 0; marks && i < profile->cells.count; i++) {
        const struct wisp_cell *cell = &profile->cells.items[i];
        marks[i] = event == WISP_NONE || profile->sources.items[cell->source].event == event;
        for (unsigned filter = 0; filter < FILTER_COUNT && marks[i]; filter++)
            marks[i] = !sieve.values[filter] || passes(&sieve, filter, cell);
    }
    return marks;
}

void wisp_selection_free(struct wisp_selection *selection)
{
    WISP_FREE_VECTOR(&selection->samples_of_event);
    WISP_FREE_VECTOR(&selection->cells);
    WISP_FREE_VECTOR(&selection->of_stack);
}
