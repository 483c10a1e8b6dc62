/* The words that sources, the unwinder and the recording share for call stacks. Their values are stored in files. */
#pragma once

#include "base/util.h"

/* Frames in one stack. A 64 KiB copy holds at most half as many calls of 64-bit code. */
enum {
    WISP_MAX_STACK_DEPTH = 8192
};

enum {
    WISP_FRAME_RETURN = 1, /* a return address: the call lies just before it */
    WISP_FRAME_THUMB = 2,
    WISP_FRAME_FLAG_BITS = 2,
};

/* Why a stack ends where it does. Each value is also the id of the empty stack with that ending. */
enum wisp_ending {
    WISP_ENDING_WHOLE,
    WISP_ENDING_FLAT,       /* no stack was asked for */
    WISP_ENDING_COPY_ENDED, /* it goes on beyond the copy */
    WISP_ENDING_NO_RULE,    /* nothing says how to find the caller */
    WISP_ENDING_BAD_FRAME,  /* what was found as the caller is none */
    WISP_ENDING_TOO_DEEP,
    WISP_ENDING_NO_STACK,    /* the kernel could not read the stack at that moment */
    WISP_ENDING_WALK_ENDED,  /* the kernel's frame-pointer walk stopped before the root */
    WISP_ENDING_NO_IMAGE,    /* the code's file could not be read */
    WISP_ENDING_NO_UNWINDER, /* for the code's architecture */
    WISP_ENDING_LIMIT = 16,
};

/* Reads a thread's memory: from a copy of its stack if that has the address, else through `read` if there is one. */
struct wisp_memory {
    uint64_t copy_address;
    struct wisp_bytes copy;
    bool big_endian;
    bool (*read)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
};

struct wisp_addresses {
    const uint64_t *items; /* innermost first */
    size_t count;
};

/* The offset at which to look up a frame's function or line. */
static inline uint64_t wisp_lookup_offset(uint64_t offset, unsigned frame_flags)
{
    return (frame_flags & WISP_FRAME_RETURN) && offset > 0 ? offset - 1 : offset;
}
