#include "view/json_report.h"

#include "view/files.h"

static void write_image(struct wisp_json *json, const struct wisp_profile *profile, uint32_t image)
{
    wisp_json_string(json, "image", image == WISP_NONE ? "" : profile->images.items[image].name);
    wisp_json_string(json, "path", image == WISP_NONE ? "" : profile->images.items[image].entry.path);
}

static void write_function(struct wisp_json *json, const struct wisp_profile *profile, uint32_t function)
{
    wisp_json_string(json, "function", profile->functions.items[function].name);
    write_image(json, profile, profile->functions.items[function].image);
}

static void write_line(struct wisp_json *json, const struct wisp_profile *profile, const struct wisp_profile_line *line)
{
    write_function(json, profile, line->function);
    wisp_json_string(json, "file", line->file ? line->file : "");
    wisp_json_number(json, "line", line->number);
}

static void write_item(struct wisp_json *json, const struct wisp_profile *profile, enum wisp_grouping grouping,
                       uint32_t item)
{
    if (grouping == WISP_BY_FUNCTION) {
        write_function(json, profile, item);
    } else if (grouping == WISP_BY_LINE) {
        write_line(json, profile, &profile->lines.items[item]);
    } else if (grouping == WISP_BY_IMAGE) {
        write_image(json, profile, item);
        if (wisp_lines_are_supported() && !profile->has_united_builds)
            wisp_write_json_files(json, &profile->images.items[item].files);
    } else if (grouping == WISP_BY_CPU && item == WISP_UNKNOWN_CPU_NUMBER) {
        wisp_json_string(json, "cpu", NULL);
    } else if (grouping == WISP_BY_CPU) {
        wisp_json_number(json, "cpu", item);
    } else if (grouping == WISP_BY_DEVICE) {
        wisp_json_string(json, "device", wisp_thread_device(profile, &profile->threads.items[item]));
    } else {
        const struct wisp_profile_thread *thread = &profile->threads.items[item];
        if (thread->device)
            wisp_json_string(json, "device", thread->device);
        wisp_json_number(json, "pid", thread->pid);
        wisp_json_string(json, "process", thread->process_name);
        if (grouping == WISP_BY_THREAD) {
            wisp_json_number(json, "tid", thread->tid);
            wisp_json_string(json, "thread", thread->name);
        }
    }
}

static void write_amounts(struct wisp_json *json, struct wisp_amount self, struct wisp_amount total)
{
    wisp_json_number(json, "self", self.samples);
    wisp_json_number(json, "total", total.samples);
    wisp_json_number(json, "self_weight", self.weight);
    wisp_json_number(json, "total_weight", total.weight);
}

static void write_totals(struct wisp_json *json, const struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    const struct wisp_profile_event *event =
        selection->event == WISP_NONE ? NULL : &profile->events.items[selection->event];
    wisp_json_number(json, "samples", selection->total.samples);
    wisp_json_number(json, "weight", selection->total.weight);
    wisp_json_number(json, "lost", profile->lost);
    wisp_json_number(json, "throttled", profile->throttled);
    wisp_json_number(json, "whole_stacks", selection->reached[WISP_REACH_WHOLE]);
    wisp_json_number(json, "joined_stacks", selection->reached[WISP_REACH_JOINED]);
    wisp_json_begin_object(json, "states");
    for (unsigned state = 0; state < WISP_STATE_COUNT; state++)
        wisp_json_number(json, wisp_state_names[state], selection->weight_in[state]);
    wisp_json_end_object(json);
    wisp_json_number(json, "duration", profile->duration);
    wisp_json_string(json, "event", event ? event->name : NULL);
    wisp_json_string(json, "unit", event && event->unit == WISP_UNIT_NANOSECONDS ? "nanoseconds" : "events");
    wisp_json_string(json, "source",
                     selection->source == WISP_NONE ? NULL : profile->sources.items[selection->source].name);
}

static void write_run(struct wisp_json *json, const struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    wisp_json_begin_array(json, "events");
    for (size_t i = 0; i < profile->events.count; i++) {
        wisp_json_begin_object(json, NULL);
        wisp_json_string(json, "event", profile->events.items[i].name);
        wisp_json_number(json, "samples", selection->samples_of_event.items[i]);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);

    wisp_json_begin_array(json, "sources");
    WISP_FOR_EACH (source, &profile->sources) {
        wisp_json_begin_object(json, NULL);
        wisp_json_string(json, "source", source->name);
        wisp_json_string(json, "event", source->measured);
        wisp_json_number(json, "from", source->from);
        wisp_json_number(json, "to", source->to);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);

    wisp_json_begin_object(json, "properties");
    WISP_FOR_EACH (property, &profile->overview.properties)
        wisp_json_string(json, property->key, property->value);
    wisp_json_end_object(json);
}

