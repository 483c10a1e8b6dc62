#include <inttypes.h>
#include <limits.h>
#include <math.h>

#include "base/text.h"
#include "view/diff.h"

enum {
    NUMBERS_WIDTH = 51,
    GAP = 2,
    WIDEST_DETAIL = 16,
    LARGEST_PERCENT = 1000 /* from here on, a growth is given as a factor */
};

static struct wisp_short_text format_weight(const struct wisp_comparison *comparison, double weight)
{
    static const char prefixes[] = "kMGTPE";
    struct wisp_short_text text = {"0"};
    if (weight > 0 && comparison->event->unit == WISP_UNIT_NANOSECONDS)
        return wisp_format_duration((uint64_t)fmin(weight, (double)INT64_MAX));
    size_t steps = 0;
    for (; weight >= 1000 && prefixes[steps]; steps++)
        weight /= 1000;
    if (steps)
        snprintf(text.text, sizeof(text.text), "%.*f %c", weight < 10 ? 2 : 1, weight, prefixes[steps - 1]);
    else
        snprintf(text.text, sizeof(text.text), "%.0f", weight);
    return text;
}

static struct wisp_short_text format_growth(const struct wisp_change *change)
{
    struct wisp_short_text text = {"gone"};
    double before = change->value[WISP_OLD];
    if (before <= 0)
        return (struct wisp_short_text){"new"};
    double percent = 100 * wisp_growth(change) / before;
    if (percent >= LARGEST_PERCENT)
        snprintf(text.text, sizeof(text.text), "x%.0f", change->value[WISP_NEW] / before);
    else if (change->value[WISP_NEW] > 0)
        snprintf(text.text, sizeof(text.text), "%+.0f%%", percent);
    return text;
}

/* What a row shows besides its numbers. */
struct label {
    const char *name, *detail;
    char place[NAME_MAX + sizeof(":4294967295 (was 4294967295)")];
};

static void make_label(const struct wisp_compare_key *key, struct label *label)
{
    label->name = key->function ? key->function : key->image;
    label->detail = key->function ? key->image : "";
    if (!key->file)
        return;
    uint32_t was = key->line[WISP_OLD];
    snprintf(label->place, sizeof(label->place), "%.255s:%" PRIu32, key->file, wisp_latest_line(key));
    size_t used = strlen(label->place);
    if (!key->line[WISP_NEW])
        snprintf(label->place + used, sizeof(label->place) - used, " (old)");
    else if (was && was != key->line[WISP_NEW])
        snprintf(label->place + used, sizeof(label->place) - used, " (was %" PRIu32 ")", was);
    label->detail = label->name;
    label->name = label->place;
}

void wisp_print_compared_name(FILE *out, const struct wisp_compare_key *key)
{
    struct label label;
    make_label(key, &label);
    wisp_text_print(out, label.name);
}

static void print_verdict(FILE *out, const struct wisp_comparison *comparison)
{
    const char *noun = wisp_compared_by_names[comparison->by];
    if (comparison->marked_count)
        fprintf(out, "%s of %s %s%s changed beyond noise (marked *)\n",
                wisp_format_count(comparison->marked_count).text, wisp_format_count(comparison->rows.count).text, noun,
                comparison->rows.count == 1 ? "" : "s");
    else
        fprintf(out, "No %s changed beyond noise\n", noun);

    const struct wisp_change *whole = &comparison->whole;
    wisp_text_print(out, wisp_event_measure(comparison->event));
    fprintf(out, ": %s -> %s", format_weight(comparison, whole->value[WISP_OLD]).text,
            format_weight(comparison, whole->value[WISP_NEW]).text);
    if (comparison->basis == WISP_BASIS_TIME)
        fprintf(out, ", %+.1f%%, %s the noise of %.1f%%\n", 100 * wisp_growth(whole) / whole->value[WISP_OLD],
                whole->is_significant ? "beyond" : "within", 100 * whole->noise / whole->value[WISP_OLD]);
    else if (comparison->why_not_time)
        fprintf(out, "; not judged, since %s\n", comparison->why_not_time);
    else
        fputs("; not judged\n", out);
    if (wisp_event_is_wall(comparison->event) && !comparison->is_inclusive && comparison->by == WISP_COMPARE_FUNCTIONS)
        fputs("All waiting is in the rows [blocked] and [runnable]; --total shows under which functions\n", out);
}

