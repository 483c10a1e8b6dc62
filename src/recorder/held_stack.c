#include "recorder/held_stack.h"

void wisp_forget_stack(struct wisp_held_stack *held, struct wisp_images *images)
{
    WISP_FOR_EACH (frame, &held->frames)
        if (frame->image)
            wisp_images_release(images, frame->image);
    held->frames.count = 0;
    held->ending = WISP_ENDING_NO_STACK;
}

void wisp_hold_stack(struct wisp_held_stack *held, struct wisp_images *images, const struct wisp_frames *frames,
                     enum wisp_ending ending)
{
    wisp_forget_stack(held, images);
    if (frames->count == 0 || !WISP_RESERVE(&held->frames, frames->count))
        return;
    memcpy(held->frames.items, frames->items, frames->count * sizeof(*frames->items));
    held->frames.count = frames->count;
    held->ending = ending;
    WISP_FOR_EACH (frame, &held->frames)
        if (frame->image)
            ((struct wisp_live_image *)frame->image)->references++;
}

void wisp_free_held_stack(struct wisp_held_stack *held, struct wisp_images *images)
{
    wisp_forget_stack(held, images);
    WISP_FREE_VECTOR(&held->frames);
}
