#include "source/stored_session.h"

#include <dirent.h>
#include <inttypes.h>

#include "base/text.h"
#include "image/folder.h"

#define FILE_TAG "{root}/"
#define KERNEL_TAG "{kern}/"
#define ANONYMOUS_TAG "{anon:"
#define IMAGE_MARK "/{dep}/"
#define CALLEE_MARK "/{cg}/"

struct parser {
    struct wisp_interner *strings;
    const char *path;
    char parts[PATH_MAX]; /* a copy of the path, cut into pieces */
    bool out_of_memory;
};

static const char *keep(struct parser *parser, const char *text)
{
    const char *kept = wisp_intern_text(parser->strings, text);
    parser->out_of_memory = parser->out_of_memory || !kept;
    return kept;
}

/* Ends the text at the mark, and returns what follows that; NULL if there is no such mark. */
static char *cut_at(char *text, const char *mark)
{
    char *found = strstr(text, mark);
    if (!found)
        return NULL;
    *found = '\0';
    return found + strlen(mark);
}

static bool parse_field(const char *text, int64_t *value)
{
    char *end = NULL;
    *value = strtoll(text, &end, 10);
    if (strcmp(text, "all") != 0)
        return end != text && !*end && *value >= 0;
    *value = WISP_STORED_ALL;
    return true;
}

/* From the right, since an event's name may have dots. */
static bool parse_leaf(struct parser *parser, char *text, struct wisp_stored_leaf *leaf)
{
    for (size_t field = WISP_STORED_FIELD_COUNT; field > 0; field--) {
        char *dot = strrchr(text, '.');
        if (!dot || !parse_field(dot + 1, &leaf->fields[field - 1]))
            return false;
        *dot = '\0';
    }
    leaf->event = keep(parser, text);
    return *text && leaf->event;
}

/* {anon:NAME}/TGID.0xSTART.0xEND */
static bool parse_anonymous(struct parser *parser, char *text, struct wisp_stored_image *image)
{
    char *tgid = cut_at(text, "}/");
    char *start = tgid ? cut_at(tgid, ".") : NULL;
    const char *end = start ? cut_at(start, ".") : NULL;
    if (!end)
        return false;
    char name[PATH_MAX];
    snprintf(name, sizeof(name), "%s (tgid:%s range:%s-%s)", text + strlen(ANONYMOUS_TAG), tgid, start, end);
    *image = (struct wisp_stored_image){keep(parser, name), true, strtoull(start, NULL, 16), NULL};
    snprintf(name, sizeof(name), "%.*s%s.jo", (int)(tgid - parser->parts), parser->path, tgid);
    image->jit_object = keep(parser, name);
    return image->name && image->jit_object;
}

static bool parse_image(struct parser *parser, char *text, struct wisp_stored_image *image)
{
    if (wisp_starts_with(text, ANONYMOUS_TAG))
        return parse_anonymous(parser, text, image);
    if (wisp_starts_with(text, FILE_TAG) || wisp_starts_with(text, KERNEL_TAG))
        image->name = keep(parser, strchr(text, '/'));
    return image->name != NULL;
}

/* APPLICATION/{dep}/IMAGE[/{cg}/CALLEE]/LEAF, from `start` in the path. */
static bool parse_name(struct parser *parser, size_t start, struct wisp_stored_name *name)
{
    wisp_copy_text(parser->parts, sizeof(parser->parts), parser->path);
    char *application = parser->parts + start;
    char *image = cut_at(application, IMAGE_MARK);
    char *last_slash = image ? strrchr(image, '/') : NULL;
    if (!last_slash)
        return false;
    *last_slash = '\0';
    char *callee = cut_at(image, CALLEE_MARK);
    *name = (struct wisp_stored_name){.path = keep(parser, parser->path)};
    return parse_leaf(parser, last_slash + 1, &name->leaf) && parse_image(parser, application, &name->application) &&
           parse_image(parser, image, &name->image) && (!callee || parse_image(parser, callee, &name->callee));
}

static bool add_file(struct wisp_stored_session *session, struct parser *parser, size_t start)
{
    const char *inside = parser->path + start;
    struct wisp_stored_name name;
    if (!strchr(inside, '/') && wisp_ends_with(inside, ".wisp"))
        return WISP_PUSH(&session->recordings, keep(parser, parser->path));
    if (parse_name(parser, start, &name))
        return WISP_PUSH(&session->files, name);
    session->other_files++;
    return true;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct wisp_folder_file *)left)->path, ((const struct wisp_folder_file *)right)->path);
}

bool wisp_stored_list(struct wisp_stored_session *session, const char *folder, struct wisp_interner *strings)
{
    DIR *readable = opendir(folder);
    if (!readable)
        return false;
    closedir(readable);

    struct wisp_folder listing = {.path = folder};
    wisp_folder_list(&listing);
    WISP_SORT(&listing.files, compare_paths);
    struct parser parser = {.strings = strings};
    WISP_FOR_EACH (file, &listing.files) {
        parser.path = file->path;
        size_t start = strlen(folder) + strspn(file->path + strlen(folder), "/");
        if (!add_file(session, &parser, start))
            parser.out_of_memory = true;
    }
    bool is_cut_short = listing.is_cut_short;
    wisp_folder_free(&listing);
    errno = is_cut_short ? E2BIG : ENOMEM;
    return !parser.out_of_memory && !is_cut_short;
}

void wisp_stored_session_free(struct wisp_stored_session *session)
{
    WISP_FREE_VECTOR(&session->files);
    WISP_FREE_VECTOR(&session->recordings);
    session->other_files = 0;
}
