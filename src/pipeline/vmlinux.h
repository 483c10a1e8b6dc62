/*
 * Names for a kernel that was recorded without kallsyms, from its vmlinux.
 *
 * The recording does not say where such a kernel lay. Its place is the one at which the recorded return addresses
 * follow calls in the vmlinux, and it counts only if no other place comes near.
 */
#pragma once

#include "pipeline/builds.h"
#include "recording/reader.h"

enum {
    WISP_MAX_PLACING_FRAMES = 256
};

enum wisp_vmlinux_state {
    WISP_VMLINUX_NOT_SOUGHT,
    WISP_VMLINUX_UNUSABLE, /* missing, refused, or without symbols */
    WISP_VMLINUX_UNPLACED,
    WISP_VMLINUX_PLACED,
};

struct wisp_vmlinux {
    struct wisp_builds *builds;
    const char *path, *recording_path;
    struct wisp_known_build given; /* at `path` */
    struct wisp_known_build *used;
    enum wisp_vmlinux_state state;
    uint64_t origin;         /* the link-time address of offset 0 */
    bool is_same_build;      /* by its id; otherwise only the calls can tell */
    struct wisp_map returns; /* (offset, flags) */
    uint32_t kernel_hash;    /* of the id of the one kernel that it is for */
    bool left_unnamed;       /* some frame */
    size_t frames_seen;      /* of this segment */
};

/* Either path may be NULL. With no vmlinux given, one is sought by build id. Free it even after a failure. */
bool wisp_vmlinux_init(struct wisp_vmlinux *vmlinux, struct wisp_builds *builds, const char *path,
                       const char *recording_path, struct wisp_error *error);
void wisp_vmlinux_free(struct wisp_vmlinux *vmlinux);

/* For an image of kind WISP_IMAGE_BARE_KERNEL. NULL unless the state is then WISP_VMLINUX_PLACED. */
struct wisp_symbols *wisp_vmlinux_symbols(struct wisp_vmlinux *vmlinux, const struct wisp_segment *segment,
                                          const struct wisp_image_entry *image);
void wisp_vmlinux_end_segment(struct wisp_vmlinux *vmlinux, const struct wisp_segment *segment);
/* Says why, if a vmlinux was there and could not be placed. */
void wisp_vmlinux_explain(const struct wisp_vmlinux *vmlinux, struct wisp_findings *findings);
