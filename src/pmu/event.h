/* Event names, as the user types them: generic ones and raw numbers (r57), in any case, with :u or :k. */
#pragma once

#include "base/error.h"

enum {
    WISP_EVENT_NAME_SIZE = 64
};

struct wisp_event {
    char name[WISP_EVENT_NAME_SIZE]; /* in its usual spelling, with the modifier */
    uint32_t type;                   /* perf_event's */
    uint64_t config;
    bool user_only, kernel_only;
};

bool wisp_event_parse(const char *text, struct wisp_event *event, struct wisp_error *error);
/* The CPU clock, for the same modes as `like`. */
struct wisp_event wisp_event_clock_like(const struct wisp_event *like);

bool wisp_event_is_cycles(const struct wisp_event *event);
/* Whether it counts nanoseconds. */
bool wisp_event_is_clock(const struct wisp_event *event);
bool wisp_event_needs_pmu(const struct wisp_event *event);
/* Whether it is counted in kernel mode even when user code caused it. */
bool wisp_event_happens_in_kernel(const struct wisp_event *event);
