/* The lines above a report, which say what was really measured. */
#include <inttypes.h>
#include <math.h>

#include "oprofile/events.h"
#include "oprofile/report_text.h"
#include "pmu/generic.h"

#define SMALLEST_FIXED_PERCENT 0.001

struct wisp_short_text wisp_op_format_percent(double percent, bool is_change)
{
    struct wisp_short_text result = {"      0"};
    double size = fabs(percent);
    if (size > SMALLEST_FIXED_PERCENT)
        snprintf(result.text, sizeof(result.text), is_change ? "%+7.4f" : "%7.4f", percent);
    else if (size > 0)
        snprintf(result.text, sizeof(result.text), is_change ? "%+7.1e" : "%7.1e", percent);
    if (wisp_starts_with(result.text, "100."))
        result.text[strlen(result.text) - 1] = '\0';
    return result;
}

static bool find_model(const struct wisp_op_sheet *sheet, struct wisp_core_model *model)
{
    const char *type = wisp_stored_cpu_type(&sheet->header);
    if (type)
        return wisp_model_by_cpu_type(type, model);
    /* A recording has the name that is shown, which is OProfile's where it had one. */
    for (*model = (struct wisp_core_model){0}; sheet->cpu_name && wisp_model_next(model);) {
        struct wisp_op_cpu cpu;
        if (strcmp(wisp_op_cpu_of_type(model->cpu_type, &cpu) ? cpu.name : model->name, sheet->cpu_name) == 0)
            return true;
    }
    return false;
}

const char *wisp_op_cpu_type(const struct wisp_op_data *data)
{
    const struct wisp_op_sheet *sheet = data->classes.items[0].first;
    struct wisp_core_model model = {0};
    const char *type = wisp_stored_cpu_type(&sheet->header);
    if (type)
        return type;
    return find_model(sheet, &model) ? model.cpu_type : "";
}

static const char *cpu_name(struct wisp_op_data *data, const struct wisp_op_sheet *sheet)
{
    struct wisp_op_cpu cpu;
    const char *type = wisp_stored_cpu_type(&sheet->header);
    if (sheet->cpu_name)
        return *sheet->cpu_name ? sheet->cpu_name : "unknown";
    if (type && wisp_op_cpu_of_type(type, &cpu))
        return cpu.name;
    return wisp_op_format(data->query, "OProfile's type %" PRIu32, sheet->header.cpu_type);
}

static const char *describe_event(struct wisp_op_query *query, const struct wisp_op_class *class)
{
    if (class->measured)
        return wisp_op_format(query, "%s %s", class->is_partly_measured ? "in part really" : "really", class->measured);
    struct wisp_core_model model = {0};
    struct wisp_table_event own;
    if (find_model(class->first, &model) && wisp_model_find_event(&model, class->leaf.event, &own))
        return own.description;
    const struct wisp_op_x86_event *of_x86 = wisp_op_x86_event_named(class->leaf.event);
    const struct wisp_generic_event *generic = wisp_generic_event_named(of_x86 ? of_x86->generic : class->leaf.event);
    if (generic)
        return generic->description;
    return class->first->path ? wisp_op_format(query, "event 0x%02" PRIx32, class->first->header.event_code)
                              : "as the core counts them";
}

static const char *event_line(struct wisp_op_query *query, const struct wisp_op_class *class)
{
    const struct wisp_stored_leaf *leaf = &class->first->leaf;
    if (strcmp(leaf->event, WISP_OP_TIMER) == 0)
        return "Profiling through timer interrupt";
    int64_t mask = leaf->fields[WISP_STORED_MASK];
    return wisp_op_format(query, "Counted %s events (%s) with a unit mask of 0x%02" PRIx64 " (%s) count %" PRId64,
                          leaf->event, describe_event(query, class), (uint64_t)mask, mask ? "as given" : "No unit mask",
                          leaf->fields[WISP_STORED_COUNT]);
}

static void print_line(FILE *out, const char *prefix, const char *text)
{
    fputs(prefix, out);
    wisp_text_print(out, text);
    fputc('\n', out);
}

/* One line speaks for all classes, so it must tell of a stand-in that any of them had. */
static struct wisp_op_class all_classes(const struct wisp_op_data *data)
{
    struct wisp_op_class all = data->classes.items[0];
    WISP_FOR_EACH (class, &data->classes) {
        all.is_partly_measured = all.is_partly_measured || class->is_partly_measured || class->measured != all.measured;
        if (class->measured)
            all.measured = class->measured;
    }
    return all;
}

void wisp_op_print_header(FILE *out, const char *prefix, struct wisp_op_data *data)
{
    static const char *const titles[WISP_OP_AXIS_COUNT] = {NULL, "Processes with a thread group ID of",
                                                           "Processes with a thread ID of", "Samples on CPU"};
    struct wisp_op_query *query = data->query;
    struct wisp_op_class all = all_classes(data);
    const char *cpu = wisp_op_format(query, "CPU: %s", cpu_name(data, all.first));
    if (all.first->header.megahertz > 0 || wisp_op_data_is_legacy(data))
        cpu = wisp_op_format(query, "%s, speed %g MHz (estimated)", cpu, all.first->header.megahertz);
    print_line(out, prefix, cpu);
    if (data->axis != WISP_OP_AXIS_EVENT)
        print_line(out, prefix, event_line(query, &all));
    WISP_FOR_EACH (class, &data->classes) {
        if (data->axis == WISP_OP_AXIS_EVENT)
            print_line(out, prefix, event_line(query, class));
        else
            fprintf(out, "%s%s %s\n", prefix, titles[data->axis],
                    wisp_op_field_text(&class->leaf, wisp_op_axis_field(data->axis)).text);
    }
}
