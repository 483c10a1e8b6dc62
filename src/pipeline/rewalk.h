/* Unwinds the snapshots of `--stacks raw` again, with the workstation's files. Set `builds`, and zero the rest. */
#pragma once

#include "pipeline/builds.h"
#include "profile/reviser.h"
#include "unwind/walk.h"

struct wisp_process_mappings {
    WISP_VECTOR(struct wisp_mapping_note) live; /* oldest first */
};

struct wisp_rewalk {
    struct wisp_builds *builds;
    bool out_of_memory;
    struct wisp_frame *walked;
    struct wisp_loose_frame *frames;

    /* Of the current segment. */
    WISP_VECTOR(struct wisp_process_mappings) processes;
    struct wisp_map process_of_pid;
    struct wisp_map stored_frames; /* (offset, image and flags) to the id */
    size_t mappings_seen, frames_seen;
};

/* True if the new walk is better than the stored one: whole where that was cut, or else longer. */
bool wisp_rewalk_sample(struct wisp_rewalk *rewalk, const struct wisp_segment *segment,
                        const struct wisp_sample *sample, struct wisp_loose_stack *stack);
void wisp_rewalk_end_segment(struct wisp_rewalk *rewalk);
void wisp_rewalk_free(struct wisp_rewalk *rewalk);
