/* Names a frame in generated code by a function that its segment stored apart from it. Zero-initialise. */
#pragma once

#include "recording/reader.h"

struct wisp_late_name {
    uint64_t start;
    uint32_t function;
};

struct wisp_late_names {
    WISP_VECTOR(struct wisp_late_name) by_start;
    size_t functions_seen;
};

/* The function that covers the address, or NULL. */
const struct wisp_function_entry *wisp_find_late_name(struct wisp_late_names *names, const struct wisp_segment *segment,
                                                      uint32_t image, uint64_t address);
/* Call it at each segment's end too. */
void wisp_late_names_free(struct wisp_late_names *names);
