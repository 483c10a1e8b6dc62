/* A recording's times as other logs show them. */
#pragma once

#include "base/text.h"
#include "profile/profile.h"

enum wisp_shown_clock {
    WISP_CLOCK_START,     /* seconds from the recording's start */
    WISP_CLOCK_KERNEL,    /* as dmesg */
    WISP_CLOCK_MONOTONIC, /* as journalctl -o short-monotonic */
    WISP_CLOCK_JOURNAL,   /* as journalctl -o short-precise, in this machine's time zone */
    WISP_SHOWN_CLOCK_COUNT
};

/* As --clock spells them; ends with NULL. */
extern const char *const wisp_clock_names[WISP_SHOWN_CLOCK_COUNT + 1];

/* When the recording started by that clock. False if it does not say. */
bool wisp_clock_origin(const struct wisp_profile *profile, enum wisp_shown_clock clock, uint64_t *origin);
struct wisp_short_text wisp_format_time(const struct wisp_profile *profile, enum wisp_shown_clock clock, uint64_t time);
