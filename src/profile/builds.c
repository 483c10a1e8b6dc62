#include "profile/builds.h"

/* Remembers the first index that came with each key. */
struct firsts {
    struct wisp_map indexes; /* plus one */
    bool out_of_memory;
};

static uint32_t first_with(struct firsts *firsts, uint64_t wide, uint32_t narrow, uint32_t index)
{
    uint32_t number = wisp_map_get(&firsts->indexes, wide, narrow);
    if (number)
        return number - 1;
    firsts->out_of_memory |= !wisp_map_put(&firsts->indexes, wide, narrow, index + 1);
    return index;
}

static bool finish(struct firsts *firsts)
{
    wisp_map_free(&firsts->indexes);
    return !firsts->out_of_memory;
}

/* Functions that share a name within one build stay apart: the second joins the second of another build. */
static bool unite_functions(struct wisp_profile *profile, uint32_t *united)
{
    struct firsts images = {0};
    struct firsts names = {0};
    struct firsts functions = {0};
    struct wisp_map namesakes = {0};
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        struct wisp_profile_function *function = &profile->functions.items[i];
        uint32_t build = function->image;
        united[i] = i;
        if (build == WISP_NONE)
            continue;
        function->image = first_with(&images, (uintptr_t)profile->images.items[build].entry.path, 0, build);
        /* A name that is only an address means other code in another build. */
        if (!function->has_symbol && function->start != 0)
            continue;
        uint32_t name = first_with(&names, (uintptr_t)function->name, function->image, i);
        uint32_t rank = wisp_map_get(&namesakes, name, build);
        functions.out_of_memory |= !wisp_map_put(&namesakes, name, build, rank + 1);
        united[i] = first_with(&functions, name, rank, i);
        profile->functions.items[united[i]].is_always_inlined &= function->is_always_inlined;
    }
    wisp_map_free(&namesakes);
    bool had_memory = finish(&images);
    had_memory = finish(&names) && had_memory;
    return finish(&functions) && had_memory;
}

static bool unite_lines(struct wisp_profile *profile, const uint32_t *functions, uint32_t *united)
{
    struct firsts files = {0};
    struct firsts lines = {0};
    for (uint32_t i = 0; i < profile->lines.count; i++) {
        struct wisp_profile_line *line = &profile->lines.items[i];
        line->function = functions[line->function];
        united[i] = first_with(&lines, first_with(&files, (uintptr_t)line->file, line->function, i), line->number, i);
    }
    bool had_memory = finish(&files);
    return finish(&lines) && had_memory;
}

bool wisp_unite_builds(struct wisp_profile *profile)
{
    WISP_SCOPED_MEMORY uint32_t *functions = calloc(profile->functions.count + 1, sizeof(uint32_t));
    WISP_SCOPED_MEMORY uint32_t *lines = calloc(profile->lines.count + 1, sizeof(uint32_t));
    if (!functions || !lines || !unite_functions(profile, functions) || !unite_lines(profile, functions, lines))
        return false;
    WISP_FOR_EACH (frame, &profile->frames) {
        frame->function = functions[frame->function];
        frame->line = lines[frame->line];
    }
    profile->has_united_builds = true;
    return true;
}
