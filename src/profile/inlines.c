#include "profile/inlines.h"

#include "base/text.h"
#include "profile/demangle.h"

#define NAMELESS "[inlined]"

/* 0 when out of memory. */
static uint32_t readable_name(struct wisp_inlines *inlines, struct wisp_profile *profile, const char *name)
{
    uint32_t number = wisp_map_get(&inlines->readable_names, (uintptr_t)name, 0);
    if (number)
        return number;
    WISP_SCOPED_MEMORY char *demangled = wisp_demangle(name);
    const char *readable = demangled ? demangled : name;
    if (!*readable)
        readable = NAMELESS;
    number = wisp_intern(&profile->strings, readable, strlen(readable));
    return number && wisp_map_put(&inlines->readable_names, (uintptr_t)name, 0, number) ? number : 0;
}

/* The function that stands for a definition in the source, which is made if there is none. */
static uint32_t function_of(struct wisp_inlines *inlines, struct wisp_tables *tables, uint32_t image,
                            const struct wisp_source_place *place, uint32_t real_function)
{
    struct wisp_profile *profile = tables->profile;
    const char *file = place->function_file ? wisp_base_name(place->function_file) : "";
    uint32_t name = readable_name(inlines, profile, place->function);
    const uint32_t key[] = {image, name, place->function_line, wisp_hash_bytes(file, strlen(file))};
    uint32_t number = name ? wisp_intern(&inlines->definitions, key, sizeof(key)) : 0;
    if (number <= inlines->function_of_definition.count)
        return number ? inlines->function_of_definition.items[number - 1] : WISP_NONE;
    uint32_t function = real_function;
    if (function == WISP_NONE)
        function =
            wisp_tables_inlined_function(tables, image, (const char *)wisp_interned(&profile->strings, name).data);
    return function != WISP_NONE && WISP_PUSH(&inlines->function_of_definition, function) ? function : WISP_NONE;
}

static bool is_specialised(const char *name)
{
    return strchr(name, '(') ? strstr(name, " [clone .") != NULL : strchr(name, '.') != NULL;
}

/* The entry that a real function shares with its inlined copies. The symbol's name prevails. */
static uint32_t unite(struct wisp_inlines *inlines, struct wisp_tables *tables, uint32_t function,
                      const struct wisp_source_place *place)
{
    struct wisp_profile *profile = tables->profile;
    struct wisp_profile_function real = profile->functions.items[function];
    if (!*place->function || !real.has_symbol || is_specialised(real.name))
        return function;
    uint32_t shared = function_of(inlines, tables, real.image, place, function);
    if (shared == WISP_NONE)
        return WISP_NONE;
    if (profile->functions.items[shared].is_always_inlined)
        profile->functions.items[shared] = real;
    return profile->functions.items[shared].start == real.start ? shared : function;
}

uint32_t wisp_expand_frame(struct wisp_inlines *inlines, struct wisp_tables *tables, uint32_t frame,
                           struct wisp_inline_chain chain, bool no_inline)
{
    struct wisp_profile *profile = tables->profile;
    if (chain.count == 0)
        return frame;
    struct wisp_profile_frame entry = profile->frames.items[frame];
    uint32_t image = profile->functions.items[entry.function].image;
    if (!no_inline)
        entry.function = unite(inlines, tables, entry.function, &chain.places[0]);
    entry.line = wisp_tables_line(tables, entry.function, chain.places[0].file, chain.places[0].line);
    if (entry.line == WISP_NONE)
        return WISP_NONE;
    profile->frames.items[frame] = entry;

    for (size_t i = 1; i < chain.count && !no_inline; i++) {
        entry.function = function_of(inlines, tables, image, &chain.places[i], WISP_NONE);
        entry.line = wisp_tables_line(tables, entry.function, chain.places[i].file, chain.places[i].line);
        entry.inlined_in = frame;
        frame = (uint32_t)profile->frames.count;
        if (entry.line == WISP_NONE || !WISP_PUSH(&profile->frames, entry))
            return WISP_NONE;
    }
    return frame;
}

void wisp_inlines_free(struct wisp_inlines *inlines)
{
    wisp_map_free(&inlines->readable_names);
    wisp_interner_free(&inlines->definitions);
    WISP_FREE_VECTOR(&inlines->function_of_definition);
}
