/* The top of a page: what was profiled or compared, and the findings. */
#include <stdarg.h>

#include "base/text.h"
#include "view/html_data.h"

enum {
    LONGEST_FACT = 400
};

static void WISP_PRINTF(3, 4) write_fact(struct wisp_html_data *data, const char *label, const char *format, ...)
{
    char value[LONGEST_FACT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(value, sizeof(value), format, arguments);
    va_end(arguments);
    if (!*value)
        return;
    wisp_json_begin_object(&data->json, NULL);
    wisp_html_text(data, "label", label);
    wisp_html_text(data, "value", value);
    wisp_json_end_object(&data->json);
}

static void write_event(struct wisp_html_data *data, const struct wisp_profile_event *event)
{
    wisp_html_text(data, "event", event->name);
    wisp_json_bool(&data->json, "isTime", event->unit == WISP_UNIT_NANOSECONDS);
}

static const char *measure_of(const struct wisp_profile_event *event)
{
    return wisp_event_measure(event);
}

static struct wisp_short_text format_weight(const struct wisp_profile_event *event, double weight)
{
    uint64_t whole = (uint64_t)WISP_MIN(weight, (double)INT64_MAX);
    return event->unit == WISP_UNIT_NANOSECONDS ? wisp_format_duration(whole) : wisp_format_count(whole);
}

static void write_sampling(struct wisp_html_data *data, const struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    uint64_t samples = selection->total.samples;
    write_fact(data, "samples", "%s", wisp_format_count(samples).text);
    if (selection->reached[WISP_REACH_FLAT] < samples)
        write_fact(data, "whole stacks", "%.1f%%", wisp_percent(selection->reached[WISP_REACH_WHOLE], samples));
    if (selection->reached[WISP_REACH_JOINED])
        write_fact(data, "joined", "%.1f%%", wisp_percent(selection->reached[WISP_REACH_JOINED], samples));
    if (profile->lost)
        write_fact(data, "lost", "%s", wisp_format_count(profile->lost).text);
    if (profile->throttled)
        write_fact(data, "throttled", "%s times", wisp_format_count(profile->throttled).text);
    write_fact(data, "source", "%s", profile->sources.items[selection->source].name);
    for (uint32_t event = 0; event < profile->events.count; event++)
        if (event != selection->event)
            write_fact(data, "also recorded", "%s", profile->events.items[event].name);
}

/* The reader of a page has not seen the command that made it. */
static void write_filters(struct wisp_html_data *data, const struct wisp_filters *filters)
{
    const char *const labels[] = {"only device", "only process", "only thread",
                                  "only image",  "only CPUs",    "only seconds"};
    const char *const values[] = {filters->device, filters->process, filters->thread,
                                  filters->image,  filters->cpus,    filters->time};
    for (size_t i = 0; i < WISP_COUNT_OF(labels); i++)
        if (values[i])
            write_fact(data, labels[i], "%s", values[i]);
}

void wisp_html_profile_heading(struct wisp_html_data *data, const struct wisp_selection *selection)
{
    static const char *const properties[] = {WISP_PROPERTY_HOST, WISP_PROPERTY_MACHINE, WISP_PROPERTY_KERNEL};
    const struct wisp_profile *profile = selection->profile;
    const struct wisp_profile_event *event = &profile->events.items[selection->event];
    wisp_html_text(data, "title", wisp_profile_title(profile));
    write_event(data, event);
    wisp_json_begin_array(&data->json, "facts");
    write_filters(data, &selection->filters);
    write_fact(data, measure_of(event), "%s", format_weight(event, (double)selection->total.weight).text);
    if (profile->duration)
        write_fact(data, "duration", "%s", wisp_format_duration(profile->duration).text);
    write_sampling(data, selection);
    for (size_t i = 0; i < WISP_COUNT_OF(properties); i++)
        write_fact(data, properties[i], "%s", wisp_overview_property(&profile->overview, properties[i]));
    wisp_json_end_array(&data->json);
}

static void write_verdict(struct wisp_html_data *data, const struct wisp_comparison *comparison)
{
    const struct wisp_change *whole = &comparison->whole;
    double before = whole->value[WISP_OLD];
    write_fact(data, measure_of(comparison->event), "%s → %s", format_weight(comparison->event, before).text,
               format_weight(comparison->event, whole->value[WISP_NEW]).text);
    if (comparison->basis == WISP_BASIS_TIME)
        write_fact(data, "change", "%+.1f%%, %s the noise of %.1f%%", 100 * wisp_growth(whole) / before,
                   whole->is_significant ? "beyond" : "within", 100 * whole->noise / before);
    else
        write_fact(data, "compared", "as shares%s%s", comparison->why_not_time ? ", since " : "",
                   comparison->why_not_time ? comparison->why_not_time : "");
}

void wisp_html_comparison_heading(struct wisp_html_data *data, const struct wisp_comparison *comparison)
{
    const struct wisp_runs *sides = comparison->sides;
    char title[LONGEST_FACT];
    snprintf(title, sizeof(title), "%s → %s", sides[WISP_OLD].path, sides[WISP_NEW].path);
    wisp_html_text(data, "title", title);
    write_event(data, comparison->event);
    wisp_json_begin_array(&data->json, "facts");
    write_filters(data, &sides[WISP_NEW].items[0].selection->filters);
    write_verdict(data, comparison);
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        write_fact(data, side == WISP_OLD ? "old" : "new", "%s samples in %zu run%s of %s",
                   wisp_format_count(comparison->samples[side]).text, sides[side].count,
                   sides[side].count == 1 ? "" : "s", wisp_profile_title(sides[side].items[0].selection->profile));
    wisp_json_end_array(&data->json);
}

void wisp_html_findings(struct wisp_html_data *data, const struct wisp_findings *findings)
{
    wisp_json_begin_array(&data->json, "findings");
    for (size_t i = 0; i < findings->count; i++) {
        const struct wisp_finding *finding = &findings->items[i];
        wisp_json_begin_object(&data->json, NULL);
        wisp_html_text(data, "id", finding->id);
        wisp_html_text(data, "message", finding->message);
        wisp_html_text(data, "consequence", finding->consequence);
        wisp_html_text(data, "fix", finding->fix);
        wisp_json_end_object(&data->json);
    }
    wisp_json_end_array(&data->json);
}
