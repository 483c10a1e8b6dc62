/*
 * A growing run of bytes, to encode into. Zero-initialise. When memory runs out, `failed` is set and stays set, and
 * later writes do nothing: test it once at the end.
 */
#pragma once

#include "base/util.h"

struct wisp_buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

enum {
    WISP_MAX_VARINT_SIZE = 10
};

/* Adds `size` bytes at the end and returns them, uninitialised; NULL when out of memory. */
void *wisp_buffer_extend(struct wisp_buffer *buffer, size_t size);
void wisp_put_bytes(struct wisp_buffer *buffer, const void *data, size_t size);
/* `width` bytes, little endian. */
void wisp_put_fixed(struct wisp_buffer *buffer, uint64_t value, size_t width);
/* Unsigned LEB128. */
void wisp_put_varint(struct wisp_buffer *buffer, uint64_t value);
/* A difference, modulo 2^64, as a varint that is short for small ones of either sign. */
void wisp_put_zigzag(struct wisp_buffer *buffer, uint64_t difference);
/* The size as a varint, then the bytes. */
void wisp_put_blob(struct wisp_buffer *buffer, const void *data, size_t size);
void wisp_buffer_free(struct wisp_buffer *buffer);
