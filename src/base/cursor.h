/*
 * The one way to read bytes that come from a file or the kernel: checked, of either byte order, and of any alignment.
 *
 * A read past the end sets `overrun`, which stays set, and gives 0. Test the flag once per record, and in every loop
 * whose count came from the input.
 */
#pragma once

#include <string.h>

#include "base/util.h"

#define WISP_HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct wisp_cursor {
    const uint8_t *base;
    size_t size, offset;
    bool big_endian, overrun;
};

static inline struct wisp_cursor wisp_cursor_over(struct wisp_bytes bytes, bool big_endian)
{
    return (struct wisp_cursor){.base = bytes.data, .size = bytes.size, .big_endian = big_endian};
}

static inline size_t wisp_cursor_left(const struct wisp_cursor *cursor)
{
    return cursor->overrun ? 0 : cursor->size - cursor->offset;
}

/* The unsigned number in the `width` bytes (1 to 8) at `bytes`, which the caller has checked. */
static inline uint64_t wisp_load(const uint8_t *bytes, size_t width, bool big_endian)
{
    if (width == sizeof(uint64_t)) {
        uint64_t value = 0;
        memcpy(&value, bytes, sizeof(value));
        return big_endian == WISP_HOST_IS_BIG_ENDIAN ? value : __builtin_bswap64(value);
    }
    if (width == sizeof(uint32_t)) {
        uint32_t value = 0;
        memcpy(&value, bytes, sizeof(value));
        return big_endian == WISP_HOST_IS_BIG_ENDIAN ? value : __builtin_bswap32(value);
    }
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | bytes[big_endian ? i : width - 1 - i];
    return value;
}

/* The low `bits` bits (1 to 64) of a value, as a signed number. */
static inline int64_t wisp_sign_extend(uint64_t value, unsigned bits)
{
    unsigned spare = (64 - bits) % 64;
    return (int64_t)(value << spare) >> spare;
}

/* The next `size` bytes; empty on overrun. */
static inline struct wisp_bytes wisp_take_bytes(struct wisp_cursor *cursor, uint64_t size)
{
    if (size > wisp_cursor_left(cursor) || !cursor->base) {
        cursor->overrun = cursor->overrun || size > 0;
        return (struct wisp_bytes){0};
    }
    struct wisp_bytes bytes = {cursor->base + cursor->offset, (size_t)size};
    cursor->offset += (size_t)size;
    return bytes;
}

static inline void wisp_skip(struct wisp_cursor *cursor, uint64_t size)
{
    wisp_take_bytes(cursor, size);
}

/* An unsigned number of 1 to 8 bytes. */
static inline uint64_t wisp_take(struct wisp_cursor *cursor, size_t width)
{
    struct wisp_bytes bytes = wisp_take_bytes(cursor, width);
    return bytes.data ? wisp_load(bytes.data, width, cursor->big_endian) : 0;
}

static inline uint8_t wisp_take_u8(struct wisp_cursor *cursor)
{
    return (uint8_t)wisp_take(cursor, sizeof(uint8_t));
}

static inline uint16_t wisp_take_u16(struct wisp_cursor *cursor)
{
    return (uint16_t)wisp_take(cursor, sizeof(uint16_t));
}

static inline uint32_t wisp_take_u32(struct wisp_cursor *cursor)
{
    return (uint32_t)wisp_take(cursor, sizeof(uint32_t));
}

static inline uint64_t wisp_take_u64(struct wisp_cursor *cursor)
{
    return wisp_take(cursor, sizeof(uint64_t));
}

static inline int64_t wisp_take_signed(struct wisp_cursor *cursor, size_t width)
{
    return wisp_sign_extend(wisp_take(cursor, width), (unsigned)width * 8);
}

void wisp_seek(struct wisp_cursor *cursor, uint64_t offset);
/* A cursor over the next `size` bytes, which this one skips. On overrun both are marked. */
struct wisp_cursor wisp_take_cursor(struct wisp_cursor *cursor, uint64_t size);
/* A string that ends with a NUL inside the input; "" on overrun. */
const char *wisp_take_string(struct wisp_cursor *cursor);

/* Unsigned and signed LEB128. */
uint64_t wisp_take_varint(struct wisp_cursor *cursor);
int64_t wisp_take_sleb128(struct wisp_cursor *cursor);
/* A varint that must fit 32 bits; a larger one counts as an overrun. */
uint32_t wisp_take_varint32(struct wisp_cursor *cursor);
/* The inverses of wisp_put_zigzag and wisp_put_blob. */
uint64_t wisp_take_zigzag(struct wisp_cursor *cursor);
struct wisp_bytes wisp_take_blob(struct wisp_cursor *cursor);
