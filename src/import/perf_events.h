/* The events of a perf.data: the layout of each one's records, its name, and the ids that lead to it. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "import/perf_format.h"
#include "recording/writer.h"

enum {
    WISP_STORED_EVENT_NAME_SIZE = 256,
    WISP_MAX_STORED_EVENTS = 16384,
    WISP_MAX_STORED_EVENT_IDS = 1 << 22
};

struct wisp_perf_stored_event {
    struct wisp_perf_layout layout;
    uint32_t type;
    uint64_t config;
    uint64_t period, frequency;
    uint64_t read_format;
    bool excludes_user, excludes_kernel, is_inherited;
    bool has_call_branches; /* its branches are the calls that have not returned */
    bool arch_is_guessed;
    char name[WISP_STORED_EVENT_NAME_SIZE]; /* empty if the file gives none */
    uint32_t source;                        /* the writer's id; 0 until it is written */
};

/* Zero-initialise. */
struct wisp_perf_stored_events {
    WISP_VECTOR(struct wisp_perf_stored_event) all;
    struct wisp_map by_id; /* to the index, plus one */
};

/* Takes a perf_event_attr, which is all that the cursor holds. Both return false at a limit or when out of memory. */
bool wisp_stored_events_add(struct wisp_perf_stored_events *events, struct wisp_cursor attributes);
bool wisp_stored_events_add_id(struct wisp_perf_stored_events *events, size_t index, uint64_t id);
/* Each returns NULL if there is none. */
struct wisp_perf_stored_event *wisp_stored_event_with_id(const struct wisp_perf_stored_events *events, uint64_t id);
struct wisp_perf_stored_event *wisp_stored_event_of(const struct wisp_perf_stored_events *events,
                                                    const struct wisp_perf_entry *entry);
/* Names those with this type and configuration that have no name yet. */
void wisp_stored_events_name(struct wisp_perf_stored_events *events, uint32_t type, uint64_t config, const char *name);
/* Settles names and architectures, and gives each event a source. `machine` is as uname gives it, or empty. */
void wisp_stored_events_write(struct wisp_perf_stored_events *events, const char *machine, const char *tool,
                              struct wisp_writer *writer);
void wisp_stored_events_free(struct wisp_perf_stored_events *events);
