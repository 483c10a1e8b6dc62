#include "profile/clocks.h"

#include <inttypes.h>

#include "profile/local_time.h"

const char *const wisp_clock_names[WISP_SHOWN_CLOCK_COUNT + 1] = {"start", "kernel", "monotonic", "journal"};

bool wisp_clock_origin(const struct wisp_profile *profile, enum wisp_shown_clock clock, uint64_t *origin)
{
    static const char *const keys[WISP_SHOWN_CLOCK_COUNT] = {"", WISP_PROPERTY_START_LOG, WISP_PROPERTY_START_MONOTONIC,
                                                             WISP_PROPERTY_START_REALTIME};
    const char *value = wisp_overview_property(&profile->overview, keys[clock]);
    *origin = clock == WISP_CLOCK_START ? 0 : strtoull(value, NULL, 10);
    return clock == WISP_CLOCK_START || *value;
}

struct wisp_short_text wisp_format_time(const struct wisp_profile *profile, enum wisp_shown_clock clock, uint64_t time)
{
    struct wisp_short_text shown = {0};
    uint64_t origin = 0;
    wisp_clock_origin(profile, clock, &origin);
    uint64_t seconds = (origin + time) / WISP_NS_PER_SECOND;
    unsigned microseconds = (unsigned)((origin + time) % WISP_NS_PER_SECOND / WISP_NS_PER_US);
    struct tm parts;
    if (clock == WISP_CLOCK_JOURNAL && wisp_local_time((time_t)seconds, &parts))
        snprintf(shown.text, sizeof(shown.text), "%.3s %02d %02d:%02d:%02d.%06u",
                 &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (size_t)parts.tm_mon], parts.tm_mday, parts.tm_hour,
                 parts.tm_min, parts.tm_sec, microseconds);
    else if (clock == WISP_CLOCK_START)
        snprintf(shown.text, sizeof(shown.text), "%" PRIu64 ".%06u s", seconds, microseconds);
    else
        snprintf(shown.text, sizeof(shown.text), "[%5" PRIu64 ".%06u]", seconds, microseconds);
    return shown;
}
