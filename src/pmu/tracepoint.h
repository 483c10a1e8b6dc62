/*
 * The kernel's tracepoints, as tracefs describes them. Where that is not mounted, root gets a mount that no other
 * thread or process can see.
 */
#pragma once

#include "base/error.h"

struct wisp_tracepoint {
    uint64_t id;         /* perf_event's config */
    size_t field_offset; /* in the data of each hit */
};

/* Whether the text has the form subsystem:event, and not that of an event with a modifier. */
bool wisp_looks_like_tracepoint(const char *text);
/* `field` may be NULL. Fails with `event-unsupported` or `not-permitted` for want of tracefs, else with no id. */
bool wisp_tracepoint_find(const char *name, const char *field, struct wisp_tracepoint *tracepoint,
                          struct wisp_error *error);
