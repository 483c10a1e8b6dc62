#include "base/cursor.h"

void wisp_seek(struct wisp_cursor *cursor, uint64_t offset)
{
    if (offset > cursor->size)
        cursor->overrun = true;
    else
        cursor->offset = (size_t)offset;
}

struct wisp_cursor wisp_take_cursor(struct wisp_cursor *cursor, uint64_t size)
{
    struct wisp_cursor part = wisp_cursor_over(wisp_take_bytes(cursor, size), cursor->big_endian);
    part.overrun = cursor->overrun;
    return part;
}

const char *wisp_take_string(struct wisp_cursor *cursor)
{
    size_t left = wisp_cursor_left(cursor);
    const uint8_t *end = left ? memchr(cursor->base + cursor->offset, '\0', left) : NULL;
    if (!end) {
        cursor->overrun = true;
        return "";
    }
    const char *text = (const char *)cursor->base + cursor->offset;
    cursor->offset = (size_t)(end - cursor->base) + 1;
    return text;
}

/* Returns the value, and in *bits how many bits its bytes held. */
static inline uint64_t take_leb128(struct wisp_cursor *cursor, unsigned *bits)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && wisp_cursor_left(cursor) > 0; shift += 7) {
        uint8_t byte = cursor->base[cursor->offset++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) {
            *bits = WISP_MIN(shift + 7, 64);
            return value;
        }
    }
    cursor->overrun = true;
    *bits = 64;
    return 0;
}

uint64_t wisp_take_varint(struct wisp_cursor *cursor)
{
    unsigned bits = 0;
    return take_leb128(cursor, &bits);
}

int64_t wisp_take_sleb128(struct wisp_cursor *cursor)
{
    unsigned bits = 0;
    uint64_t value = take_leb128(cursor, &bits);
    return wisp_sign_extend(value, bits);
}

uint32_t wisp_take_varint32(struct wisp_cursor *cursor)
{
    uint64_t value = wisp_take_varint(cursor);
    if (value <= UINT32_MAX)
        return (uint32_t)value;
    cursor->overrun = true;
    return 0;
}

uint64_t wisp_take_zigzag(struct wisp_cursor *cursor)
{
    uint64_t value = wisp_take_varint(cursor);
    return value >> 1 ^ (0 - (value & 1));
}

struct wisp_bytes wisp_take_blob(struct wisp_cursor *cursor)
{
    return wisp_take_bytes(cursor, wisp_take_varint(cursor));
}
