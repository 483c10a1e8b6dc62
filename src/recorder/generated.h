/*
 * The frames in one process's generated code, named from its perf map. For the writer's thread.
 *
 * An address gets a new frame when other code has come to lie there. Some runtimes write their map late, or only when
 * they exit: those names are stored at the process's end, as functions that no frame refers to.
 */
#pragma once

#include "recorder/naming.h"

/* `image_id` is the image's in this segment. */
uint32_t wisp_generated_frame(struct wisp_namer *namer, uint32_t image_id, const struct wisp_frame *frame);
/* Stores the late names, and frees what the image has gathered. */
void wisp_generated_finish(struct wisp_namer *namer, struct wisp_live_image *image);
