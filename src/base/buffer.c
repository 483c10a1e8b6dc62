#include "base/buffer.h"

#include "base/vector.h"

void *wisp_buffer_extend(struct wisp_buffer *buffer, size_t size)
{
    size_t wanted = 0;
    if (buffer->failed || __builtin_add_overflow(buffer->size, size, &wanted) ||
        ((wanted > buffer->capacity || !buffer->data) &&
         !wisp_vector_grow((void *)&buffer->data, &buffer->capacity, wanted, 1))) {
        buffer->failed = true;
        return NULL;
    }
    uint8_t *added = buffer->data + buffer->size;
    buffer->size = wanted;
    return added;
}

void wisp_put_bytes(struct wisp_buffer *buffer, const void *data, size_t size)
{
    void *added = size ? wisp_buffer_extend(buffer, size) : NULL;
    if (added)
        memcpy(added, data, size);
}

void wisp_put_fixed(struct wisp_buffer *buffer, uint64_t value, size_t width)
{
    uint8_t *added = wisp_buffer_extend(buffer, width);
    for (size_t i = 0; added && i < width; i++, value >>= 8)
        added[i] = (uint8_t)value;
}

void wisp_put_varint(struct wisp_buffer *buffer, uint64_t value)
{
    uint8_t *next = wisp_buffer_extend(buffer, WISP_MAX_VARINT_SIZE);
    if (!next)
        return;
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    buffer->size = (size_t)(next - buffer->data);
}

void wisp_put_zigzag(struct wisp_buffer *buffer, uint64_t difference)
{
    wisp_put_varint(buffer, difference << 1 ^ (0 - (difference >> 63)));
}

void wisp_put_blob(struct wisp_buffer *buffer, const void *data, size_t size)
{
    wisp_put_varint(buffer, size);
    wisp_put_bytes(buffer, data, size);
}

void wisp_buffer_free(struct wisp_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct wisp_buffer){0};
}
