/* OProfile's event specifications, turned into wisprof's events. */
#pragma once

#include "oprofile/cpu.h"
#include "oprofile/settings.h"

#define WISP_OP_TIMER "TIMER"

enum {
    WISP_OP_DEFAULT_COUNT = 100000
};

/* An x86 event that every core has in some form. */
struct wisp_op_x86_event {
    const char *name;
    const char *generic; /* what is counted for it */
    uint8_t code, unit_mask;
    bool is_architectural; /* its code is the same on all of Intel's cores, so other masks can be passed on */
};

/* Ends with a NULL name. */
extern const struct wisp_op_x86_event wisp_op_x86_events[];
const struct wisp_op_x86_event *wisp_op_x86_event_named(const char *name);

struct wisp_op_event wisp_op_default_event(const struct wisp_op_cpu *cpu);
/* Adds each of a list with commas, in which "default" may stand. A missing count or mask gets its default. */
bool wisp_op_add_events(struct wisp_op_settings *settings, const char *list, bool has_count, struct wisp_error *error);

/* For this machine. It does not try whether the event can be counted. */
bool wisp_op_resolve_event(const struct wisp_op_event *spec, struct wisp_event *event, struct wisp_error *error);
/* The same for all, which must be distinct and fit the counters. */
bool wisp_op_resolve_events(const struct wisp_op_settings *settings, struct wisp_sampling *sampling,
                            struct wisp_error *error);
/* Fails if these need more counters than the core has. */
bool wisp_op_check_counters(const struct wisp_core_model *model, unsigned needed, struct wisp_error *error);
/*
 * Turns the counts into periods, once the ladder has settled the events. A count that would sample faster than the
 * budget allows is raised, with a finding. Notes each event's `recorded_as`.
 */
void wisp_op_choose_periods(struct wisp_op_settings *settings, struct wisp_sampling *sampling,
                            struct wisp_findings *findings);
