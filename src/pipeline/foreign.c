#include "pipeline/foreign.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "base/system.h"
#include "image/download.h"
#include "import/folded.h"
#include "import/perf.h"
#include "recording/format.h"

#define FILE_IN_FOLDER "data"

enum {
    MAGIC_SIZE = 8
};

bool wisp_is_perf_folder(const char *path)
{
    char joined[PATH_MAX];
    uint8_t start[MAGIC_SIZE];
    struct wisp_file file = WISP_NO_FILE;
    bool is_perf = snprintf(joined, sizeof(joined), "%s/" FILE_IN_FOLDER, path) < PATH_MAX &&
                   wisp_file_open(&file, joined) && wisp_file_read(&file, 0, start, sizeof(start)) &&
                   wisp_is_perf_data((struct wisp_bytes){start, sizeof(start)});
    wisp_file_close(&file);
    return is_perf;
}

static ssize_t peek_in_pipe(int fd, uint8_t *start, size_t size)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    WISP_SCOPED_FD out = ends[0];
    WISP_SCOPED_FD in = ends[1];
    ssize_t copied = TEMP_FAILURE_RETRY(tee(fd, in, size, 0));
    return copied > 0 ? wisp_read_fully(out, start, (size_t)copied) : copied;
}

/* Takes nothing from the input. What cannot be looked at is left to the reader of recordings. */
static bool may_be_recording(int fd, const struct stat *status)
{
    uint8_t start[MAGIC_SIZE];
    ssize_t size = -1;
    if (S_ISFIFO(status->st_mode))
        size = peek_in_pipe(fd, start, sizeof(start));
    else if (S_ISSOCK(status->st_mode))
        size = recv(fd, start, sizeof(start), MSG_PEEK);
    else if (S_ISREG(status->st_mode))
        size = pread(fd, start, sizeof(start), lseek(fd, 0, SEEK_CUR));
    return size <= 0 || memcmp(start, WISP_FILE_MAGIC, (size_t)size) == 0;
}

static bool convert_perf(struct wisp_feed *feed, int folder, const struct wisp_symbol_paths *paths,
                         struct wisp_writer *writer, struct wisp_error *error)
{
    struct wisp_builds builds = {0};
    bool is_converted = wisp_builds_init(&builds, paths, error);
    struct wisp_places places = {builds.folders.items, builds.folders.count, paths->vmlinux};
    is_converted = is_converted && wisp_import_perf(feed, folder, &places, writer, error);
    wisp_builds_free(&builds);
    return is_converted;
}

static bool convert(struct wisp_feed *feed, int folder, const struct wisp_symbol_paths *paths, int out,
                    struct wisp_error *error)
{
    struct wisp_writer *writer = wisp_writer_new(out);
    if (!writer)
        return wisp_fail_memory(error);
    wisp_writer_let_tables_grow(writer);
    bool is_converted = wisp_is_perf_data(wisp_feed_peek(feed, MAGIC_SIZE))
                            ? convert_perf(feed, folder, paths, writer, error)
                            : wisp_import_folded(feed, writer, error);
    errno = wisp_writer_failure(writer);
    if (errno || lseek(out, 0, SEEK_SET) != 0)
        is_converted = wisp_fail_errno(error, "cannot write a temporary file; set TMPDIR to a place with room");
    errno = feed->failure;
    if (errno)
        is_converted = wisp_fail_errno(error, "cannot read %s", feed->name);
    wisp_writer_free(writer);
    return is_converted;
}

bool wisp_convert_foreign(struct wisp_opened_input *input, const struct wisp_symbol_paths *paths,
                          struct wisp_error *error)
{
    static const struct wisp_symbol_paths no_paths;
    struct stat status;
    if (fstat(input->fd, &status) != 0)
        return wisp_fail_errno(error, "cannot read %s", input->name);
    WISP_SCOPED_FD folder = -1;
    if (S_ISDIR(status.st_mode)) {
        folder = wisp_take_fd(&input->fd);
        input->fd = openat(folder, FILE_IN_FOLDER, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (input->fd < 0)
            return wisp_fail_errno(error, "cannot read %s", input->name);
    } else if (may_be_recording(input->fd, &status)) {
        return true;
    }
    WISP_SCOPED_FD out = wisp_open_scratch_file(".");
    if (out < 0)
        return wisp_fail_errno(error, "cannot make a temporary file; set TMPDIR");

    struct wisp_feed feed = wisp_feed_over(input->fd, input->name);
    paths = paths ? paths : &no_paths;
    bool is_converted = convert(&feed, folder, paths, out, error);
    wisp_feed_free(&feed);
    wisp_release_freed_memory();
    const char *servers = getenv(WISP_DOWNLOAD_SERVERS);
    input->has_all_names = paths->sysroot_count == 0 && !paths->vmlinux && !(servers && *servers);
    wisp_drop_fd(&input->fd);
    input->fd = wisp_take_fd(&out);
    snprintf(input->own_path, sizeof(input->own_path), "/proc/self/fd/%d", input->fd);
    input->path = input->own_path;
    return is_converted;
}
