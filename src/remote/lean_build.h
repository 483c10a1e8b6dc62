/* Finds the lean build that runs on a target. */
#pragma once

#include "base/error.h"
#include "image/file.h"

#define WISP_VFP_FEATURE "vfpv3"

struct wisp_lean_build {
    char path[4 * WISP_KIB];
    uint8_t *bytes; /* the caller's to free */
    size_t size;
};

/* `machine` is as uname or Android names it, and for a 32-bit ARM core may be followed by WISP_VFP_FEATURE. */
bool wisp_load_lean_build(struct wisp_lean_build *build, const char *machine, struct wisp_error *error);
