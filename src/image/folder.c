#include "image/folder.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"

enum {
    MAX_LINKS = 40
};

/* Puts a link's target in the place of what was walked so far of `left`. */
static bool splice_link(const char *link, const char *rest, char left[PATH_MAX])
{
    char target[PATH_MAX];
    ssize_t length = readlink(link, target, sizeof(target));
    if (length <= 0 || (size_t)length + strlen(rest) >= sizeof(target))
        return false;
    wisp_copy_text(target + length, sizeof(target) - (size_t)length, rest);
    wisp_copy_text(left, PATH_MAX, target);
    return true;
}

static void drop_last_name(char *inside)
{
    char *slash = strrchr(inside, '/');
    if (slash)
        *slash = '\0';
}

bool wisp_folder_resolve(const struct wisp_folder *folder, const char *path, char resolved[PATH_MAX])
{
    char left[PATH_MAX];
    if (strlen(folder->path) + strlen(path) >= PATH_MAX)
        return false;
    wisp_copy_text(left, sizeof(left), path);
    wisp_copy_text(resolved, PATH_MAX, folder->path);
    char *inside = resolved + strlen(resolved);

    int links = 0;
    for (const char *next = left; *(next += strspn(next, "/"));) {
        const char *name = next;
        int length = (int)strcspn(name, "/");
        next += length;
        if (strncmp(name, "..", (size_t)length) == 0) {
            if (length == 2)
                drop_last_name(inside);
            continue;
        }
        size_t used = strlen(resolved);
        struct stat status;
        if ((size_t)snprintf(resolved + used, PATH_MAX - used, "/%.*s", length, name) >= PATH_MAX - used ||
            lstat(resolved, &status) != 0)
            return false;
        if (!S_ISLNK(status.st_mode))
            continue;
        if (++links > MAX_LINKS || !splice_link(resolved, next, left))
            return false;
        next = left;
        *(left[0] == '/' ? inside : resolved + used) = '\0';
    }
    return true;
}

static unsigned type_of(const struct dirent *entry, const char *path)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    return lstat(path, &status) == 0 ? IFTODT(status.st_mode) : DT_UNKNOWN;
}

struct subfolder {
    const char *path;
    unsigned depth;
};

struct subfolders {
    WISP_VECTOR(struct subfolder) all;
};

/* False when out of memory. */
static bool add_entry(struct wisp_folder *folder, const struct subfolder *parent, const struct dirent *entry,
                      struct subfolders *waiting)
{
    char path[PATH_MAX];
    const char *name = entry->d_name;
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, ".git") == 0 ||
        snprintf(path, sizeof(path), "%s%s%s", parent->path, wisp_ends_with(parent->path, "/") ? "" : "/", name) >=
            PATH_MAX)
        return true;
    unsigned type = type_of(entry, path);
    if (type != DT_REG && type != DT_LNK && (type != DT_DIR || parent->depth == WISP_MAX_FOLDER_DEPTH))
        return true;
    const char *kept = wisp_intern_text(&folder->paths, path);
    if (!kept)
        return false;
    if (type == DT_DIR)
        return WISP_PUSH(&waiting->all, (struct subfolder){kept, parent->depth + 1});
    struct wisp_folder_file file = {.path = kept, .name = wisp_base_name(kept), .is_link = type == DT_LNK};
    return WISP_PUSH(&folder->files, file);
}

/* A running system's root has these, which hold no file worth reading and many that are not to be read. */
static bool is_kernel_interface(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 && (status.f_type == PROC_SUPER_MAGIC || status.f_type == SYSFS_MAGIC);
}

static void list_one(struct wisp_folder *folder, struct subfolder subfolder, struct subfolders *waiting)
{
    DIR *stream = is_kernel_interface(subfolder.path) ? NULL : opendir(subfolder.path);
    if (!stream)
        return;
    for (const struct dirent *entry = NULL; !folder->is_cut_short && (entry = readdir(stream));)
        folder->is_cut_short =
            ++folder->entries_seen > WISP_MAX_FOLDER_ENTRIES || !add_entry(folder, &subfolder, entry, waiting);
    closedir(stream);
}

/* Level by level, so that a limit costs only the deepest files. */
void wisp_folder_list(struct wisp_folder *folder)
{
    if (folder->is_listed)
        return;
    folder->is_listed = true;
    struct subfolders waiting = {0};
    list_one(folder, (struct subfolder){folder->path, 0}, &waiting);
    for (size_t i = 0; i < waiting.all.count && !folder->is_cut_short; i++)
        list_one(folder, waiting.all.items[i], &waiting);
    WISP_FREE_VECTOR(&waiting.all);
}

void wisp_folder_free(struct wisp_folder *folder)
{
    WISP_FREE_VECTOR(&folder->files);
    wisp_interner_free(&folder->paths);
}
