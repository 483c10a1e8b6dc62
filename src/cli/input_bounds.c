#include "cli/input_bounds.h"

#include <sys/stat.h>

#include "pipeline/load.h"

bool wisp_input_check_clock(const struct wisp_input *input, const struct wisp_profile *profile,
                            struct wisp_error *error)
{
    uint64_t origin = 0;
    return wisp_clock_origin(profile, input->clock, &origin) ||
           wisp_fail(error, "this recording does not say when it started by the %s clock; %s",
                     wisp_clock_names[input->clock],
                     input->clock == WISP_CLOCK_KERNEL ? "--clock monotonic is close to it" : "leave out --clock");
}

/* The first after `earliest` that has this text, or else the first that starts with it. */
static bool find_marker(const struct wisp_profile *profile, const char *text, uint64_t earliest, uint64_t *time,
                        struct wisp_error *error)
{
    const struct wisp_profile_marker *found = NULL;
    struct wisp_suggestion suggestion = {.typed = text};
    WISP_FOR_EACH (marker, &profile->markers) {
        if (marker->time < earliest)
            continue;
        bool is_exact = strcmp(marker->text, text) == 0;
        if (is_exact || (!found && wisp_starts_with(marker->text, text)))
            found = marker;
        if (is_exact)
            break;
        wisp_suggest(&suggestion, marker->text);
    }
    if (found) {
        *time = found->time;
        return true;
    }
    wisp_finding_init(&error->finding, WISP_NO_MATCH, "there is no marker '%s'%s", text,
                      earliest ? " after the start of the range" : "");
    if (suggestion.best)
        wisp_finding_set_fix(&error->finding, "did you mean '%s'? To see them all: wisprof report --markers",
                             suggestion.best);
    else
        wisp_finding_set_fix(&error->finding, "to see them all: wisprof report --markers");
    return false;
}

static bool resolve(struct wisp_input *input, const struct wisp_profile *profile, struct wisp_error *error)
{
    struct wisp_load_options *load = &input->load;
    uint64_t origin = 0;
    if (!wisp_input_check_clock(input, profile, error))
        return false;
    wisp_clock_origin(profile, input->clock, &origin);
    load->from -= WISP_MIN(load->from, origin);
    load->to -= WISP_MIN(load->to, origin);
    if ((input->from_marker && !find_marker(profile, input->from_marker, load->from, &load->from, error)) ||
        (input->to_marker && !find_marker(profile, input->to_marker, load->from + (load->from > 0), &load->to, error)))
        return false;
    if (input->from_marker && input->filters.time && load->from >= load->to)
        return wisp_fail(error, "the marker '%s' comes after the end of --time %s", input->from_marker,
                         input->filters.time);
    snprintf(input->range_text, sizeof(input->range_text), "%.6f..%.6f", wisp_seconds(load->from),
             wisp_seconds(WISP_MIN(load->to, WISP_MAX(profile->duration, load->from))));
    input->filters.time = input->range_text;
    return true;
}

bool wisp_input_resolve_bounds(struct wisp_input *input, const char *path, struct wisp_error *error)
{
    struct stat status;
    if (!input->from_marker && !input->to_marker && !(input->filters.time && input->clock != WISP_CLOCK_START))
        return true;
    if (input->filters.time && input->clock == WISP_CLOCK_JOURNAL)
        return wisp_fail(error, "--time takes seconds; use it with --clock kernel, monotonic or start");
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && S_ISFIFO(status.st_mode)))
        return wisp_fail(error, "that range needs two readings of the recording; save it to a file first");
    struct wisp_profile profile = {0};
    bool is_resolved =
        wisp_load_file(&profile, path, &(struct wisp_load_options){0}, NULL, error) && resolve(input, &profile, error);
    wisp_profile_free(&profile);
    return is_resolved;
}
