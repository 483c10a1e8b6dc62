#include "recording/output.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/system.h"
#include "base/users.h"

#define OLDER_SUFFIX WISP_OLD_SUFFIX ".tmp"

static bool fail_to_create(struct wisp_error *error, const char *path)
{
    wisp_finding_init(&error->finding, WISP_WRITE_FAILED, "cannot create %s: %s", path, strerror(errno));
    wisp_finding_set_consequence(&error->finding, "nothing was recorded");
    wisp_finding_set_fix(&error->finding, "name a file in a folder that you can write to, with -o");
    return false;
}

void wisp_give_to_sudo_user(int fd)
{
    unsigned long user = 0;
    unsigned long group = 0;
    if (geteuid() != 0 || !wisp_sudo_id("SUDO_UID", &user))
        return;
    /* File systems such as FAT have no owners to set. The recording is as good there. */
    if (fchown(fd, (uid_t)user, wisp_sudo_id("SUDO_GID", &group) ? (gid_t)group : (gid_t)-1) != 0)
        errno = 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* /dev/stdout and /dev/fd/N lead to a file that the caller has opened for this purpose. */
static bool names_own_descriptor(const char *path)
{
    static const char folder[] = "/dev/fd/";
    return strcmp(path, "/dev/stdout") == 0 ||
           (strncmp(path, folder, strlen(folder)) == 0 && !strchr(path + strlen(folder), '/'));
}

static bool open_existing(struct wisp_output *output, const struct stat *seen, struct wisp_error *error)
{
    bool follow = S_ISLNK(seen->st_mode);
    if (follow && !names_own_descriptor(output->path))
        return wisp_fail(error, "%s is a symbolic link, which someone else may have planted; name the file itself",
                         output->path);
    if (S_ISFIFO(seen->st_mode) && !wisp_is_trusted_user(seen->st_uid))
        return wisp_fail(error, "%s is another user's FIFO, and they could read the recording; name another file",
                         output->path);
    output->fd = open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY | (follow ? 0 : O_NOFOLLOW));
    struct stat opened;
    if (output->fd < 0 || fstat(output->fd, &opened) != 0)
        return fail_to_create(error, output->path);
    if (follow || is_same_file(seen, &opened))
        return true;
    wisp_drop_fd(&output->fd);
    return wisp_fail(error, "%s was replaced while it was being opened", output->path);
}

static bool add_suffix(const char *path, const char *suffix, char longer[PATH_MAX])
{
    errno = ENAMETOOLONG;
    return snprintf(longer, PATH_MAX, "%s%s", path, suffix) < PATH_MAX;
}

static bool rename_by_suffix(const char *path, const char *from_suffix, const char *to_suffix)
{
    char from[PATH_MAX];
    char to[PATH_MAX];
    struct stat seen;
    if (!add_suffix(path, from_suffix, from) || !add_suffix(path, to_suffix, to) || lstat(from, &seen) != 0)
        return false;
    errno = EISDIR;
    return !S_ISDIR(seen.st_mode) && rename(from, to) == 0;
}

bool wisp_output_begin(struct wisp_output *output, const char *path, struct wisp_error *error)
{
    *output = (struct wisp_output){.fd = wisp_reopen_own_pipe(path), .path = path};
    if (output->fd >= 0)
        return true;
    if (strcmp(path, "-") == 0) {
        output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        return output->fd >= 0 || wisp_fail_errno(error, "cannot use standard output");
    }

    struct stat seen;
    bool is_there = lstat(path, &seen) == 0;
    if (is_there && !S_ISREG(seen.st_mode))
        return open_existing(output, &seen, error);
    output->kept_older = is_there && rename_by_suffix(path, WISP_OLD_SUFFIX, OLDER_SUFFIX);
    output->kept_old = is_there && rename_by_suffix(path, "", WISP_OLD_SUFFIX);
    if (output->kept_old == is_there)
        output->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (output->fd < 0) {
        int cause = errno;
        wisp_output_discard(output);
        errno = cause;
        return fail_to_create(error, path);
    }
    output->created = true;
    wisp_give_to_sudo_user(output->fd);
    return true;
}

void wisp_output_confirm(struct wisp_output *output)
{
    char older[PATH_MAX];
    if (output->kept_older && add_suffix(output->path, OLDER_SUFFIX, older))
        unlink(older);
    output->kept_older = false;
}

bool wisp_output_open(struct wisp_output *output, const char *path, struct wisp_error *error)
{
    bool is_open = wisp_output_begin(output, path, error);
    wisp_output_confirm(output);
    return is_open;
}

void wisp_output_discard(struct wisp_output *output)
{
    wisp_drop_fd(&output->fd);
    if (output->created)
        unlink(output->path);
    if (output->kept_old)
        rename_by_suffix(output->path, WISP_OLD_SUFFIX, "");
    if (output->kept_older)
        rename_by_suffix(output->path, OLDER_SUFFIX, WISP_OLD_SUFFIX);
    output->created = output->kept_old = output->kept_older = false;
}
