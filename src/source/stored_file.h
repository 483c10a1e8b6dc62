/*
 * One of OProfile's sample files: format 0x11, 0x12 or 0x13, from a machine of any word size and byte order.
 * The layout follows from the file alone, so a session's abi file is not needed.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

enum {
    WISP_STORED_FORMAT_0_9_7 = 0x11,
    WISP_STORED_FORMAT_0_9_9 = 0x12,
    WISP_STORED_FORMAT_1_0 = 0x13,
};

struct wisp_stored_header {
    uint32_t format, cpu_type, event_code, unit_mask, period;
    bool is_kernel, callee_is_kernel;
    double megahertz; /* 0 if unknown */
    uint64_t mtime;   /* of the image; 0 if unknown */
    uint64_t anonymous_start, callee_anonymous_start;
};

/* The key is an offset in the image. In a file of arcs it is two of them, of 32 bits each. */
struct wisp_stored_count {
    uint64_t key, count;
};

/* In no order. A key may repeat. */
typedef WISP_VECTOR(struct wisp_stored_count) wisp_stored_counts;

static inline uint64_t wisp_arc_key(uint64_t caller, uint64_t callee)
{
    return caller << 32 | (uint32_t)callee;
}

static inline uint64_t wisp_arc_caller(uint64_t key)
{
    return key >> 32;
}

static inline uint64_t wisp_arc_callee(uint64_t key)
{
    return (uint32_t)key;
}

/* Appends to `counts`, and on failure leaves them as they were. */
bool wisp_stored_read(const char *path, struct wisp_stored_header *header, wisp_stored_counts *counts,
                      struct wisp_error *error);
/* A file of the header's format, as a little-endian 64-bit machine lays it out. */
void wisp_stored_encode(struct wisp_buffer *file, const struct wisp_stored_header *header,
                        const wisp_stored_counts *counts);
/* OProfile's name for the header's CPU, such as arm/armv7-ca9; NULL if it is not known. */
const char *wisp_stored_cpu_type(const struct wisp_stored_header *header);
