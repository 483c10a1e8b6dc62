/* One event of a handle's list, as the back ends see it. */
#pragma once

#include "pmu/count.h"

enum wisp_slot_state {
    WISP_SLOT_WAITING, /* for a back end to take it */
    WISP_SLOT_IN_GROUP,
    WISP_SLOT_DIRECT,
    WISP_SLOT_REFUSED,
    WISP_SLOT_MISNAMED, /* or past the limit; unlike a refusal, that holds for every thread */
};

struct wisp_slot {
    char text[2 * WISP_EVENT_NAME_SIZE]; /* its name as given */
    struct wisp_event event;
    enum wisp_slot_state state;
    struct wisp_finding refusal;
    bool is_unknown_name;
    size_t direct_counter;
    struct wisp_observation earlier; /* what back ends that are now closed have counted */
    char *explanation;
};

struct wisp_slots {
    struct wisp_slot *items;
    size_t count, capacity;
};
