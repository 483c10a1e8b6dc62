#include "source/oprofilefs_places.h"

#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/text.h"
#include "target/proc.h"

#define DELETED_SUFFIX " (deleted)"
#define MADE_UP_START (UINT64_C(1) << 62)
#define MADE_UP_SIZE (UINT64_C(1) << 32)
/* A junk caller is in no mapping however often one looks, so callers are less of a reason to look again. */
#define PATIENCE_FOR_SAMPLE (10 * WISP_NS_PER_MS)
#define PATIENCE_FOR_CALLER (250 * WISP_NS_PER_MS)
#define NO_PATH UINT32_MAX

/* A file can be deleted between two looks at it, so the mark is no part of its name. */
static size_t name_length(const char *path)
{
    return strlen(path) - (wisp_ends_with(path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
}

uint32_t wisp_cookie_path(struct wisp_cookie_jar *jar, uint64_t cookie)
{
    uint32_t number = cookie ? wisp_map_get(&jar->by_cookie, cookie, 0) : NO_PATH;
    if (!number) {
        char path[PATH_MAX];
        number = jar->look_up(cookie, path, sizeof(path)) ? wisp_intern(&jar->paths, path, name_length(path)) : 0;
        wisp_map_put(&jar->by_cookie, cookie, 0, number ? number : NO_PATH); /* only a cache */
    }
    return number == NO_PATH ? 0 : number;
}

const char *wisp_cookie_path_text(const struct wisp_cookie_jar *jar, uint32_t path)
{
    return path ? (const char *)wisp_interned(&jar->paths, path).data : "";
}

void wisp_cookie_jar_free(struct wisp_cookie_jar *jar)
{
    wisp_map_free(&jar->by_cookie);
    wisp_interner_free(&jar->paths);
}

static void tell(const struct wisp_driver_places *places, const struct wisp_placing *placing, struct wisp_raw_map map)
{
    map.preexisting = true;
    wisp_raw_send(placing->sink,
                  &(struct wisp_raw_event){
                      .kind = WISP_RAW_MAP, .time = placing->time, .pid = places->pid, .tid = places->pid, .map = map});
}

struct seen_mapping {
    struct wisp_driver_place place;
    struct wisp_file_identity file;
    uint32_t name;
};

struct look {
    struct wisp_driver_places *places;
    const struct wisp_placing *placing;
    bool shows_program;
    WISP_VECTOR(struct seen_mapping) seen;
};

static void note_mapping(void *context, const struct wisp_proc_mapping *mapping)
{
    struct look *look = context;
    if (!mapping->executable)
        return;
    uint32_t name = wisp_intern(&look->placing->jar->paths, mapping->path, name_length(mapping->path));
    bool has_file = mapping->file.inode != 0 || mapping->path[0] == '/';
    struct wisp_driver_place place = {.start = mapping->start,
                                      .size = mapping->end - mapping->start,
                                      .offset = has_file ? mapping->offset : mapping->start,
                                      .path = has_file ? name : 0};
    look->shows_program = look->shows_program || name == look->places->program;
    if (!WISP_PUSH(&look->seen, (struct seen_mapping){place, mapping->file, name}))
        look->shows_program = false;
}

/* Drops what the new place covers, as the recorder will. False if it is known already, or memory has run out. */
static bool add_place(struct wisp_driver_places *places, const struct wisp_driver_place *added)
{
    size_t kept = 0;
    WISP_FOR_EACH (place, &places->all)
        if (place->start == added->start && place->size == added->size && place->offset == added->offset &&
            place->path == added->path)
            return false;
    WISP_FOR_EACH (place, &places->all)
        if (place->start >= added->start + added->size || added->start >= place->start + place->size)
            places->all.items[kept++] = *place;
    places->all.count = kept;
    return WISP_PUSH(&places->all, *added);
}

/* /proc may be ahead of the stream, and show the next program. */
static void look_again(struct wisp_driver_places *places, const struct wisp_placing *placing)
{
    struct look look = {.places = places, .placing = placing};
    wisp_visit_mappings(places->pid, note_mapping, &look);
    places->is_live = look.shows_program;
    places->looked_at = placing->time;
    WISP_FOR_EACH (seen, &look.seen)
        if (places->is_live && add_place(places, &seen->place))
            tell(places, placing,
                 (struct wisp_raw_map){seen->place.start, seen->place.size, seen->place.offset,
                                       wisp_cookie_path_text(placing->jar, seen->name), .file = seen->file});
    WISP_FREE_VECTOR(&look.seen);
}

/* The path may by now be another file's. A deleted one gets an identity that no file has, and so no wrong names. */
static struct wisp_file_identity identify(const struct wisp_cookie_jar *jar, uint64_t cookie)
{
    char path[PATH_MAX];
    struct stat file;
    if (!jar->look_up(cookie, path, sizeof(path)) || stat(path, &file) != 0)
        return (struct wisp_file_identity){.inode = cookie};
    return (struct wisp_file_identity){major(file.st_dev), minor(file.st_dev), file.st_ino};
}

static struct wisp_driver_place *make_up(struct wisp_driver_places *places, const struct wisp_placing *placing,
                                         uint64_t cookie)
{
    uint32_t path = wisp_cookie_path(placing->jar, cookie);
    struct wisp_driver_place place = {MADE_UP_START + path * MADE_UP_SIZE, MADE_UP_SIZE, 0, path, .is_made_up = true};
    if (!path || !add_place(places, &place))
        return NULL;
    tell(places, placing,
         (struct wisp_raw_map){place.start, place.size, 0, wisp_cookie_path_text(placing->jar, path),
                               .file = identify(placing->jar, cookie)});
    return &places->all.items[places->all.count - 1];
}

void wisp_places_load(struct wisp_driver_places *places, const struct wisp_placing *placing, uint64_t program_cookie)
{
    places->program = wisp_cookie_path(placing->jar, program_cookie);
    places->all.count = 0;
    look_again(places, placing);
    if (!places->is_live)
        make_up(places, placing, program_cookie);
}

/* A real place comes before one that was made up. */
static struct wisp_driver_place *find_place(const struct wisp_driver_places *places, uint32_t path, uint64_t offset)
{
    struct wisp_driver_place *found = NULL;
    WISP_FOR_EACH (place, &places->all)
        if (place->path == path && offset - place->offset < place->size && (!found || !place->is_made_up))
            found = place;
    return found;
}

static bool maps_file(const struct wisp_driver_places *places, uint32_t path)
{
    WISP_FOR_EACH (place, &places->all)
        if (place->path == path)
            return true;
    return false;
}

static struct wisp_driver_place *place_of(struct wisp_driver_places *places, const struct wisp_placing *placing,
                                          const struct wisp_oprofile_frame *frame, bool is_caller)
{
    uint32_t path = wisp_cookie_path(placing->jar, frame->cookie);
    if (frame->in_kernel || (frame->cookie && !path))
        return NULL;
    struct wisp_driver_place *place = find_place(places, path, frame->offset);
    /* Nothing shows that a call precedes an address in anonymous memory, and old systems have executable stacks. */
    if (is_caller && !path)
        return place && place->was_sampled ? place : NULL;
    bool is_new_file = path && !maps_file(places, path);
    uint64_t patience = is_caller ? PATIENCE_FOR_CALLER : PATIENCE_FOR_SAMPLE;
    if (!place && places->is_live && (is_new_file || placing->time - places->looked_at >= patience)) {
        look_again(places, placing);
        place = find_place(places, path, frame->offset);
    }
    /* The process has ended, or has unloaded the file. */
    if (!place && path && !maps_file(places, path) && frame->offset < MADE_UP_SIZE)
        place = make_up(places, placing, frame->cookie);
    return place;
}

size_t wisp_places_locate(struct wisp_driver_places *places, const struct wisp_placing *placing,
                          const struct wisp_oprofile_frame *frames, size_t count, uint64_t *addresses)
{
    for (size_t i = 0; i < count; i++) {
        struct wisp_driver_place *place = place_of(places, placing, &frames[i], i > 0);
        if (!place)
            return i;
        place->was_sampled = true;
        addresses[i] = place->start + (frames[i].offset - place->offset);
    }
    return count;
}
