#include "profile/source_file.h"

#include <limits.h>

#include "base/system.h"
#include "base/text.h"
#include "image/file.h"

#define MAX_SOURCE_MIB 256U
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct search {
    struct wisp_file file;
    char path[PATH_MAX];
    char unreadable[PATH_MAX]; /* the first that is there and does not open */
    int reason;
};

static bool try_path(struct search *search, const char *folder, const char *rest)
{
    bool needs_slash = *folder && *rest && !wisp_ends_with(folder, "/");
    if (snprintf(search->path, PATH_MAX, "%s%s%s", folder, needs_slash ? "/" : "", rest) >= PATH_MAX)
        return false;
    if (wisp_file_open(&search->file, search->path))
        return true;
    if (errno != ENOENT && errno != ENOTDIR && !search->reason) {
        search->reason = errno;
        wisp_copy_text(search->unreadable, PATH_MAX, search->path);
    }
    return false;
}

static const char *without_dot(const char *path)
{
    return wisp_starts_with(path, "./") ? path + strlen("./") : path;
}

/* OLD matches whole components only. An empty one, or ".", matches every relative path. */
static bool try_map(struct search *search, const char *map, const char *path)
{
    const char *old = wisp_starts_with(map, ".=") ? map + 1 : without_dot(map);
    const char *equals = strchr(old, '=');
    if (!equals)
        return false;
    size_t length = (size_t)(equals - old);
    while (length > 0 && old[length - 1] == '/')
        length--;
    if (strncmp(path, old, length) != 0)
        return false;
    const char *rest = path + length;
    bool matches = old == equals ? *rest != '/' : *rest == '/' || *rest == '\0';
    return matches && try_path(search, equals + 1, rest + (*rest == '/'));
}

/* The longest tail that any folder has wins. */
static bool try_tails(struct search *search, const struct wisp_source_paths *paths, const char *path)
{
    for (const char *tail = path; tail; tail = strchr(tail, '/')) {
        tail += strspn(tail, "/");
        for (size_t i = 0; i < paths->folder_count; i++)
            if (try_path(search, paths->folders[i], tail))
                return true;
    }
    return false;
}

static bool find(struct search *search, const struct wisp_source_paths *paths, const char *path)
{
    for (size_t i = 0; i < paths->map_count; i++)
        if (try_map(search, paths->maps[i], without_dot(path)))
            return true;
    return try_path(search, "", path) || try_tails(search, paths, path);
}

/* As for compilers, a line ends at LF, CRLF or a lone CR. */
static bool split_lines(struct wisp_source_file *file, size_t size)
{
    char *end = file->text + size;
    char *at = file->text + (wisp_starts_with(file->text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    while (at < end) {
        if (!WISP_PUSH(&file->lines, at))
            return false;
        for (; at < end && *at != '\n' && *at != '\r'; at++)
            if (*at == '\0')
                *at = ' ';
        size_t ending = at[0] == '\r' && at[1] == '\n' ? 2 : 1;
        *at = '\0';
        at += ending;
    }
    return true;
}

static bool fail_search(const struct search *search, const char *path, struct wisp_error *error)
{
    errno = search->reason;
    if (search->reason)
        return wisp_fail_errno(error, "cannot read the source file %s", search->unreadable);
    return wisp_fail(error, "the source file %.280s was not found; add --source-dir DIR or --source-map OLD=NEW", path);
}

bool wisp_source_file_read(struct wisp_source_file *file, const char *compiled_path,
                           const struct wisp_source_paths *paths, struct wisp_error *error)
{
    struct search search = {.file = WISP_NO_FILE};
    if (!find(&search, paths, compiled_path))
        return fail_search(&search, compiled_path, error);
    uint64_t size = search.file.size;
    file->changed_at = wisp_timespec_ns(search.file.opened.st_mtim);
    file->text = (char *)wisp_file_load(&search.file, 0, size, MAX_SOURCE_MIB * WISP_MIB);
    wisp_file_close(&search.file);
    if (size > MAX_SOURCE_MIB * WISP_MIB)
        return wisp_fail(error, "the source file %s is larger than %u MiB", search.path, MAX_SOURCE_MIB);
    if (!file->text)
        return wisp_fail(error, "cannot read all of the source file %s", search.path);
    file->path = strdup(search.path);
    return (file->path && split_lines(file, (size_t)size)) || wisp_fail_memory(error);
}

void wisp_source_file_free(struct wisp_source_file *file)
{
    free(file->path);
    free(file->text);
    WISP_FREE_VECTOR(&file->lines);
    *file = (struct wisp_source_file){0};
}
