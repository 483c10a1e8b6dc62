/* Decides how to ask this kernel for the wanted samples: which of its features to use, and the sizes of things. */
#pragma once

#include "pmu/open.h"
#include "source/perf_record.h"
#include "source/source.h"

/* Features that older kernels lack, newest first. Vendors backport, so each is tried and none is inferred. */
enum wisp_perf_feature {
    WISP_PERF_MONOTONIC_TIME = 1 << 0,
    WISP_PERF_FILE_IDENTITY = 1 << 1, /* and the mark on an exec's name */
    WISP_PERF_STACK_COPIES = 1 << 2,
    WISP_PERF_CHAIN_FILTERS = 1 << 3,
    WISP_PERF_TIME_ON_ALL = 1 << 4,
    WISP_PERF_ALL_FEATURES = (1 << 5) - 1,
};

/*
 * An inherited event cannot be changed, so each event is opened once for each gear, and one gear at a time is enabled.
 * The first takes the longest copy of the stack that the ring allows. Each later one takes half as much, which lets the
 * ring bridge a longer delay. The economy gear stands apart: it takes the longest copy, at a lower rate. The two
 * standby gears are the first and the economy gear with the clock in place of cycles.
 */
enum {
    WISP_FIRST_GEAR = 0,
    WISP_MAX_GEARS = 3,
    WISP_ECONOMY_GEAR = WISP_MAX_GEARS,
    WISP_STANDBY_GEAR,
    WISP_STANDBY_ECONOMY_GEAR,
    WISP_NO_GEAR
};

struct wisp_scheduler_plan {
    bool on_whole_cpus;
    uint64_t waking_id; /* of that tracepoint; 0 if it cannot be had */
    size_t woken_offset;
};

struct wisp_perf_plan {
    const struct wisp_sampling *sampling;
    unsigned features;
    struct wisp_perf_layout layout;
    size_t ring_size;
    uint32_t copy_sizes[WISP_MAX_GEARS];
    size_t gear_count;
    bool starts_short; /* the rate is so high that even a moment in the first gear may lose samples */
    bool has_economy_gear;
    struct wisp_scheduler_plan scheduler;
};

/* The gear for a program of which nothing is known. */
static inline unsigned wisp_perf_starting_gear(const struct wisp_perf_plan *plan)
{
    return plan->starts_short ? (unsigned)plan->gear_count - 1 : WISP_FIRST_GEAR;
}

/* Whether the kernel takes these attributes. A test can stand in for an older kernel. */
typedef bool wisp_perf_probe(const struct perf_event_attr *attributes);
bool wisp_perf_probe_kernel(const struct perf_event_attr *attributes);

/* Changes `sampling`, with a finding, where the kernel cannot do as asked. `kernel_arch` may be NULL. */
void wisp_perf_plan(struct wisp_perf_plan *plan, struct wisp_sampling *sampling, const struct wisp_arch *kernel_arch,
                    unsigned cpu_count, wisp_perf_probe *probe, struct wisp_findings *findings);
/* Sets the gears for plan->ring_size, which may have had to shrink. */
void wisp_perf_plan_gears(struct wisp_perf_plan *plan);

/* The events between two samples, where the rate is given as a period. */
uint64_t wisp_perf_gear_period(const struct wisp_perf_plan *plan, const struct wisp_event *event, unsigned gear);

static inline bool wisp_gear_is_standby(unsigned gear)
{
    return gear == WISP_STANDBY_GEAR || gear == WISP_STANDBY_ECONOMY_GEAR;
}

/* By how much a gear lowers the rate. */
static inline unsigned wisp_gear_divisor(unsigned gear)
{
    return gear == WISP_ECONOMY_GEAR || gear == WISP_STANDBY_ECONOMY_GEAR ? WISP_ECONOMY_DIVISOR : 1;
}

/* Whether the clock stands by for this event. */
bool wisp_perf_has_standby(const struct wisp_perf_plan *plan, const struct wisp_event *event);
/* Whether a sample taken in this mode is one that the event's :u or :k leaves out. */
bool wisp_perf_is_other_mode(const struct wisp_event *event, bool in_kernel);

/* For the event that owns a ring; the one that follows mappings, names and CPU time; and those that sample. */
struct perf_event_attr wisp_perf_ring_attributes(const struct wisp_perf_plan *plan);
struct perf_event_attr wisp_perf_tracker_attributes(const struct wisp_perf_plan *plan);
struct perf_event_attr wisp_perf_sampler_attributes(const struct wisp_perf_plan *plan, const struct wisp_event *event,
                                                    unsigned gear);
/* For the clock that leads a polled group, and for the counters that it reads. */
struct perf_event_attr wisp_perf_poller_attributes(const struct wisp_perf_plan *plan);
struct perf_event_attr wisp_perf_polled_attributes(const struct wisp_perf_plan *plan, const struct wisp_event *event);
