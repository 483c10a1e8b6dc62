/*
 * Walks a stack from registers and memory, by the rules of the images that it passes through.
 *
 * Each frame that comes out lies in executable memory and, where its image can be read, follows a call. Every walk
 * ends, whatever the stack holds, and says why.
 */
#pragma once

#include "unwind/rules.h"

/* Executable memory. */
struct wisp_code_region {
    uint64_t start, size;
    uint64_t offset;          /* in the image, of `start` */
    void *image;              /* the caller's own; it is passed on in the frames */
    struct wisp_rules *rules; /* NULL if there is no file, or it cannot be read */
    bool is_generated;
};

struct wisp_address_space {
    /* False if no executable memory holds the address. */
    bool (*find)(void *context, uint64_t address, struct wisp_code_region *region);
    /* Reads generated code, which no file holds. May be NULL. */
    bool (*read_code)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
    struct wisp_echo *echo; /* of echo.h; may be NULL */
};

struct wisp_frame {
    void *image;
    uint64_t offset;
    uint32_t into_function; /* or WISP_UNKNOWN_DISTANCE */
    uint32_t flags;         /* WISP_FRAME_RETURN and WISP_FRAME_THUMB */
};

/* Innermost first. */
struct wisp_frames {
    struct wisp_frame *items;
    size_t count, limit;
    /* Whole walks with one echo are numbered from 1. So many outer frames are those of the walk before. */
    uint32_t number, repeated;
};

/* One frame's registers. A walk that ended with WISP_ENDING_COPY_ENDED can be run again with more memory. */
struct wisp_walk {
    const struct wisp_unwind_arch *arch;
    struct wisp_registers registers;
    uint32_t in_memory;      /* bit n: values[n] is not register n, but the address where it is saved */
    unsigned frame_flags;    /* after the start, add WISP_SITE_IN_KERNEL where it holds */
    bool by_frame_pointer;   /* how this frame was reached */
    uint64_t return_slot;    /* where its pc was read from, or 0 */
    uint64_t return_word;    /* what stood there */
    uint64_t missed_address; /* that could not be read, if that is why it ended */
};

void wisp_walk_start(struct wisp_walk *walk, const struct wisp_unwind_arch *arch,
                     const struct wisp_registers *registers);
/* Appends the walk's current frame and its callers, and leaves the walk at the last of them. */
enum wisp_ending wisp_walk_run(struct wisp_walk *walk, const struct wisp_memory *memory,
                               const struct wisp_address_space *space, struct wisp_frames *frames);
/* The same for a chain that the kernel walked: appends its frames up to the first that is junk. */
enum wisp_ending wisp_walk_chain(struct wisp_addresses chain, const struct wisp_address_space *space,
                                 struct wisp_frames *frames);

struct wisp_call {
    uint64_t target; /* at run time, and beyond any PLT stub */
    void *from_image, *to_image;
};

/* The call that the walk's current frame is in. False if it does not name its target. */
bool wisp_walk_direct_call(const struct wisp_walk *walk, const struct wisp_memory *memory,
                           const struct wisp_address_space *space, struct wisp_call *call);

/* Reads a number of 1 to 8 bytes. */
bool wisp_memory_read(const struct wisp_memory *memory, uint64_t address, size_t size, uint64_t *value);
