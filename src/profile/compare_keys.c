#include "profile/compare_keys.h"

#include <ctype.h>
#include <limits.h>

#include "base/text.h"

#define RUST_HASH_PREFIX "::h"

enum {
    RUST_HASH_DIGITS = 16,
    KERNEL_NAME_LENGTH = 15
};

const char *const wisp_compared_by_names[WISP_COMPARED_BY_COUNT + 1] = {
    [WISP_COMPARE_FUNCTIONS] = "function",
    [WISP_COMPARE_LINES] = "line",
    [WISP_COMPARE_IMAGES] = "image",
};

/* All files of one base name. */
struct wisp_matched_image {
    const char *name;
    const struct wisp_image_entry *first_build;
    bool is_in[WISP_SIDE_COUNT];
    bool is_program, was_rebuilt;
    bool has_lines;                /* in some run */
    const char *run_without_lines; /* the path of one, or NULL */
    size_t function_count;
    struct wisp_matched_image *successor; /* the new file that an old one became */
    bool is_successor;
};

static const char *keep(struct wisp_matcher *matcher, const char *text, size_t length)
{
    uint32_t number = wisp_intern(&matcher->strings, text, length);
    return number ? (const char *)wisp_interned(&matcher->strings, number).data : NULL;
}

static size_t length_without_suffixes(const char *name)
{
    static const char *const suffixes[] = {" [clone .",  ".constprop.", ".isra.",   ".part.",     ".cold",
                                           ".lto_priv.", ".llvm.",      ".__uniq.", ".localalias"};
    size_t length = strlen(name);
    for (size_t i = 0; i < WISP_COUNT_OF(suffixes); i++) {
        const char *found = strstr(name, suffixes[i]);
        if (found && found > name && (!isalpha((unsigned char)found[strlen(suffixes[i])]) || suffixes[i][0] == ' '))
            length = WISP_MIN(length, (size_t)(found - name));
    }
    size_t hash_length = strlen(RUST_HASH_PREFIX) + RUST_HASH_DIGITS;
    if (length > hash_length && wisp_starts_with(name + length - hash_length, RUST_HASH_PREFIX) &&
        strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") >= RUST_HASH_DIGITS)
        length -= hash_length;
    return length;
}

static const char *plain_name(struct wisp_matcher *matcher, const struct wisp_profile_function *function)
{
    return keep(matcher, function->name, length_without_suffixes(function->name));
}

/* Adds it if it is new. NULL when out of memory. */
static struct wisp_matched_image *find_image(struct wisp_matcher *matcher, const struct wisp_profile_image *image)
{
    const char *name = wisp_intern_text(&matcher->strings, image->name);
    uint32_t number = wisp_map_get(&matcher->image_numbers, (uintptr_t)name, 0);
    if (!number && name &&
        WISP_PUSH(&matcher->images, (struct wisp_matched_image){.name = name, .first_build = &image->entry}) &&
        wisp_map_put(&matcher->image_numbers, (uintptr_t)name, 0, (uint32_t)matcher->images.count))
        number = (uint32_t)matcher->images.count;
    return number ? &matcher->images.items[number - 1] : NULL;
}

static uint32_t index_of(const struct wisp_matcher *matcher, const struct wisp_matched_image *image)
{
    return (uint32_t)(image - matcher->images.items);
}

static bool is_same_build(const struct wisp_image_entry *a, const struct wisp_image_entry *b)
{
    return a->kind != WISP_IMAGE_ANONYMOUS && a->code_checksum == b->code_checksum &&
           a->build_id.size == b->build_id.size &&
           (a->build_id.size == 0 || memcmp(a->build_id.data, b->build_id.data, a->build_id.size) == 0);
}

static bool is_program(const struct wisp_profile *profile, const char *name)
{
    WISP_FOR_EACH (thread, &profile->threads)
        if (strncmp(thread->process_name, name, KERNEL_NAME_LENGTH) == 0)
            return true;
    return false;
}

static bool learn_images(struct wisp_matcher *matcher, const struct wisp_compared_run *run, unsigned side)
{
    const struct wisp_profile *profile = run->selection->profile;
    WISP_FOR_EACH (image, &profile->images) {
        struct wisp_matched_image *matched = find_image(matcher, image);
        if (!matched)
            return false;
        matched->is_in[side] = true;
        matched->has_lines = matched->has_lines || image->files.lines;
        if (!image->files.lines)
            matched->run_without_lines = run->path;
        matched->was_rebuilt = matched->was_rebuilt || !is_same_build(matched->first_build, &image->entry);
        matched->is_program = matched->is_program || is_program(profile, image->name);
    }
    return true;
}

static bool is_only_in(const struct wisp_matched_image *image, unsigned side)
{
    return image->is_in[side] && image->is_in[WISP_OLD] != image->is_in[WISP_NEW];
}

/* Notes the named functions of the files that only one side has. */
static bool learn_functions(struct wisp_matcher *matcher, const struct wisp_compared_run *run, unsigned side)
{
    const struct wisp_profile *profile = run->selection->profile;
    WISP_FOR_EACH (function, &profile->functions) {
        if (function->image == WISP_NONE || !function->has_symbol)
            continue;
        struct wisp_matched_image *image = find_image(matcher, &profile->images.items[function->image]);
        if (!image || !is_only_in(image, side))
            continue;
        uintptr_t name = (uintptr_t)plain_name(matcher, function);
        image->function_count += !wisp_map_get(&matcher->functions, name, index_of(matcher, image));
        if (!name || !wisp_map_put(&matcher->functions, name, index_of(matcher, image), 1))
            return false;
    }
    return true;
}

/* libz.so.1.2 and libz.so.1.3, or libc-2.31.so and libc.so.6. */
static size_t length_without_version(const char *name)
{
    size_t length = 0;
    while (name[length] && !wisp_starts_with(name + length, ".so") &&
           !(strchr("-_.:", name[length]) && isdigit((unsigned char)name[length + 1])))
        length++;
    return length;
}

static size_t count_common_functions(const struct wisp_matcher *matcher, uint32_t old_index, uint32_t new_index)
{
    const struct wisp_map *functions = &matcher->functions;
    size_t count = 0;
    for (uint32_t slot = 0; slot < functions->capacity; slot++)
        if (functions->slots[slot].value && functions->slots[slot].narrow == old_index)
            count += wisp_map_get(functions, functions->slots[slot].wide, new_index);
    return count;
}

/* 0 if they are not alike. Programs of a whole system have `main` and `_start` in common, so that says little. */
static double likeness(const struct wisp_matcher *matcher, const struct wisp_matched_image *before,
                       const struct wisp_matched_image *after, bool are_the_programs)
{
    size_t length = length_without_version(before->name);
    bool same_stem = length == length_without_version(after->name) && strncmp(before->name, after->name, length) == 0;
    size_t most = WISP_MAX(before->function_count, after->function_count);
    size_t common = count_common_functions(matcher, index_of(matcher, before), index_of(matcher, after));
    double overlap = 2 * common > most ? (double)common / (double)most : 0;
    return overlap + same_stem + are_the_programs;
}

/* The side's program, if it has just one. */
static const struct wisp_matched_image *only_program(const struct wisp_matcher *matcher, unsigned side)
{
    const struct wisp_matched_image *found = NULL;
    WISP_FOR_EACH (image, &matcher->images) {
        if (!image->is_program || !image->is_in[side])
            continue;
        if (found)
            return NULL;
        found = image;
    }
    return found;
}

static void find_successor(struct wisp_matcher *matcher, struct wisp_matched_image *before)
{
    const struct wisp_matched_image *program =
        before == only_program(matcher, WISP_OLD) ? only_program(matcher, WISP_NEW) : NULL;
    double best = 0;
    WISP_FOR_EACH (after, &matcher->images) {
        if (!is_only_in(after, WISP_NEW) || after->is_successor)
            continue;
        double score = likeness(matcher, before, after, after == program);
        if (score > best) {
            best = score;
            before->successor = after;
        }
    }
    struct wisp_matched_image *after = before->successor;
    if (after) {
        after->is_successor = true;
        after->has_lines = after->has_lines || before->has_lines;
        if (before->run_without_lines)
            after->run_without_lines = before->run_without_lines;
        after->was_rebuilt =
            after->was_rebuilt || before->was_rebuilt || !is_same_build(before->first_build, after->first_build);
    }
}

static bool learn_from_all(struct wisp_matcher *matcher, const struct wisp_runs *sides,
                           bool (*learn)(struct wisp_matcher *, const struct wisp_compared_run *, unsigned))
{
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        WISP_FOR_EACH (run, &sides[side])
            if (!learn(matcher, run, side))
                return false;
    return true;
}

bool wisp_matcher_learn(struct wisp_matcher *matcher, const struct wisp_runs *sides)
{
    if (!learn_from_all(matcher, sides, learn_images) || !learn_from_all(matcher, sides, learn_functions))
        return false;
    WISP_FOR_EACH (image, &matcher->images)
        if (is_only_in(image, WISP_OLD))
            find_successor(matcher, image);
    return true;
}

bool wisp_matcher_saw_rebuild(const struct wisp_matcher *matcher)
{
    WISP_FOR_EACH (image, &matcher->images)
        if (image->was_rebuilt && image->first_build->kind != WISP_IMAGE_ANONYMOUS)
            return true;
    return false;
}

/* A function that is known by its address only cannot be followed through a rebuild. All such make one row. */
static const char *name_in_image(struct wisp_matcher *matcher, const struct wisp_profile_function *function,
                                 const char *own_image_name, const struct wisp_matched_image *image)
{
    if (function->has_symbol)
        return plain_name(matcher, function);
    char name[NAME_MAX + sizeof("+0xffffffffffffffff")];
    const char *address = wisp_starts_with(function->name, own_image_name) ? strrchr(function->name, '+') : NULL;
    if (address && !image->was_rebuilt)
        snprintf(name, sizeof(name), "%.255s%.19s", image->name, address);
    else
        snprintf(name, sizeof(name), image->name[0] == '[' ? "%.255s" : "[%.255s]", image->name);
    return wisp_intern_text(&matcher->strings, name);
}

bool wisp_matcher_key(struct wisp_matcher *matcher, const struct wisp_profile *profile, uint32_t frame,
                      enum wisp_compared_by by, struct wisp_compare_key *key)
{
    const struct wisp_profile_function *function = &profile->functions.items[profile->frames.items[frame].function];
    bool has_function = by != WISP_COMPARE_IMAGES;
    *key = (struct wisp_compare_key){0};
    if (function->image == WISP_NONE) {
        key->image = wisp_intern_text(&matcher->strings, has_function ? "" : function->name);
        key->function = has_function ? plain_name(matcher, function) : NULL;
    } else {
        const struct wisp_profile_image *own = &profile->images.items[function->image];
        const struct wisp_matched_image *image = find_image(matcher, own);
        if (!image)
            return false;
        image = image->successor ? image->successor : image;
        if (image->run_without_lines) /* inlined calls must count alike in all runs */
            function = &profile->functions.items[profile->frames.items[wisp_real_frame(profile, frame)].function];
        key->image = image->name;
        key->function = has_function ? name_in_image(matcher, function, own->name, image) : NULL;
    }
    return key->image && (key->function || !has_function);
}

/* Fills in the key but for its lines. The place's function is 0 if the line is unknown or cannot have moved. */
static bool locate_line(struct wisp_matcher *matcher, const struct wisp_profile *profile, uint32_t frame,
                        struct wisp_compare_key *key, struct wisp_line_place *place)
{
    if (!wisp_matcher_key(matcher, profile, frame, WISP_COMPARE_FUNCTIONS, key))
        return false;
    const struct wisp_profile_line *line = &profile->lines.items[profile->frames.items[frame].line];
    uint32_t image_number = wisp_map_get(&matcher->image_numbers, (uintptr_t)key->image, 0);
    if (!line->file || !line->number || !image_number)
        return true;
    place->number = line->number;
    key->file = wisp_intern_text(&matcher->strings, wisp_base_name(line->file));
    if (!key->file || !matcher->images.items[image_number - 1].was_rebuilt)
        return key->file != NULL;
    place->function = wisp_intern(&matcher->line_owners, key, sizeof(*key));
    return place->function != 0;
}

static bool count_lines(struct wisp_matcher *matcher, const struct wisp_selection *selection, unsigned side)
{
    const struct wisp_profile *profile = selection->profile;
    WISP_SCOPED_MEMORY uint64_t *in_stack = calloc(profile->stacks.count + 1, sizeof(uint64_t));
    WISP_SCOPED_MEMORY uint64_t *in_frame = calloc(profile->frames.count + 1, sizeof(uint64_t));
    if (!in_stack || !in_frame)
        return false;
    for (size_t i = profile->stacks.count; i > 0; i--) {
        const struct wisp_profile_stack *stack = &profile->stacks.items[i - 1];
        uint64_t samples = in_stack[i - 1] + selection->of_stack.items[i - 1].samples;
        in_frame[stack->frame] += samples;
        if (stack->parent != WISP_NONE)
            in_stack[stack->parent] += samples;
    }
    for (uint32_t frame = 0; frame < profile->frames.count; frame++) {
        struct wisp_compare_key key;
        struct wisp_line_place place = {.side = side};
        if (in_frame[frame] && (!locate_line(matcher, profile, frame, &key, &place) ||
                                (place.function && !wisp_edits_count(&matcher->edits, place, in_frame[frame]))))
            return false;
    }
    return true;
}

static bool check_lines(const struct wisp_matcher *matcher, struct wisp_error *error)
{
    const struct wisp_matched_image *with_lines = NULL;
    WISP_FOR_EACH (image, &matcher->images)
        if (image->has_lines && !image->successor && !(with_lines && with_lines->run_without_lines))
            with_lines = image;
    if (with_lines && !with_lines->run_without_lines)
        return true;
    if (with_lines)
        wisp_finding_init(&error->finding, WISP_NOT_COMPARABLE, "the source lines of %s are not known for %s",
                          with_lines->name, with_lines->run_without_lines);
    else
        wisp_finding_init(&error->finding, WISP_NOT_COMPARABLE, "no source lines are known for these recordings");
    wisp_finding_set_fix(&error->finding,
                         "build with -g, keep a copy of each build, and name its folder with --sysroot");
    return false;
}

bool wisp_matcher_learn_lines(struct wisp_matcher *matcher, const struct wisp_runs *sides, struct wisp_error *error)
{
    if (!check_lines(matcher, error))
        return false;
    for (unsigned side = 0; side < WISP_SIDE_COUNT; side++)
        WISP_FOR_EACH (run, &sides[side])
            if (!count_lines(matcher, run->selection, side))
                return wisp_fail_memory(error);
    return wisp_edits_pair(&matcher->edits) || wisp_fail_memory(error);
}

bool wisp_matcher_line_key(struct wisp_matcher *matcher, const struct wisp_profile *profile, uint32_t frame,
                           enum wisp_side side, struct wisp_compare_key *key)
{
    struct wisp_line_place place = {.side = side};
    if (!locate_line(matcher, profile, frame, key, &place))
        return false;
    key->line[side] = place.number;
    key->line[side == WISP_OLD ? WISP_NEW : WISP_OLD] =
        place.function ? wisp_edits_partner(&matcher->edits, place) : place.number;
    return true;
}

void wisp_matcher_free(struct wisp_matcher *matcher)
{
    wisp_interner_free(&matcher->line_owners);
    wisp_edits_free(&matcher->edits);
    wisp_interner_free(&matcher->strings);
    WISP_FREE_VECTOR(&matcher->images);
    wisp_map_free(&matcher->image_numbers);
    wisp_map_free(&matcher->functions);
}
