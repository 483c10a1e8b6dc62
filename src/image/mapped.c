#include "image/mapped.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

enum {
    PROC_PREFIX_SIZE = 64,
    INIT_PID = 1
};

/* On these, stat gives a device (and on overlayfs at times an inode) other than the one that a mapping shows. */
static bool hides_identity(const struct wisp_file *file, bool *is_overlay)
{
    struct statfs system;
    if (fstatfs(file->fd, &system) != 0)
        return false;
    *is_overlay = (uint32_t)system.f_type == OVERLAYFS_SUPER_MAGIC;
    return *is_overlay || (uint32_t)system.f_type == BTRFS_SUPER_MAGIC;
}

static bool is_the_mapped_file(const struct wisp_mapped_file *mapped, const struct wisp_file *file, bool in_own_view)
{
    const struct wisp_file_identity *wanted = &mapped->identity;
    const struct stat *found = &file->opened;
    /* Where identity cannot decide, take what was in place all along and would be no secret if it were the wrong one.
     */
    bool plausible = in_own_view && (found->st_mode & S_IROTH) &&
                     (!mapped->mapped_at || wisp_timespec_ns(found->st_ctim) <= mapped->mapped_at);
    if (wanted->inode == 0)
        return plausible;
    if (found->st_ino == wanted->inode && major(found->st_dev) == wanted->major &&
        minor(found->st_dev) == wanted->minor)
        return true;
    bool is_overlay = false;
    return hides_identity(file, &is_overlay) &&
           ((uint32_t)found->st_ino == (uint32_t)wanted->inode || (is_overlay && plausible && mapped->mapped_at));
}

/* A time in the future says nothing: boards often run with their clock unset. */
static bool was_overwritten(const struct wisp_mapped_file *mapped, const struct wisp_file *file)
{
    uint64_t written_at = wisp_timespec_ns(file->opened.st_mtim);
    return mapped->mapped_at && written_at > mapped->mapped_at && written_at <= wisp_clock_ns(CLOCK_REALTIME);
}

static enum wisp_mapped_result try_path(const struct wisp_mapped_file *mapped, const char *path, bool in_own_view,
                                        struct wisp_file *file)
{
    if (!wisp_file_open(file, path))
        return file->opened.st_ino == mapped->identity.inode && S_ISREG(file->opened.st_mode) ? WISP_MAPPED_UNREADABLE
                                                                                              : WISP_MAPPED_GONE;
    enum wisp_mapped_result result = WISP_MAPPED_GONE;
    if (is_the_mapped_file(mapped, file, in_own_view))
        result = was_overwritten(mapped, file) ? WISP_MAPPED_OVERWRITTEN : WISP_MAPPED_OPEN;
    if (result != WISP_MAPPED_OPEN)
        wisp_file_close(file);
    return result;
}

enum wisp_mapped_result wisp_open_mapped_file(const struct wisp_mapped_file *mapped, struct wisp_file *file)
{
    char path[PROC_PREFIX_SIZE + PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root%s", mapped->pid, mapped->path);
    enum wisp_mapped_result result = try_path(mapped, path, true, file);
    if (result == WISP_MAPPED_GONE) {
        /* For a process that has ended, and for the paths in /proc/PID/maps of one in a chroot. */
        snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root/", mapped->pid);
        bool has_ended = access(path, F_OK) != 0;
        result = try_path(mapped, mapped->path, has_ended && mapped->identity.inode == 0, file);
    }
    if (result == WISP_MAPPED_GONE) {
        snprintf(path, sizeof(path), "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, mapped->pid, mapped->start,
                 mapped->end);
        result = try_path(mapped, path, false, file);
    }
    if (result == WISP_MAPPED_GONE) {
        snprintf(path, sizeof(path), "/proc/%" PRIu32 "/exe", mapped->pid);
        result = try_path(mapped, path, false, file);
    }
    /* A recorder of the boot stays behind in the initramfs, and only init may be left to show the real root. */
    const uint32_t viewers[] = {mapped->parent_pid, INIT_PID};
    for (size_t i = 0; i < WISP_COUNT_OF(viewers) && result == WISP_MAPPED_GONE; i++) {
        snprintf(path, sizeof(path), "/proc/%" PRIu32 "/root%s", viewers[i], mapped->path);
        result = try_path(mapped, path, false, file);
    }
    return result;
}
