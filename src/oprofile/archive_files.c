#include "oprofile/archive_files.h"

#include <fcntl.h>

#include "base/system.h"
#include "base/text.h"
#include "image/file.h"

#define COPY_BLOCK_SIZE (64 * WISP_KIB)
#define ALL_PERMISSIONS (S_IRWXU | S_IRWXG | S_IRWXO)

static bool fail(const struct wisp_op_query *query, const char *action, const char *path)
{
    return wisp_op_say("%s error: cannot %s %s: %s", query->tool, action, path, strerror(errno));
}

static char *join_inside(struct wisp_op_query *query, const char *folder, const char *path)
{
    char *joined = wisp_op_allocate(query, strlen(folder) + strlen(path) + 1, 1);
    char *const inside = stpcpy(joined, folder);
    char *end = inside;
    for (size_t length = 0; *path; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 2 && wisp_starts_with(path, "..")) {
            end = end > inside ? strrchr(inside, '/') : inside;
            *end = '\0';
        } else if (length > 0) {
            end += sprintf(end, "/%.*s", (int)length, path);
        }
    }
    return joined;
}

const char *wisp_op_prepare_path(struct wisp_op_query *query, const char *folder, const char *path, const char *source)
{
    char *joined = join_inside(query, folder, path);
    for (char *slash = joined; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(joined, ALL_PERMISSIONS) != 0 && errno != EEXIST) {
            fail(query, "create", joined);
            return NULL;
        }
        *slash = '/';
    }
    if (!wisp_op_is_same_file(joined, source))
        return joined;
    wisp_op_say("%s error: %s would be written over itself; name another output directory", query->tool, source);
    return NULL;
}

/* To its real end: a file in /proc has no size, and a recording may be growing. */
static bool copy_bytes(int from, int to)
{
    WISP_SCOPED_MEMORY uint8_t *block = malloc(COPY_BLOCK_SIZE);
    wisp_op_check(block != NULL);
    ssize_t size = 0;
    while ((size = wisp_read_fully(from, block, COPY_BLOCK_SIZE)) > 0)
        if (!wisp_write_fully(to, block, (size_t)size))
            return false;
    return size == 0;
}

bool wisp_op_copy_into(struct wisp_op_query *query, const char *folder, const char *path, const char *source)
{
    const char *target = wisp_op_prepare_path(query, folder, path, source);
    struct wisp_file file = WISP_NO_FILE;
    if (!target)
        return false;
    if (!wisp_file_open(&file, source))
        return fail(query, "read", source);
    unlink(target);
    int fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file.opened.st_mode & ALL_PERMISSIONS);
    const struct timespec times[] = {file.opened.st_atim, file.opened.st_mtim};
    bool is_copied = (fd >= 0 && copy_bytes(file.fd, fd) && futimens(fd, times) == 0) || fail(query, "write", target);
    wisp_file_close(&file);
    if (fd >= 0 && close(fd) != 0 && is_copied)
        return fail(query, "write", target);
    return is_copied;
}

bool wisp_op_write_file(const struct wisp_op_query *query, const char *path, struct wisp_bytes bytes)
{
    FILE *out = fopen(path, "we");
    if (!out)
        return fail(query, "write", path);
    fwrite(bytes.data, 1, bytes.size, out);
    return wisp_op_finish_output(query, out, path);
}
