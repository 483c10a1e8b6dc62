/* The part of html_data.h for waits, markers and clocks. */
#include "profile/clocks.h"
#include "profile/waits.h"
#include "view/html_data.h"

enum {
    MOST_WAITS = 20000,
    MOST_MARKERS = 20000
};

/* Many waits share a stack, so each is written once. */
struct stacks {
    WISP_VECTOR(uint32_t) used;
    struct wisp_map numbers; /* to a place in `used`, plus one */
};

static void write_stack_number(struct wisp_html_data *data, const char *key, struct stacks *stacks, uint32_t stack)
{
    if (!wisp_map_get(&stacks->numbers, stack, 0))
        data->shown.failed |=
            !WISP_PUSH(&stacks->used, stack) || !wisp_map_put(&stacks->numbers, stack, 0, (uint32_t)stacks->used.count);
    wisp_json_number(&data->json, key, wisp_map_get(&stacks->numbers, stack, 0) - 1);
}

static void write_wait(struct wisp_html_data *data, const struct wisp_html_model *model,
                       const struct wisp_profile *profile, const struct wisp_wait *wait, struct stacks *stacks)
{
    struct wisp_json *json = &data->json;
    const struct wisp_cell *cell = &profile->cells.items[wait->cell];
    wisp_json_begin_object(json, NULL);
    wisp_json_number(json, "thread", wisp_html_model_lane(model, &profile->threads.items[cell->thread]));
    wisp_json_number(json, "state", wait->state);
    wisp_json_number(json, "to", wait->to);
    wisp_json_number(json, "length", wait->length);
    if (wait->goes_on)
        wisp_json_bool(json, "goesOn", true);
    write_stack_number(data, "stack", stacks, wisp_cell_site(profile, cell));
    if (wait->waker != WISP_NONE) {
        wisp_json_begin_object(json, "by");
        wisp_html_text(data, "name", profile->threads.items[wait->waker].name);
        wisp_json_number(json, "tid", profile->threads.items[wait->waker].tid);
        write_stack_number(data, "stack", stacks, wait->waker_stack);
        wisp_json_end_object(json);
    }
    wisp_json_end_object(json);
}

static void write_stacks(struct wisp_html_data *data, const struct wisp_profile *profile, const struct stacks *stacks)
{
    wisp_json_begin_array(&data->json, "waitStacks");
    WISP_FOR_EACH (used, &stacks->used) {
        wisp_json_begin_array(&data->json, NULL);
        for (uint32_t stack = *used; stack != WISP_NONE; stack = profile->stacks.items[stack].parent) {
            uint32_t function = wisp_stack_function(profile, stack);
            wisp_json_begin_array(&data->json, NULL);
            wisp_html_text(data, NULL, profile->functions.items[function].name);
            wisp_html_text(data, NULL, wisp_function_image_name(profile, function));
            wisp_json_end_array(&data->json);
        }
        wisp_json_end_array(&data->json);
    }
    wisp_json_end_array(&data->json);
}

static void write_waits(struct wisp_html_data *data, const struct wisp_html_model *model,
                        const struct wisp_selection *selection)
{
    struct wisp_waits_list waits = {0};
    struct stacks stacks = {0};
    data->shown.failed |= !wisp_list_waits(selection, &waits);
    wisp_json_number(&data->json, "waitCount", waits.count);
    wisp_json_begin_array(&data->json, "waits");
    for (size_t i = 0; i < WISP_MIN(waits.count, MOST_WAITS) && !data->shown.failed; i++)
        write_wait(data, model, selection->profile, &waits.items[i], &stacks);
    wisp_json_end_array(&data->json);
    write_stacks(data, selection->profile, &stacks);
    WISP_FREE_VECTOR(&waits);
    WISP_FREE_VECTOR(&stacks.used);
    wisp_map_free(&stacks.numbers);
}

static void write_markers(struct wisp_html_data *data, const struct wisp_profile *profile)
{
    wisp_json_begin_array(&data->json, "markers");
    for (size_t i = 0; i < WISP_MIN(profile->markers.count, MOST_MARKERS); i++) {
        wisp_json_begin_object(&data->json, NULL);
        wisp_json_number(&data->json, "time", profile->markers.items[i].time);
        wisp_html_text(data, "text", profile->markers.items[i].text);
        wisp_json_end_object(&data->json);
    }
    wisp_json_end_array(&data->json);
}

void wisp_html_waits(struct wisp_html_data *data, const struct wisp_html_model *model,
                     const struct wisp_selection *selection)
{
    const struct wisp_profile *profile = selection->profile;
    wisp_json_begin_object(&data->json, "history");
    wisp_json_bool(&data->json, "isWall", wisp_event_is_wall(&profile->events.items[selection->event]));
    write_waits(data, model, selection);
    write_markers(data, profile);
    wisp_json_begin_object(&data->json, "clocks");
    uint64_t origin = 0;
    for (unsigned clock = WISP_CLOCK_KERNEL; clock < WISP_SHOWN_CLOCK_COUNT; clock++)
        if (wisp_clock_origin(profile, clock, &origin))
            wisp_json_number(&data->json, wisp_clock_names[clock], origin);
    wisp_json_end_object(&data->json);
    wisp_json_end_object(&data->json);
}
