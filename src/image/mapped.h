/* Finds the very file that a live process has mapped, even if it was deleted or lies in another mount namespace. */
#pragma once

#include "base/system.h"
#include "image/file.h"

struct wisp_mapped_file {
    uint32_t pid;
    uint32_t parent_pid; /* whose view of the file system to try if the process is gone; may be 0 */
    uint64_t start, end;
    const char *path; /* as the process sees it */
    struct wisp_file_identity identity;
    uint64_t mapped_at; /* by the wall clock, in nanoseconds; 0 if unknown */
};

enum wisp_mapped_result {
    WISP_MAPPED_OPEN,
    WISP_MAPPED_GONE,        /* deleted or replaced, or out of sight */
    WISP_MAPPED_OVERWRITTEN, /* written to since it was mapped */
    WISP_MAPPED_UNREADABLE,
};

enum wisp_mapped_result wisp_open_mapped_file(const struct wisp_mapped_file *mapped, struct wisp_file *file);
