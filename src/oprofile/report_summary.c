/* The report with no --symbols: each application, and under it the images that it ran. It opens no binary. */
#include <inttypes.h>

#include "oprofile/report_text.h"

enum {
    TITLE_WIDTH = 17
};

struct entry {
    const char *application, *image; /* an application's own entry has no image */
    uint64_t *counts;
    uint64_t weight; /* what it is sorted by, rising */
    struct {
        struct entry *items;
        size_t count;
    } images;
};

typedef WISP_VECTOR(struct entry) entries;

/* Within an application its own image comes first, which settles ties later. */
static int compare_names(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    int order = strcmp(a->application, b->application);
    if (order || a->image == b->image)
        return order;
    order = WISP_COMPARE(a->image != a->application, b->image != b->application);
    return order ? order : strcmp(a->image, b->image);
}

static int compare_weights(const void *left, const void *right)
{
    int order = WISP_COMPARE(((const struct entry *)left)->weight, ((const struct entry *)right)->weight);
    return order ? order : compare_names(left, right);
}

static int compare_sheets(const void *left, const void *right)
{
    const struct wisp_op_sheet *a = *(const struct wisp_op_sheet *const *)left;
    const struct wisp_op_sheet *b = *(const struct wisp_op_sheet *const *)right;
    return compare_names(&(struct entry){.application = a->application, .image = a->image->name},
                         &(struct entry){.application = b->application, .image = b->image->name});
}

/* Adds to the last entry, or to a new one if that is for something else. */
static void add(struct wisp_op_data *data, entries *list, const struct wisp_op_sheet *sheet, const char *image,
                bool is_reversed)
{
    const struct entry *last = list->count ? &list->items[list->count - 1] : NULL;
    if (!last || last->application != sheet->application || last->image != image) {
        uint64_t *counts = wisp_op_allocate(data->query, data->classes.count, sizeof(*counts));
        wisp_op_check(
            WISP_PUSH(list, (struct entry){.application = sheet->application, .image = image, .counts = counts}));
    }
    struct entry *entry = &list->items[list->count - 1];
    entry->counts[sheet->class] += sheet->total;
    entry->weight = is_reversed ? entry->counts[0] : UINT64_MAX - entry->counts[0];
}

static void gather(struct wisp_op_data *data, entries *applications, entries *images, bool is_reversed)
{
    WISP_VECTOR(const struct wisp_op_sheet *) sheets = {0};
    WISP_FOR_EACH (sheet, &data->sheets)
        if (!sheet->callee && sheet->total > 0)
            wisp_op_check(WISP_PUSH(&sheets, sheet));
    WISP_SORT(&sheets, compare_sheets);
    WISP_FOR_EACH (sheet, &sheets) {
        add(data, applications, *sheet, NULL, is_reversed);
        add(data, images, *sheet, (*sheet)->image->name, is_reversed);
    }
    WISP_FREE_VECTOR(&sheets);

    struct entry *image = images->items;
    WISP_FOR_EACH (application, applications) {
        application->images.items = image;
        for (; image < images->items + images->count && image->application == application->application; image++)
            application->images.count++;
        WISP_SORT(&application->images, compare_weights);
    }
    WISP_SORT(applications, compare_weights);
}

static void print_titles(struct wisp_op_data *data, FILE *out, const char *indent)
{
    bool is_event = data->axis == WISP_OP_AXIS_EVENT;
    enum wisp_stored_field field = is_event ? WISP_STORED_COUNT : wisp_op_axis_field(data->axis);
    fputs(indent, out);
    WISP_FOR_EACH (class, &data->classes) {
        const char *title = wisp_op_format(data->query, "%s:%s", is_event ? class->leaf.event : wisp_op_tag_name(field),
                                           wisp_op_field_text(&class->leaf, field).text);
        size_t width = wisp_text_width(title);
        fprintf(out, "%*s", width < TITLE_WIDTH ? (int)(TITLE_WIDTH - width) : 0, "");
        wisp_text_print_clipped(out, title, TITLE_WIDTH);
        fputc('|', out);
    }
    static const char *const lines[] = {"  samples|      %|", "------------------"};
    for (size_t line = 0; line < WISP_COUNT_OF(lines); line++) {
        fprintf(out, "\n%s", indent);
        for (size_t class = 0; class < data->classes.count; class ++)
            fputs(lines[line], out);
    }
    fputc('\n', out);
}

static void print_entry(const struct wisp_op_data *data, FILE *out, const struct entry *entry, const uint64_t *totals)
{
    fputs(entry->image ? "\t" : "", out);
    for (size_t class = 0; class < data->classes.count; class ++)
        fprintf(out, "%9" PRIu64 " %s ", entry->counts[class],
                wisp_op_format_percent(wisp_percent(entry->counts[class], totals[class]), false).text);
    wisp_text_print(out, wisp_op_shown_path(data->query, entry->image ? entry->image : entry->application));
    fputc('\n', out);
}

void wisp_op_print_summary(struct wisp_op_data *data, const struct wisp_op_layout *layout)
{
    entries applications = {0};
    entries images = {0};
    gather(data, &applications, &images, layout->is_reversed);
    uint64_t *totals = wisp_op_allocate(data->query, data->classes.count, sizeof(*totals));
    for (size_t class = 0; class < data->classes.count; class ++)
        totals[class] = data->classes.items[class].total;

    if (!layout->hides_header)
        print_titles(data, layout->out, "");
    WISP_FOR_EACH (application, &applications) {
        if (wisp_percent(application->counts[0], totals[0]) < data->query->threshold)
            continue;
        print_entry(data, layout->out, application, totals);
        if (application->images.count == 1 && application->images.items[0].image == application->application)
            continue;
        if (!layout->hides_header)
            print_titles(data, layout->out, "\t");
        WISP_FOR_EACH (image, &application->images)
            print_entry(data, layout->out, image, layout->is_global ? totals : application->counts);
    }
    WISP_FREE_VECTOR(&applications);
    WISP_FREE_VECTOR(&images);
}
