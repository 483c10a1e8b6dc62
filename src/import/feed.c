#include "import/feed.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/system.h"

#define READ_SIZE (128 * WISP_KIB)

uint8_t *wisp_window_room(struct wisp_window *window, size_t size)
{
    struct wisp_buffer *buffer = &window->buffer;
    if (window->start > 0) {
        buffer->size -= window->start;
        memmove(buffer->data, buffer->data + window->start, buffer->size);
        window->start = 0;
    }
    uint8_t *room = wisp_buffer_extend(buffer, size);
    if (room)
        buffer->size -= size;
    return room;
}

struct wisp_feed wisp_feed_over(int fd, const char *name)
{
    struct wisp_feed feed = {.fd = fd, .name = name};
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0) {
        feed.is_file = true;
        feed.size = (uint64_t)status.st_size;
        feed.modified_at = wisp_timespec_ns(status.st_mtim);
    }
    return feed;
}

void wisp_feed_free(struct wisp_feed *feed)
{
    wisp_buffer_free(&feed->window.buffer);
}

static bool read_more(struct wisp_feed *feed)
{
    uint64_t next = feed->offset + wisp_window_bytes(&feed->window).size;
    if (feed->failure || (feed->is_file && next >= feed->size))
        return false;
    uint8_t *room = wisp_window_room(&feed->window, READ_SIZE);
    if (!room) {
        feed->failure = ENOMEM;
        return false;
    }
    ssize_t size = 0;
    do
        size = feed->is_file ? pread(feed->fd, room, READ_SIZE, (off_t)next) : read(feed->fd, room, READ_SIZE);
    while (size < 0 && errno == EINTR);
    if (size < 0)
        feed->failure = errno;
    else
        feed->window.buffer.size += (size_t)size;
    return size > 0;
}

struct wisp_bytes wisp_feed_peek(struct wisp_feed *feed, size_t size)
{
    while (wisp_window_bytes(&feed->window).size < size && read_more(feed))
        continue;
    return wisp_window_bytes(&feed->window);
}

void wisp_feed_seek(struct wisp_feed *feed, uint64_t offset)
{
    feed->window.start = feed->window.buffer.size = 0;
    feed->offset = WISP_MIN(offset, feed->size);
}

bool wisp_feed_skip(struct wisp_feed *feed, uint64_t size)
{
    if (feed->is_file && size > wisp_window_bytes(&feed->window).size) {
        bool is_there = feed->offset <= feed->size && size <= feed->size - feed->offset;
        wisp_feed_seek(feed, is_there ? feed->offset + size : feed->size);
        return is_there;
    }
    while (size > 0) {
        size_t there = wisp_feed_peek(feed, 1).size;
        size_t part = (size_t)WISP_MIN(size, there);
        if (part == 0)
            return false;
        feed->window.start += part;
        feed->offset += part;
        size -= part;
    }
    return true;
}

bool wisp_feed_spool(struct wisp_feed *feed, int fd)
{
    for (struct wisp_bytes part = wisp_feed_peek(feed, 1); part.size > 0; part = wisp_feed_peek(feed, 1)) {
        if (!wisp_write_fully(fd, part.data, part.size))
            return false;
        wisp_feed_skip(feed, part.size);
    }
    feed->fd = fd;
    feed->is_file = true;
    feed->size = feed->offset;
    wisp_feed_seek(feed, 0);
    return true;
}

bool wisp_feed_fail(const struct wisp_feed *feed, uint64_t offset, const char *cause, struct wisp_error *error)
{
    return wisp_fail(error, "%s is damaged at offset %" PRIu64 ": %s", feed->name, offset, cause);
}
