/* Every event that has a name on a machine: generic ones, those of its cores' tables, and those that sysfs names. */
#pragma once

#include "base/vector.h"
#include "pmu/event.h"

enum wisp_event_kind {
    WISP_EVENT_GENERIC,
    WISP_EVENT_SOFTWARE,
    WISP_EVENT_OF_CORE,
    WISP_EVENT_OF_SYSFS, /* of a core's PMU, and in no table */
    WISP_EVENT_OF_DEVICE /* of another PMU, such as a cache controller's */
};

enum {
    WISP_EVENT_ALIASES_SIZE = 96
};

struct wisp_listed_event {
    char name[WISP_EVENT_NAME_SIZE];       /* as wisp_event_parse takes it; from sysfs, it is untrusted text */
    char aliases[WISP_EVENT_ALIASES_SIZE]; /* separated by spaces */
    const char *description;               /* static */
    enum wisp_event_kind kind;
    uint64_t code; /* not for generic and software events */
    uint8_t cores; /* which of the machine's kinds of core have it with this code, a bit each; 0 for a device's */
    size_t order;
};

/* Zero-initialise, and release with WISP_FREE_VECTOR. */
struct wisp_event_list {
    struct wisp_listed_event *items;
    size_t count, capacity;
};

/* Those of one kind and one set of cores come together, the most widely shared first. False when out of memory. */
bool wisp_event_list_make(const struct wisp_cores *cores, struct wisp_event_list *list);

/*
 * Says why this machine has no event of that name, and returns false. It is `event-unsupported` if other cores have
 * one, and otherwise a mistake, with the closest name.
 */
bool wisp_event_fail_unknown(const struct wisp_cores *cores, const char *name, struct wisp_error *error);
