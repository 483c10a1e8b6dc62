/* A stack that is kept until the wait that it belongs to is stored. It keeps its images alive. Zero-initialise. */
#pragma once

#include "recorder/images.h"
#include "unwind/walk.h"

struct wisp_held_stack {
    WISP_VECTOR(struct wisp_frame) frames; /* innermost first; none if it is unknown */
    enum wisp_ending ending;
};

/* Replaces it with a copy of these frames. Without the memory for that, it is unknown. */
void wisp_hold_stack(struct wisp_held_stack *held, struct wisp_images *images, const struct wisp_frames *frames,
                     enum wisp_ending ending);
void wisp_forget_stack(struct wisp_held_stack *held, struct wisp_images *images);
void wisp_free_held_stack(struct wisp_held_stack *held, struct wisp_images *images);

static inline struct wisp_frames wisp_held_frames(const struct wisp_held_stack *held)
{
    return (struct wisp_frames){.items = held->frames.items, .count = held->frames.count, .limit = held->frames.count};
}