static void print_side(const struct wisp_page *page, const struct wisp_comparison *comparison, unsigned side)
{
    const struct wisp_runs *runs = &comparison->sides[side];
    const char *target = wisp_overview_property(&runs->items[0].selection->profile->overview, WISP_PROPERTY_TARGET);
    int used = fprintf(page->out, side == WISP_OLD ? "Old: " : "New: ");
    wisp_text_print(page->out, runs->path);
    used += fprintf(page->out, ", %s samples", wisp_format_count(comparison->samples[side]).text);
    if (runs->count > 1)
        used += fprintf(page->out, " in %zu runs", runs->count);
    if (*target) {
        used += fprintf(page->out, " of ");
        wisp_print_name(page, target, page->width - WISP_MIN((size_t)used + wisp_text_width(runs->path), page->width));
    }
    fputc('\n', page->out);
}

static const char *detail_title(const struct wisp_comparison *comparison)
{
    static const char *const titles[WISP_COMPARED_BY_COUNT] = {
        [WISP_COMPARE_FUNCTIONS] = "image", [WISP_COMPARE_LINES] = "function", [WISP_COMPARE_IMAGES] = ""};
    return titles[comparison->by];
}

struct columns {
    size_t name, detail; /* there is no room for the detail if that is 0 */
};

static struct columns measure_columns(const struct wisp_page *page, const struct wisp_comparison *comparison,
                                      size_t shown)
{
    struct columns columns = {strlen(wisp_compared_by_names[comparison->by]), strlen(detail_title(comparison))};
    for (size_t i = 0; i < shown; i++) {
        struct label label;
        make_label(&comparison->rows.items[i].key, &label);
        columns.name = WISP_MAX(columns.name, wisp_text_width(label.name));
        columns.detail = WISP_MAX(columns.detail, wisp_text_width(label.detail));
    }
    size_t room = page->width - NUMBERS_WIDTH;
    columns.name = WISP_MIN(columns.name, room);
    if (page->clips_names && columns.name + GAP + WISP_MIN(columns.detail, WIDEST_DETAIL) > room)
        columns.detail = 0;
    else if (page->clips_names)
        columns.detail = WISP_MIN(columns.detail, room - columns.name - GAP);
    return columns;
}

static void print_label(const struct wisp_page *page, struct columns columns, const char *name, const char *detail)
{
    size_t used = wisp_print_name(page, name, columns.name);
    if (columns.detail && *detail) {
        fprintf(page->out, "%*s", (int)(WISP_MAX(columns.name, used) - used + GAP), "");
        wisp_text_print_clipped(page->out, detail, columns.detail);
    }
    fputc('\n', page->out);
}

static char mark(const struct wisp_change *change)
{
    return change->is_significant ? '*' : ' ';
}

static void print_row(const struct wisp_page *page, const struct wisp_comparison *comparison, struct columns columns,
                      const struct wisp_compared_row *row)
{
    fprintf(page->out, "%5.1f%% %5.1f%% %+6.1f%c %9s %9s %6s%c  ", 100 * row->share.value[WISP_OLD],
            100 * row->share.value[WISP_NEW], 100 * wisp_growth(&row->share), mark(&row->share),
            format_weight(comparison, row->weight.value[WISP_OLD]).text,
            format_weight(comparison, row->weight.value[WISP_NEW]).text, format_growth(&row->weight).text,
            mark(&row->weight));
    struct label label;
    make_label(&row->key, &label);
    print_label(page, columns, label.name, label.detail);
}

void wisp_print_comparison(const struct wisp_page *page, const struct wisp_comparison *comparison, size_t limit)
{
    size_t shown = WISP_MIN(comparison->rows.count, limit);
    struct columns columns = measure_columns(page, comparison, shown);
    print_verdict(page->out, comparison);
    print_side(page, comparison, WISP_OLD);
    print_side(page, comparison, WISP_NEW);

    const char *scope = comparison->is_inclusive ? "total" : "self";
    fprintf(page->out, "\n%8s share%20s %s\n", scope, scope,
            comparison->event->unit == WISP_UNIT_NANOSECONDS ? "time" : "events");
    fputs("   old    new change        old       new change   ", page->out);
    print_label(page, columns, wisp_compared_by_names[comparison->by], detail_title(comparison));
    for (size_t i = 0; i < shown; i++)
        print_row(page, comparison, columns, &comparison->rows.items[i]);
    if (shown < comparison->rows.count)
        fprintf(page->out, "%s more; --all lists them\n", wisp_format_count(comparison->rows.count - shown).text);
    if (!wisp_spread_is_known(comparison->sides[WISP_OLD].count + comparison->sides[WISP_NEW].count))
        fprintf(page->out, "\n%s\nFor smaller changes, compare folders of 5 runs each.\n",
                comparison->is_one_program
                    ? "The builds and the arguments are the same, so only about a doubling is marked."
                    : "So few runs cannot show how much runs vary, so only large changes are marked.");
}
