#include <inttypes.h>
#include <limits.h>

#include "base/text.h"
#include "view/text_report.h"

enum {
    NUMBERS_WIDTH = 26,
    GAP = 2,
    WIDEST_DETAIL = 20,
    NARROWEST_NAME = 20
};

size_t wisp_print_name(const struct wisp_page *page, const char *name, size_t columns_left)
{
    return wisp_text_print_clipped(page->out, name,
                                   page->clips_names ? WISP_MAX(columns_left, NARROWEST_NAME) : SIZE_MAX);
}

static void print_measure(FILE *out, const struct wisp_selection *selection)
{
    const struct wisp_profile_event *event = &selection->profile->events.items[selection->event];
    if (event->unit == WISP_UNIT_NANOSECONDS) {
        fprintf(out, "%s of %s", wisp_format_duration(selection->total.weight).text, wisp_event_measure(event));
    } else {
        fprintf(out, "%s ", wisp_format_count(selection->total.weight).text);
        wisp_text_print(out, event->name);
    }
}

static void print_states(FILE *out, const struct wisp_selection *selection)
{
    if (!wisp_event_is_wall(&selection->profile->events.items[selection->event]))
        return;
    for (unsigned state = 0; state < WISP_STATE_COUNT; state++)
        fprintf(out, "%.1f%% %s%s", wisp_percent(selection->weight_in[state], selection->total.weight),
                wisp_state_names[state], state + 1 < WISP_STATE_COUNT ? ", " : "\n");
}

static void print_stand_ins(FILE *out, const struct wisp_selection *selection)
{
    const char *event = selection->profile->events.items[selection->event].name;
    WISP_FOR_EACH (source, &selection->profile->sources)
        if (source->event == selection->event && source->from > 0 && strcmp(source->measured, event) != 0)
            fprintf(out, "From %s on, CPU time stands in for that event\n", wisp_format_duration(source->from).text);
}

static void print_other_events(FILE *out, const struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    if (profile->events.count < 2)
        return;
    fputs("Also recorded (choose with -e):", out);
    for (uint32_t event = 0; event < profile->events.count; event++) {
        if (event == selection->event)
            continue;
        fputc(' ', out);
        wisp_text_print(out, profile->events.items[event].name);
    }
    fputc('\n', out);
}

void wisp_print_description(const struct wisp_page *page, const struct wisp_selection *selection)
{
    FILE *out = page->out;
    const struct wisp_profile *profile = selection->profile;
    const char *target = wisp_overview_property(&profile->overview, WISP_PROPERTY_TARGET);
    if (*target) {
        fputs("Profile of ", out);
        wisp_text_print_clipped(out, target, page->width - strlen("Profile of "));
        fputc('\n', out);
    }
    uint64_t samples = selection->total.samples;
    bool measures_more = strcmp(profile->events.items[selection->event].name, "samples") != 0;
    if (measures_more) {
        print_measure(out, selection);
        fputs(" in ", out);
    }
    fprintf(out, "%s sample%s", wisp_format_count(samples).text, samples == 1 ? "" : "s");
    if (selection->reached[WISP_REACH_FLAT] < samples)
        fprintf(out, "; %.1f%% whole stacks", wisp_percent(selection->reached[WISP_REACH_WHOLE], samples));
    if (selection->reached[WISP_REACH_JOINED])
        fprintf(out, ", %.1f%% joined", wisp_percent(selection->reached[WISP_REACH_JOINED], samples));
    if (profile->lost)
        fprintf(out, "; %s lost", wisp_format_count(profile->lost).text);
    if (profile->throttled)
        fprintf(out, "; throttled %s times", wisp_format_count(profile->throttled).text);
    fputc('\n', out);
    print_states(out, selection);
    print_stand_ins(out, selection);
    print_other_events(out, selection);
}

/* What a row shows besides its numbers. */
struct label {
    const char *name, *detail;
    char text[NAME_MAX + sizeof(":4294967295")];
};

static void make_task_label(const struct wisp_profile_thread *thread, enum wisp_grouping grouping, struct label *label)
{
    bool is_thread = grouping == WISP_BY_THREAD;
    label->name = is_thread ? thread->name : thread->process_name;
    snprintf(label->text, sizeof(label->text), is_thread ? "%" PRIu32 " (pid %" PRIu32 ")" : "%" PRIu32,
             is_thread ? thread->tid : thread->pid, thread->pid);
    size_t used = strlen(label->text);
    if (thread->device)
        snprintf(label->text + used, sizeof(label->text) - used, " on %s", thread->device);
}

