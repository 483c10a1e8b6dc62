/* Turns the unwinder's frames into the recording's, with their images and functions. For the writer's thread. */
#pragma once

#include "image/kernel.h"
#include "recorder/images.h"
#include "recording/writer.h"
#include "unwind/walk.h"

/* Set `writer`, `started_at`, and `segment` to 1, and zero the rest. */
struct wisp_namer {
    struct wisp_writer *writer;
    uint64_t started_at; /* by the wall clock */
    uint32_t segment;
    bool keeps_contents; /* of images that have no file, to unwind through them again */
    struct wisp_kernel *kernel;
    struct wisp_kernel **spare_kernel; /* may be NULL; see wisp_recorder_settings */
    uint64_t kernel_checked_at;
    /* For a kernel that gives no symbols: both are set by its first frame. */
    const struct wisp_arch *bare_arch;
    uint64_t bare_origin;
    struct wisp_map kernel_frames; /* (address, flags) to the frame's id in this segment */
};

uint32_t wisp_namer_image(struct wisp_namer *namer, struct wisp_live_image *image);
uint32_t wisp_namer_frame(struct wisp_namer *namer, const struct wisp_frame *frame);
/* Call it when the writer has started one. */
void wisp_namer_next_segment(struct wisp_namer *namer);
void wisp_namer_free(struct wisp_namer *namer);
