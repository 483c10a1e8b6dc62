#include "cli/marker_pipe.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BACKLOG_PAUSE_MICROSECONDS 1000

enum {
    /* A pipe holds 64 KiB. More would let a flood keep the caller from its signals. */
    MOST_READS = 16
};

bool wisp_marker_pipe_open(struct wisp_marker_pipe *pipe, const char *path, struct wisp_error *error)
{
    struct stat status;
    pipe->path = path;
    pipe->is_created = mkfifo(path, S_IRUSR | S_IWUSR) == 0;
    if (!pipe->is_created && errno != EEXIST)
        return wisp_fail_errno(error, "cannot make the FIFO %s", path);
    if (lstat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
        return wisp_fail(error, "%s is there and is no FIFO; give --markers another name", path);
    /* As one of its writers, wisprof never sees it end. */
    pipe->fd = open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    if (pipe->fd < 0 || fstat(pipe->fd, &status) != 0 || fcntl(pipe->fd, F_SETOWN, getpid()) != 0 ||
        fcntl(pipe->fd, F_SETFL, O_NONBLOCK | O_ASYNC) != 0)
        return wisp_fail_errno(error, "cannot open %s", path);
    if (!S_ISFIFO(status.st_mode))
        return wisp_fail(error, "%s was replaced while it was being opened", path);
    if (pipe->is_created)
        wisp_give_to_sudo_user(pipe->fd);
    return true;
}

void wisp_marker_pipe_flush(struct wisp_marker_pipe *pipe, struct wisp_live *live)
{
    char text[WISP_MARKER_SIZE];
    pipe->line[pipe->length] = '\0';
    size_t skipped = wisp_starts_with(pipe->line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    wisp_copy_trimmed(text, sizeof(text), pipe->line + skipped, pipe->length - skipped);
    pipe->length = 0;
    while (live && *text && !wisp_live_ask(live, WISP_REQUEST_MARK, text) && !wisp_live_has_failed(live))
        usleep(BACKLOG_PAUSE_MICROSECONDS);
}

void wisp_marker_pipe_read(struct wisp_marker_pipe *pipe, struct wisp_live *live)
{
    char bytes[4 * WISP_KIB];
    ssize_t count = 0;
    for (int reads = 0; pipe->fd >= 0 && reads < MOST_READS && (count = read(pipe->fd, bytes, sizeof(bytes))) > 0;
         reads++) {
        for (const char *byte = bytes; byte < bytes + count; byte++) {
            if (*byte == '\n' || *byte == '\r')
                wisp_marker_pipe_flush(pipe, live);
            else if (*byte && pipe->length + 1 < sizeof(pipe->line))
                pipe->line[pipe->length++] = *byte;
        }
    }
}

void wisp_marker_pipe_close(struct wisp_marker_pipe *pipe)
{
    if (pipe->is_created)
        unlink(pipe->path);
    wisp_drop_fd(&pipe->fd);
}
