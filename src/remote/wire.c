#include "remote/wire.h"

#include <signal.h>
#include <string.h>

enum {
    ESCAPE = 0x1d,
    MARK = 0x1e,
    ESCAPED_BIT = 0x40,
    FRAMING_SIZE = 3
};

const int wisp_wire_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, 0};

void wisp_put_frame(struct wisp_buffer *buffer, int kind, const void *data, size_t size)
{
    uint8_t *out = wisp_buffer_extend(buffer, 2 * size + FRAMING_SIZE);
    if (!out)
        return;
    *out++ = MARK;
    *out++ = (uint8_t)kind;
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = ((const uint8_t *)data)[i];
        bool is_special = byte == '\n' || byte == '\r' || byte == ESCAPE || byte == MARK;
        if (is_special)
            *out++ = ESCAPE;
        *out++ = is_special ? byte ^ ESCAPED_BIT : byte;
    }
    *out++ = '\n';
    buffer->size = (size_t)(out - buffer->data);
}

bool wisp_wire_fill(struct wisp_wire *wire)
{
    size_t kept = wire->end - wire->start;
    if (kept == sizeof(wire->bytes)) /* no frame is that long */
        kept = 0;
    memmove(wire->bytes, wire->bytes + wire->start, kept);
    ssize_t count = read(wire->fd, wire->bytes + kept, sizeof(wire->bytes) - kept);
    wire->start = 0;
    wire->end = kept + (size_t)WISP_MAX(count, 0);
    return count > 0 || (count < 0 && (errno == EINTR || errno == EAGAIN));
}

/* In place. Returns the new end. */
static uint8_t *unescape(uint8_t *start, const uint8_t *end)
{
    uint8_t *out = start;
    for (const uint8_t *in = start; in < end; in++)
        *out++ = *in == ESCAPE && in + 1 < end ? *++in ^ ESCAPED_BIT : *in;
    return out;
}

bool wisp_wire_next(struct wisp_wire *wire, struct wisp_wire_frame *frame)
{
    uint8_t *start = wire->bytes + wire->start;
    uint8_t *end = memchr(start, '\n', wire->end - wire->start);
    if (!end)
        return false;
    wire->start = (size_t)(end + 1 - wire->bytes);
    while (end > start && end[-1] == '\r')
        end--;
    uint8_t *mark = memrchr(start, MARK, (size_t)(end - start));
    frame->kind = mark && mark + 1 < end ? mark[1] : 0;
    if (frame->kind) {
        start = mark + 2;
        end = unescape(start, end);
    }
    *end = '\0';
    frame->data = start;
    frame->size = (size_t)(end - start);
    return true;
}
