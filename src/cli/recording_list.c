#include "cli/recording_list.h"

#include <dirent.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/text.h"
#include "pipeline/session.h"

/* Not FILE.old, which `record` keeps of an earlier build, nor a hidden file. */
static bool names_recording(const char *name)
{
    const char *extension = strrchr(name, '.');
    return name[0] != '.' && extension && (strcasecmp(extension, ".wisp") == 0 || strcasecmp(extension, ".data") == 0);
}

static bool add_path(struct wisp_recording_list *list, const char *folder, const char *name)
{
    char *path = NULL;
    if (asprintf(&path, "%s%s%s", folder, !*folder || wisp_ends_with(folder, "/") ? "" : "/", name) < 0)
        return false;
    if (WISP_PUSH(list, path))
        return true;
    free(path);
    return false;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* An OProfile session is a folder too, and is one recording. */
static bool is_session(const char *name)
{
    return strcmp(name, "samples") == 0 || strcmp(name, "{root}") == 0 || strcmp(name, "{kern}") == 0;
}

bool wisp_list_recordings(struct wisp_recording_list *list, const char *path, struct wisp_error *error)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISDIR(status.st_mode) || wisp_is_session(path))
        return add_path(list, "", path) || wisp_fail_memory(error);
    DIR *folder = opendir(path);
    if (!folder)
        return wisp_fail_errno(error, "cannot list %s", path);
    size_t first = list->count;
    bool had_memory = true;
    bool holds_session = false;
    for (const struct dirent *entry = NULL; had_memory && (entry = readdir(folder));) {
        holds_session = holds_session || is_session(entry->d_name);
        had_memory = !names_recording(entry->d_name) || add_path(list, path, entry->d_name);
    }
    closedir(folder);
    if (!had_memory || (list->count == first && holds_session && !add_path(list, "", path)))
        return wisp_fail_memory(error);
    if (list->count == first)
        return wisp_fail(error, "the folder %s holds no recordings; their names must end in .wisp or .data", path);
    qsort((void *)(list->items + first), list->count - first, sizeof(*list->items), compare_paths);
    return true;
}

void wisp_recording_list_free(struct wisp_recording_list *list)
{
    WISP_FOR_EACH (path, list)
        free(*path);
    WISP_FREE_VECTOR(list);
}
