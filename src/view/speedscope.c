/* speedscope's own format: a profile for each thread, the busiest first, with its samples in the order of time. */
#include <inttypes.h>

#include "base/json.h"
#include "view/export_formats.h"
#include "view/page_style.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

struct lane {
    uint64_t weight;
    uint32_t thread;
    WISP_VECTOR(const struct wisp_moment *) moments;
};

struct speedscope {
    const struct wisp_selection *selection;
    const struct wisp_profile *profile;
    struct wisp_json json;
    struct wisp_capture shown;
    struct wisp_moment *moments;
    struct lane *lanes; /* as many as the profile has threads */
    const char **files;
    WISP_VECTOR(uint32_t) path;
    struct wisp_map frame_numbers; /* a function to its place among the frames, plus one */
    WISP_VECTOR(uint32_t) functions;
    bool out_of_memory;
};

static int compare_lanes(const void *left, const void *right)
{
    const struct lane *a = left;
    const struct lane *b = right;
    return a->weight != b->weight ? WISP_COMPARE(b->weight, a->weight) : WISP_COMPARE(a->thread, b->thread);
}

static bool fill_lanes(struct speedscope *scope)
{
    const struct wisp_profile *profile = scope->profile;
    size_t count = 0;
    scope->moments = wisp_sorted_moments(scope->selection, &count);
    scope->lanes = calloc(profile->threads.count + 1, sizeof(*scope->lanes));
    if (!scope->moments || !scope->lanes)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint32_t thread = profile->cells.items[scope->moments[i].cell].thread;
        struct lane *lane = &scope->lanes[thread];
        lane->thread = thread;
        lane->weight += scope->moments[i].amount.weight;
        if (!WISP_PUSH(&lane->moments, &scope->moments[i]))
            return false;
    }
    qsort(scope->lanes, profile->threads.count, sizeof(*scope->lanes), compare_lanes);
    return true;
}

static void write_text(struct speedscope *scope, const char *key, const char *text)
{
    wisp_json_string(&scope->json, key, wisp_capture_shown(&scope->shown, text, SIZE_MAX));
}

static bool add_to_path(struct speedscope *scope, uint32_t function)
{
    if (!wisp_map_get(&scope->frame_numbers, function, 0) &&
        !(WISP_PUSH(&scope->functions, function) &&
          wisp_map_put(&scope->frame_numbers, function, 0, (uint32_t)scope->functions.count)))
        return false;
    return WISP_PUSH(&scope->path, wisp_map_get(&scope->frame_numbers, function, 0) - 1);
}

static void write_stack(struct speedscope *scope, uint32_t stack)
{
    scope->path.count = 0;
    for (; stack != WISP_NONE && !scope->out_of_memory; stack = scope->profile->stacks.items[stack].parent)
        scope->out_of_memory = !add_to_path(scope, wisp_stack_function(scope->profile, stack));
    wisp_json_begin_array(&scope->json, NULL);
    for (size_t i = scope->path.count; i > 0; i--)
        wisp_json_number(&scope->json, NULL, scope->path.items[i - 1]);
    wisp_json_end_array(&scope->json);
}

static void write_lane_name(struct speedscope *scope, const struct wisp_profile_thread *thread)
{
    char name[WISP_FINDING_TEXT_SIZE];
    snprintf(name, sizeof(name), "%.128s%s%.64s, tid %" PRIu32 " (%.64s, pid %" PRIu32 ")",
             thread->device ? thread->device : "", thread->device ? ": " : "", thread->name, thread->tid,
             thread->process_name, thread->pid);
    write_text(scope, "name", name);
}

static void write_lane(struct speedscope *scope, const struct lane *lane)
{
    const struct wisp_profile *profile = scope->profile;
    struct wisp_json *json = &scope->json;
    bool is_time = profile->events.items[scope->selection->event].unit == WISP_UNIT_NANOSECONDS;
    wisp_json_begin_object(json, NULL);
    wisp_json_string(json, "type", "sampled");
    write_lane_name(scope, &profile->threads.items[lane->thread]);
    wisp_json_string(json, "unit", is_time ? "nanoseconds" : "none");
    wisp_json_number(json, "startValue", 0);
    wisp_json_number(json, "endValue", lane->weight);
    wisp_json_begin_array(json, "samples");
    WISP_FOR_EACH (moment, &lane->moments)
        write_stack(scope, profile->cells.items[(*moment)->cell].stack);
    wisp_json_end_array(json);
    wisp_json_begin_array(json, "weights");
    WISP_FOR_EACH (moment, &lane->moments)
        wisp_json_number(json, NULL, (*moment)->amount.weight);
    wisp_json_end_array(json);
    wisp_json_end_object(json);
}

/* speedscope colours frames by their file, so one without source has its image's. */
static void write_frames(struct speedscope *scope)
{
    const struct wisp_profile *profile = scope->profile;
    wisp_json_begin_object(&scope->json, "shared");
    wisp_json_begin_array(&scope->json, "frames");
    WISP_FOR_EACH (index, &scope->functions) {
        const struct wisp_profile_function *function = &profile->functions.items[*index];
        const char *file = scope->files[*index];
        wisp_json_begin_object(&scope->json, NULL);
        write_text(scope, "name", function->name);
        if (function->image != WISP_NONE)
            write_text(scope, "file", file ? file : profile->images.items[function->image].entry.path);
        wisp_json_end_object(&scope->json);
    }
    wisp_json_end_array(&scope->json);
    wisp_json_end_object(&scope->json);
}

static void write_file(struct speedscope *scope)
{
    struct wisp_json *json = &scope->json;
    wisp_json_begin_object(json, NULL);
    wisp_json_string(json, "$schema", SCHEMA);
    wisp_json_string(json, "exporter", "wisprof@" WISPROF_VERSION);
    write_text(scope, "name", wisp_profile_title(scope->profile));
    wisp_json_number(json, "activeProfileIndex", 0);
    wisp_json_begin_array(json, "profiles");
    for (size_t i = 0; i < scope->profile->threads.count; i++)
        if (scope->lanes[i].moments.count > 0)
            write_lane(scope, &scope->lanes[i]);
    wisp_json_end_array(json);
    write_frames(scope);
    wisp_json_end_object(json);
}

static void free_speedscope(struct speedscope *scope)
{
    for (size_t i = 0; scope->lanes && i < scope->profile->threads.count; i++)
        WISP_FREE_VECTOR(&scope->lanes[i].moments);
    free(scope->lanes);
    free(scope->moments);
    free((void *)scope->files);
    wisp_capture_free(&scope->shown);
    WISP_FREE_VECTOR(&scope->path);
    wisp_map_free(&scope->frame_numbers);
    WISP_FREE_VECTOR(&scope->functions);
}

bool wisp_write_speedscope(const struct wisp_export *export, struct wisp_error *error)
{
    WISP_SCOPED(free_speedscope) struct speedscope scope = {.selection = export->selection};
    scope.profile = export->selection->profile;
    scope.files = wisp_function_files(scope.profile);
    if (!scope.files || !fill_lanes(&scope))
        return wisp_fail_memory(error);
    scope.json.out = export->open(export->context, error);
    if (!scope.json.out)
        return false;
    write_file(&scope);
    return !(scope.out_of_memory || scope.shown.failed) || wisp_fail_memory(error);
}