/* A list with depths, since many JSON readers cannot nest as deep as a stack. */
static void write_tree(struct wisp_json *json, const struct wisp_profile *profile, const char *key,
                       const struct wisp_tree *tree)
{
    size_t depth = 0;
    wisp_json_begin_array(json, key);
    for (uint32_t node = wisp_tree_next(tree, 0, &depth); node; node = wisp_tree_next(tree, node, &depth)) {
        wisp_json_begin_object(json, NULL);
        wisp_json_number(json, "depth", depth - 1);
        write_item(json, profile, WISP_BY_FUNCTION, tree->items[node].function);
        write_amounts(json, tree->items[node].self, tree->items[node].total);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);
}

/* Names, root first. */
static bool write_stack(struct wisp_json *json, const struct wisp_profile *profile, const char *key, uint32_t stack)
{
    WISP_VECTOR(uint32_t) path = {0};
    for (; stack != WISP_NONE && WISP_PUSH(&path, stack);)
        stack = profile->stacks.items[stack].parent;
    wisp_json_begin_array(json, key);
    for (size_t i = path.count; i-- > 0;)
        wisp_json_string(json, NULL, profile->functions.items[wisp_stack_function(profile, path.items[i])].name);
    wisp_json_end_array(json);
    WISP_FREE_VECTOR(&path);
    return stack == WISP_NONE;
}

static bool write_wait(struct wisp_json *json, const struct wisp_profile *profile, const struct wisp_wait *wait)
{
    const struct wisp_profile_thread *waker = wait->waker == WISP_NONE ? NULL : &profile->threads.items[wait->waker];
    wisp_json_begin_object(json, NULL);
    write_item(json, profile, WISP_BY_THREAD, wait->thread);
    wisp_json_string(json, "state", wisp_state_names[wait->state]);
    wisp_json_number(json, "from", wisp_wait_start(wait));
    wisp_json_number(json, "to", wait->to);
    wisp_json_number(json, "length", wait->length);
    wisp_json_bool(json, "ended", !wait->goes_on);
    bool had_memory = write_stack(json, profile, "stack", wisp_cell_site(profile, &profile->cells.items[wait->cell]));
    wisp_json_string(json, "woken_by", waker && wait->state == WISP_STATE_BLOCKED ? waker->name : NULL);
    wisp_json_string(json, "held_by", waker && wait->state == WISP_STATE_RUNNABLE ? waker->name : NULL);
    if (waker) {
        wisp_json_number(json, "by_tid", waker->tid);
        had_memory = had_memory && write_stack(json, profile, "by_stack", wait->waker_stack);
    }
    wisp_json_end_object(json);
    return had_memory;
}

static void write_markers(struct wisp_json *json, const struct wisp_profile *profile)
{
    wisp_json_begin_array(json, "markers");
    WISP_FOR_EACH (marker, &profile->markers) {
        wisp_json_begin_object(json, NULL);
        wisp_json_number(json, "time", marker->time);
        wisp_json_string(json, "text", marker->text);
        wisp_json_end_object(json);
    }
    wisp_json_end_array(json);
}

bool wisp_write_json_report(FILE *out, const struct wisp_selection *selection, const struct wisp_json_parts *parts,
                            const struct wisp_error *error)
{
    struct wisp_json json = {.out = out};
    bool had_memory = true;
    wisp_json_begin_object(&json, NULL);
    if (error)
        wisp_json_string(&json, "error", error->finding.message);
    write_totals(&json, selection);
    write_run(&json, selection);
    write_markers(&json, selection->profile);
    wisp_findings_write_json(&json, &selection->findings);

    wisp_json_begin_array(&json, "rows");
    WISP_FOR_EACH (row, parts->rows) {
        wisp_json_begin_object(&json, NULL);
        write_item(&json, selection->profile, parts->grouping, row->item);
        write_amounts(&json, row->self, row->total);
        wisp_json_end_object(&json);
    }
    wisp_json_end_array(&json);
    if (parts->tree)
        write_tree(&json, selection->profile, parts->tree_key, parts->tree);
    if (parts->waits) {
        wisp_json_begin_array(&json, "waits");
        WISP_FOR_EACH (wait, parts->waits)
            had_memory = had_memory && write_wait(&json, selection->profile, wait);
        wisp_json_end_array(&json);
    }
    wisp_json_end_object(&json);
    return had_memory;
}
