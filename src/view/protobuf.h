/* Encodes the fields of a protocol buffer. */
#pragma once

#include "base/buffer.h"

/* A value of 0 is the default, and is left out. */
static inline void wisp_protobuf_number(struct wisp_buffer *message, unsigned field, uint64_t value)
{
    if (value == 0)
        return;
    wisp_put_varint(message, field << 3);
    wisp_put_varint(message, value);
}

static inline void wisp_protobuf_bytes(struct wisp_buffer *message, unsigned field, const void *data, size_t size)
{
    wisp_put_varint(message, field << 3 | 2);
    wisp_put_blob(message, data, size);
}

/* Moves in a nested message or a packed list, which is then empty. */
static inline void wisp_protobuf_nest(struct wisp_buffer *message, unsigned field, struct wisp_buffer *inner)
{
    wisp_protobuf_bytes(message, field, inner->data, inner->size);
    message->failed = message->failed || inner->failed;
    inner->size = 0;
}
