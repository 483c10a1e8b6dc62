/*
 * For events that were recorded at another time, and perhaps on another machine. With these, the recorder looks at no
 * process, file or kernel here. The images are the importer's, which keeps a reference to each until after the finish.
 */
#pragma once

#include "recording/raw.h"
#include "unwind/walk.h"

struct wisp_live_image;

struct wisp_foreign_image {
    struct wisp_image_entry entry; /* an ELF file that `prepare` has opened adds to it */
    void (*prepare)(struct wisp_live_image *image);
    /* For the writer's thread. If it finds nothing, the ELF file is asked. */
    bool (*find_function)(struct wisp_live_image *image, uint64_t offset, struct wisp_function_entry *function);
};

struct wisp_foreign {
    /* A new reference to a mapping's image, or NULL when out of memory. It may correct the mapping's offset. */
    struct wisp_live_image *(*image_of)(void *context, const struct wisp_raw_event *event, uint64_t *offset);
    /* Turns the frames' addresses into prepared images and offsets. */
    void (*place_kernel_frames)(void *context, struct wisp_frames *frames);
    /* As wisp_walk_chain, for a chain that need not consist of return addresses. */
    enum wisp_ending (*place_unwound_chain)(void *context, struct wisp_addresses chain,
                                            const struct wisp_address_space *space, struct wisp_frames *frames);
    void *context;
};
