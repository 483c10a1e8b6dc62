/* Groups sheets into classes, which are the reports' groups of columns. */
#include <inttypes.h>

#include "base/text.h"
#include "oprofile/report_data.h"

#define COMPARE_FIELD(a, b, field) WISP_COMPARE((a)->fields[field], (b)->fields[field])

struct wisp_short_text wisp_op_field_text(const struct wisp_stored_leaf *leaf, enum wisp_stored_field field)
{
    struct wisp_short_text result = {"all"};
    if (leaf->fields[field] >= 0)
        snprintf(result.text, sizeof(result.text), "%" PRId64, leaf->fields[field]);
    return result;
}

/* The CPU comes last here, as in XML. Counts are compared as text, as OProfile does. */
static int compare_by_thread(const void *left, const void *right)
{
    const struct wisp_stored_leaf *a = left;
    const struct wisp_stored_leaf *b = right;
    int order = COMPARE_FIELD(a, b, WISP_STORED_TGID);
    order = order ? order : COMPARE_FIELD(a, b, WISP_STORED_TID);
    order = order ? order : COMPARE_FIELD(a, b, WISP_STORED_MASK);
    order = order ? order : strcmp(a->event, b->event);
    order = order
                ? order
                : strcmp(wisp_op_field_text(a, WISP_STORED_COUNT).text, wisp_op_field_text(b, WISP_STORED_COUNT).text);
    return order ? order : COMPARE_FIELD(a, b, WISP_STORED_CPU);
}

static int compare_by_cpu(const void *left, const void *right)
{
    int order =
        COMPARE_FIELD((const struct wisp_stored_leaf *)left, (const struct wisp_stored_leaf *)right, WISP_STORED_CPU);
    return order ? order : compare_by_thread(left, right);
}

static struct wisp_stored_leaf merged_leaf(struct wisp_stored_leaf leaf, unsigned merge)
{
    static const unsigned merges[WISP_STORED_FIELD_COUNT] = {0, WISP_OP_MERGE_MASK, WISP_OP_MERGE_TGID,
                                                             WISP_OP_MERGE_TID, WISP_OP_MERGE_CPU};
    for (size_t field = 0; field < WISP_STORED_FIELD_COUNT; field++)
        if (merge & merges[field])
            leaf.fields[field] = WISP_OP_MERGED;
    return leaf;
}

static const char *axis_value(struct wisp_op_query *query, const struct wisp_stored_leaf *leaf, unsigned axis)
{
    if (axis == WISP_OP_AXIS_EVENT)
        return wisp_op_format(query, "event:%s,count:%s,unit-mask:%s", leaf->event,
                              wisp_op_field_text(leaf, WISP_STORED_COUNT).text,
                              wisp_op_field_text(leaf, WISP_STORED_MASK).text);
    unsigned field = wisp_op_axis_field(axis);
    return wisp_op_format(query, "%s:%s", wisp_op_tag_name(field), wisp_op_field_text(leaf, field).text);
}

static bool differ_along(struct wisp_op_data *data, unsigned axis)
{
    const char *first = axis_value(data->query, &data->classes.items[0].leaf, axis);
    WISP_FOR_EACH (class, &data->classes)
        if (axis_value(data->query, &class->leaf, axis) != first)
            return true;
    return false;
}

static bool threads_are_processes(const struct wisp_op_data *data)
{
    WISP_FOR_EACH (class, &data->classes)
        if (class->leaf.fields[WISP_STORED_TGID] != class->leaf.fields[WISP_STORED_TID])
            return false;
    return true;
}

static bool refuse_axis(struct wisp_op_data *data, unsigned second)
{
    static const char *const names[WISP_OP_AXIS_COUNT] = {"event", "tgid", "tid", "cpu"};
    const char *name = names[data->axis];
    wisp_op_say("%s error: Already displaying results for parameter %s with values:", data->query->tool, name);
    wisp_op_words shown = {0};
    WISP_FOR_EACH (class, &data->classes) {
        const char *value = axis_value(data->query, &class->leaf, data->axis);
        if (wisp_op_words_have(&shown, value))
            continue;
        wisp_op_check(WISP_PUSH(&shown, value));
        wisp_text_print(stderr, value);
        fputc(',', stderr);
    }
    WISP_FREE_VECTOR(&shown);
    fprintf(stderr, "\nwhich conflicts with parameter %s.\n", names[second]);
    if (data->axis == WISP_OP_AXIS_EVENT)
        return wisp_op_say("Suggestion: specify event:, count: or unit-mask:, or --merge %s", names[second]);
    return wisp_op_say("Suggestion: specify %s: or --merge %s", name, name);
}

static bool choose_axis(struct wisp_op_data *data)
{
    bool has_one = false;
    for (unsigned axis = 0; axis < WISP_OP_AXIS_COUNT; axis++) {
        if (!differ_along(data, axis))
            continue;
        if (has_one && !(data->axis == WISP_OP_AXIS_TGID && axis == WISP_OP_AXIS_TID && threads_are_processes(data)))
            return refuse_axis(data, axis);
        data->axis = axis;
        has_one = true;
    }
    return true;
}

static void join_class(struct wisp_op_data *data, struct wisp_op_class *class, const struct wisp_op_sheet *sheet)
{
    if (sheet->callee)
        return;
    if (!class->first)
        class->first = sheet;
    data->has_several_applications = data->has_several_applications || sheet->application != class->first->application;
    class->is_partly_measured = class->is_partly_measured || sheet->measured != class->first->measured;
    if (sheet->measured)
        class->measured = sheet->measured;
    class->total += sheet->total;
}

bool wisp_op_data_classify(struct wisp_op_data *data, bool for_xml)
{
    int (*compare)(const void *, const void *) = for_xml ? compare_by_thread : compare_by_cpu;
    unsigned merge = data->query->merge;
    WISP_FOR_EACH (sheet, &data->sheets)
        if (!sheet->callee)
            wisp_op_check(WISP_PUSH(&data->classes, (struct wisp_op_class){.leaf = merged_leaf(sheet->leaf, merge)}));
    WISP_SORT(&data->classes, compare);
    size_t kept = 0;
    WISP_FOR_EACH (class, &data->classes)
        if (kept == 0 || compare(&data->classes.items[kept - 1], class) != 0)
            data->classes.items[kept++] = *class;
    data->classes.count = kept;

    WISP_FOR_EACH (sheet, &data->sheets) {
        if (merge & WISP_OP_MERGE_LIB)
            sheet->application = sheet->image->name;
        struct wisp_stored_leaf leaf = merged_leaf(sheet->leaf, merge);
        struct wisp_op_class *class = bsearch(&leaf, data->classes.items, kept, sizeof(*class), compare);
        if (!class) {
            sheet->counts.count = 0; /* arcs, of a class that has no samples */
            continue;
        }
        sheet->class = (size_t)(class - data->classes.items);
        join_class(data, class, sheet);
    }
    return for_xml || choose_axis(data);
}
