/* Reads a file or a stream from front to back, through a window that grows only as bytes arrive. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Bytes that have arrived and are not yet used. Zero-initialise. */
struct wisp_window {
    struct wisp_buffer buffer;
    size_t start;
};

static inline struct wisp_bytes wisp_window_bytes(const struct wisp_window *window)
{
    const struct wisp_buffer *buffer = &window->buffer;
    return (struct wisp_bytes){buffer->data ? buffer->data + window->start : NULL, buffer->size - window->start};
}

/* Room for `size` more bytes, of which the caller adds those it fills to buffer.size. NULL when out of memory. */
uint8_t *wisp_window_room(struct wisp_window *window, size_t size);

struct wisp_feed {
    int fd;           /* the caller's */
    const char *name; /* for messages */
    bool is_file;
    uint64_t size;        /* of a file */
    uint64_t modified_at; /* of a file, by the wall clock */
    uint64_t offset;      /* of the window's start */
    int failure;          /* the errno that ended it */
    struct wisp_window window;
};

struct wisp_feed wisp_feed_over(int fd, const char *name);
void wisp_feed_free(struct wisp_feed *feed);
/* What lies ahead: at least `size` bytes, unless the input ends. Valid until the next peek. */
struct wisp_bytes wisp_feed_peek(struct wisp_feed *feed, size_t size);
/* False if the input ends first. */
bool wisp_feed_skip(struct wisp_feed *feed, uint64_t size);
/* For a file. */
void wisp_feed_seek(struct wisp_feed *feed, uint64_t offset);
/* Copies an unused stream to `fd`, an empty file, and goes on from there. False with errno. */
bool wisp_feed_spool(struct wisp_feed *feed, int fd);
/* Fails with the offset and the cause. */
bool wisp_feed_fail(const struct wisp_feed *feed, uint64_t offset, const char *cause, struct wisp_error *error);
