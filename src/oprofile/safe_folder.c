#include "oprofile/safe_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "recording/output.h"

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define FOLDER_MODE 0755
#define FILE_MODE 0644
#define ANYONE ((uid_t)-1)

enum {
    MOST_LINKS = 16,
    DEEPEST_TREE = 512
};

bool wisp_folder_each(int folder, bool (*visit)(void *context, int folder, const char *name), void *context)
{
    int fd = openat(folder, ".", FOLDER_FLAGS);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    if (!listing) {
        wisp_drop_fd(&fd);
        return false;
    }
    bool goes_on = true;
    for (const struct dirent *entry; goes_on && (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            goes_on = visit(context, folder, entry->d_name);
    int cause = errno;
    closedir(listing);
    errno = cause;
    return goes_on;
}

static bool refuse_any(void *context, int folder, const char *name)
{
    (void)context, (void)folder, (void)name;
    return false;
}

/* The folder's owner can swap a link at any moment, so a link's own owner counts only where nobody else can. */
static uid_t maker_of_link(int folder, const struct stat *link)
{
    struct stat parent;
    if (fstat(folder, &parent) != 0)
        return ANYONE;
    if (parent.st_uid != 0 || !(parent.st_mode & (S_IWGRP | S_IWOTH)))
        return parent.st_uid;
    return parent.st_mode & S_ISVTX ? link->st_uid : ANYONE;
}

struct walk {
    bool may_create, trusts_users;
    unsigned links;
};

static int walk_path(struct walk *walk, int start, const char *path);

/* NOLINTNEXTLINE(misc-no-recursion): MOST_LINKS bounds it */
static int follow_link(struct walk *walk, int folder, const char *name, const struct stat *link)
{
    char target[PATH_MAX] = "";
    uid_t maker = maker_of_link(folder, link);
    bool may_create = walk->may_create;
    bool may_follow = ++walk->links <= MOST_LINKS && (maker == 0 || walk->trusts_users) &&
                      readlinkat(folder, name, target, sizeof(target) - 1) > 0;
    walk->may_create = may_create && maker == 0;
    WISP_SCOPED_FD fd = may_follow ? walk_path(walk, folder, target) : -1;
    walk->may_create = may_create;
    struct stat reached;
    if (may_follow && (maker == 0 || (fd >= 0 && fstat(fd, &reached) == 0 && reached.st_uid == maker)))
        return wisp_take_fd(&fd);
    errno = ELOOP;
    return -1;
}

/* A folder on the way, such as /var/lib, stays root's unless it lies in a user's. */
static void hand_over(int parent, int made, bool is_last)
{
    struct stat above;
    if (!wisp_folder_each(made, refuse_any, NULL))
        return; /* another has been put in its place */
    if (is_last || (fstat(parent, &above) == 0 && above.st_uid != 0))
        wisp_give_to_sudo_user(made);
    else
        fchmod(made, FOLDER_MODE);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int step(struct walk *walk, int folder, const char *name, bool is_last)
{
    bool is_root = geteuid() == 0;
    bool is_made = walk->may_create && mkdirat(folder, name, FOLDER_MODE) == 0;
    int cause = walk->may_create && !is_made ? errno : ENOENT;
    int fd = openat(folder, name, FOLDER_FLAGS | (is_root ? O_NOFOLLOW : 0));
    if (fd >= 0 && is_made && is_root)
        hand_over(folder, fd, is_last);
    if (fd >= 0)
        return fd;
    cause = errno == ENOENT ? cause : errno;
    struct stat link;
    if (is_root && fstatat(folder, name, &link, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(link.st_mode))
        return follow_link(walk, folder, name, &link);
    errno = cause;
    return -1;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int walk_path(struct walk *walk, int start, const char *path)
{
    int folder = openat(start, *path == '/' ? "/" : ".", FOLDER_FLAGS);
    for (path += strspn(path, "/"); folder >= 0 && *path;) {
        size_t length = strcspn(path, "/");
        WISP_SCOPED_MEMORY char *name = strndup(path, length);
        WISP_SCOPED_FD parent = folder;
        path += length + strspn(path + length, "/");
        folder = name ? step(walk, parent, name, !*path) : -1;
    }
    return folder;
}

int wisp_folder_open(const char *path, bool may_create)
{
    /* A user may pass through folders that they cannot read, and needs no guard against themselves. */
    if (geteuid() != 0 && may_create)
        mkdir(path, FOLDER_MODE);
    int fd = geteuid() != 0 ? open(path, FOLDER_FLAGS) : -1;
    return fd >= 0 ? fd : walk_path(&(struct walk){.may_create = may_create, .trusts_users = true}, AT_FDCWD, path);
}

int wisp_folder_enter(int folder, const char *name, bool may_create)
{
    return folder < 0 ? -1 : step(&(struct walk){.may_create = may_create}, folder, name, true);
}

int wisp_folder_create_file(int folder, const char *name)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, FILE_MODE);
    if (fd >= 0)
        wisp_give_to_sudo_user(fd);
    return fd;
}

bool wisp_folder_write_line(int folder, const char *name, const char *line)
{
    unlinkat(folder, name, 0);
    WISP_SCOPED_FD fd = wisp_folder_create_file(folder, name);
    return fd >= 0 && dprintf(fd, "%s\n", line) > 0;
}

static bool remove_entry(void *context, int folder, const char *name)
{
    unsigned depth = *(unsigned *)context + 1;
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return true;
    if ((errno != EISDIR && errno != EPERM) || depth > DEEPEST_TREE)
        return false;
    WISP_SCOPED_FD inner = openat(folder, name, FOLDER_FLAGS | O_NOFOLLOW);
    return inner >= 0 && wisp_folder_each(inner, remove_entry, &depth) && unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

bool wisp_folder_remove(int folder, const char *name)
{
    return remove_entry(&(unsigned){0}, folder, name);
}

bool wisp_folder_fail(struct wisp_error *error, const char *path)
{
    bool is_link = errno == ELOOP;
    wisp_finding_init(&error->finding, WISP_WRITE_FAILED, "cannot use the session directory %s: %s", path,
                      is_link ? "a symbolic link to it or in it may have been planted by a user" : strerror(errno));
    wisp_finding_set_consequence(&error->finding, "%s", "");
    wisp_finding_set_fix(&error->finding, "%s, or name another with --session-dir",
                         is_link ? "remove the link, name the folder that it leads to"
                                 : "make it a writable folder with free space");
    return false;
}
