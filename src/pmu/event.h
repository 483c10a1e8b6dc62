/*
 * Events, from their names as the user types them (docs/events.md) to what perf_event needs on each CPU.
 * Generic and raw names are parsed without reading any file; software events never read one.
 */
#pragma once

#include "pmu/cores.h"

enum {
    WISP_EVENT_NAME_SIZE = 64
};

/* One that sets only `type` and `config` means the same on every CPU. */
struct wisp_event {
    char name[WISP_EVENT_NAME_SIZE]; /* in its usual spelling, with the modifier */
    uint32_t type;                   /* perf_event's, on the first core that has the event */
    uint64_t config;
    bool user_only, kernel_only;
    uint64_t own_period; /* in place of the run's, unless 0; whoever sets it has checked that it is safe */
    /* For a name from a core's table or from sysfs: which of wisp_cores_here() have it, a bit each, and as what. */
    uint8_t cores;
    uint64_t configs[WISP_MAX_CORE_KINDS];
};

/* Fails with `event-unsupported` for a name that only other cores have, and with no id for a mistake. */
bool wisp_event_parse(const char *text, struct wisp_event *event, struct wisp_error *error);
/* Whether the name is a number, such as r57 or 0x57. */
bool wisp_event_read_number(const char *name, uint64_t *code);
/* The length of the first event in a list. Commas separate events, except between the slashes of pmu/a=1,b=2/. */
size_t wisp_event_list_span(const char *list);
/* The CPU clock, for the same modes as `like`. */
struct wisp_event wisp_event_clock_like(const struct wisp_event *like);

/*
 * The event with the type and config that it has on this CPU's core and PMU, to be opened on that CPU. False if that
 * core has no such event. A generic event is always given: whether it exists is for the kernel to say.
 */
bool wisp_event_for_cpu(const struct wisp_event *event, unsigned cpu, struct wisp_event *local);
/*
 * An event that any work on this CPU must cause, and that needs an event counter, ready to be opened there. `choice` 0
 * is instructions (0x68 on the Cortex-A9) and 1 is branches, for a kernel that refuses the first. False beyond those.
 */
bool wisp_event_witness(unsigned cpu, unsigned choice, struct wisp_event *witness);
/*
 * The core's own number for an event, be it generic, named or raw: `code` for its event-select register, and
 * `oprofile_code` for the oprofile driver, where cycles have the number that selects the cycle counter.
 */
bool wisp_event_on_model(const struct wisp_event *event, const struct wisp_core_model *model,
                         struct wisp_table_event *own);

bool wisp_event_is_cycles(const struct wisp_event *event);
/* Whether it counts nanoseconds. */
bool wisp_event_is_clock(const struct wisp_event *event);
bool wisp_event_needs_pmu(const struct wisp_event *event);
bool wisp_event_is_tracepoint(const struct wisp_event *event);
/* Whether it is counted in kernel mode even when user code caused it. */
bool wisp_event_happens_in_kernel(const struct wisp_event *event);