static void make_label(const struct wisp_profile *profile, enum wisp_grouping grouping, uint32_t item,
                       struct label *label)
{
    label->text[0] = '\0';
    label->name = label->detail = label->text;
    if (grouping == WISP_BY_FUNCTION) {
        label->name = profile->functions.items[item].name;
        label->detail = wisp_function_image_name(profile, item);
    } else if (grouping == WISP_BY_LINE) {
        const struct wisp_profile_line *line = &profile->lines.items[item];
        label->detail = profile->functions.items[line->function].name;
        snprintf(label->text, sizeof(label->text), line->number ? "%.255s:%" PRIu32 : "%.255s",
                 line->file ? wisp_base_name(line->file) : "[no line]", line->number);
    } else if (grouping == WISP_BY_IMAGE) {
        label->name = profile->images.items[item].name;
    } else if (grouping == WISP_BY_THREAD || grouping == WISP_BY_PROCESS) {
        make_task_label(&profile->threads.items[item], grouping, label);
    } else if (grouping == WISP_BY_DEVICE) {
        const char *device = wisp_thread_device(profile, &profile->threads.items[item]);
        label->name = *device ? device : "[unknown]";
    } else {
        label->detail = "";
        snprintf(label->text, sizeof(label->text), item == WISP_UNKNOWN_CPU_NUMBER ? "[unknown]" : "CPU %" PRIu32,
                 item);
    }
}

struct table {
    const struct wisp_page *page;
    const struct wisp_selection *selection;
    enum wisp_grouping grouping;
    bool has_totals;
    size_t name_width, detail_width;
};

static void measure_columns(struct table *table, const struct wisp_rows *rows, size_t shown)
{
    table->name_width = strlen(wisp_grouping_names[table->grouping]);
    for (size_t i = 0; i < shown; i++) {
        struct label label;
        make_label(table->selection->profile, table->grouping, rows->items[i].item, &label);
        size_t name_width = wisp_text_width(label.name);
        size_t detail_width = wisp_text_width(label.detail);
        table->name_width = WISP_MAX(table->name_width, name_width);
        table->detail_width = WISP_MAX(table->detail_width, detail_width);
    }
    size_t room = table->page->width - NUMBERS_WIDTH - GAP;
    size_t widest_detail =
        table->grouping == WISP_BY_LINE ? room - WISP_MIN(table->name_width, room / 2) : WIDEST_DETAIL;
    if (table->name_width + table->detail_width > room)
        table->detail_width = WISP_MIN(table->detail_width, widest_detail);
    table->name_width = WISP_MIN(table->name_width, room - table->detail_width);
}

static void print_label(const struct table *table, const char *name, const char *detail)
{
    size_t used = wisp_print_name(table->page, name, table->name_width);
    if (*detail) {
        fprintf(table->page->out, "%*s", (int)(WISP_MAX(table->name_width, used) - used + GAP), "");
        wisp_print_name(table->page, detail, table->detail_width);
    }
    fputc('\n', table->page->out);
}

static void print_headline(const struct table *table, const struct wisp_row *hottest)
{
    struct label label;
    make_label(table->selection->profile, table->grouping, hottest->item, &label);
    int used = fprintf(table->page->out, "Hottest %s, at %.1f%%: ", wisp_grouping_names[table->grouping],
                       wisp_percent(hottest->self.weight, table->selection->total.weight));
    if (table->grouping == WISP_BY_LINE && !table->selection->profile->lines.items[hottest->item].file) {
        used += fprintf(table->page->out, "an unknown one in ");
        label.name = label.detail;
    }
    wisp_print_name(table->page, label.name, table->page->width - (size_t)WISP_MAX(used, 0));
    fputc('\n', table->page->out);
}

static void print_row(const struct table *table, const struct wisp_row *row)
{
    FILE *out = table->page->out;
    uint64_t all = table->selection->total.weight;
    struct label label;
    make_label(table->selection->profile, table->grouping, row->item, &label);
    fprintf(out, "%5.1f%%", wisp_percent(row->self.weight, all));
    if (table->has_totals)
        fprintf(out, " %6.1f%%", wisp_percent(row->total.weight, all));
    fprintf(out, " %9s  ", wisp_format_count(row->self.samples).text);
    print_label(table, label.name, label.detail);
}

void wisp_print_rows(const struct wisp_page *page, const struct wisp_selection *selection, enum wisp_grouping grouping,
                     const struct wisp_rows *rows, size_t limit)
{
    static const char *const detail_titles[WISP_GROUPING_COUNT] = {"image", "", "function", "tid", "pid", "", ""};
    struct table table = {
        .page = page, .selection = selection, .grouping = grouping, .has_totals = grouping <= WISP_BY_LINE};
    size_t shown = WISP_MIN(rows->count, limit);
    measure_columns(&table, rows, shown);

    if (rows->count > 0)
        print_headline(&table, &rows->items[0]);
    wisp_print_description(page, selection);
    fprintf(page->out, "\n%s   samples  ", table.has_totals ? "  self   total" : " share");
    print_label(&table, wisp_grouping_names[grouping], detail_titles[grouping]);
    uint64_t weight_left = selection->total.weight;
    for (size_t i = 0; i < shown; i++) {
        print_row(&table, &rows->items[i]);
        weight_left -= rows->items[i].self.weight;
    }
    if (shown < rows->count)
        fprintf(page->out, "%5.1f%% in %s more; --all lists them\n", wisp_percent(weight_left, selection->total.weight),
                wisp_format_count(rows->count - shown).text);
}
