/*
 * What every live sample source is to the rest of wisprof.
 *
 * One thread opens, starts, stops and closes it. Another calls `run` once, which delivers raw events until the source
 * has stopped and has no more.
 */
#pragma once

#include "base/error.h"
#include "pmu/event.h"
#include "recording/raw.h"
#include "target/proc.h"

enum {
    WISP_MAX_EVENTS = 16
};

enum wisp_stack_mode {
    WISP_STACKS_AUTO, /* unwound from copies */
    WISP_STACKS_FP,   /* walked by the kernel */
    WISP_STACKS_RAW,  /* as AUTO, and the copies are kept */
    WISP_STACKS_NONE,
    WISP_STACK_MODE_COUNT
};

/* As --stacks spells them; ends with NULL. */
extern const char *const wisp_stack_mode_names[WISP_STACK_MODE_COUNT + 1];

/* The ladder's rungs, as --source, recordings and reports spell them. */
#define WISP_SOURCE_PMU "pmu"
#define WISP_SOURCE_CLOCK "clock"
#define WISP_SOURCE_POLLED "pmu-polled"
#define WISP_SOURCE_OPROFILEFS "oprofilefs"
#define WISP_SOURCE_PTRACE "ptrace"
#define WISP_SOURCE_KERNEL "software" /* events that the kernel itself counts, such as page faults */

/* What takes the samples. */
enum wisp_mechanism {
    WISP_BY_PERF_EVENT, /* each event interrupts by itself */
    WISP_BY_POLLING,    /* perf_event's clock interrupts, and reads the events' counters */
    WISP_BY_OPROFILEFS,
    WISP_BY_PTRACE, /* its one event is the CPU clock */
};

/* What to sample, and how. Samples of the event at index n have the source id n + 1. */
struct wisp_sampling {
    struct wisp_target target;
    enum wisp_mechanism mechanism;
    struct wisp_event events[WISP_MAX_EVENTS];
    size_t event_count;
    uint64_t frequency, period; /* one is 0 */
    uint64_t highest_rate;      /* in Hz, that the periods of counters are known to keep to; 0 if unknown */
    enum wisp_stack_mode stacks;
    size_t buffer_size; /* for each CPU; 0 lets the source choose */
    bool wall;          /* the first event is the wall clock, and the source also sends states and ticks */
    bool no_wakers;     /* with `wall`: nothing is to be seen of other processes */
    bool is_unhurried;  /* nothing waits for the samples, so the source may leave them for longer */
    bool may_see_kernel;
    bool may_step_down;      /* the clock may take over from cycles that stop giving samples */
    bool filters_afterwards; /* the counters cannot leave out a mode, so samples in the other one are dropped */
};

/* The events between two samples of one of its events; 0 where the rate is a frequency. */
static inline uint64_t wisp_period_of(const struct wisp_sampling *sampling, const struct wisp_event *event)
{
    return sampling->period && event->own_period ? event->own_period : sampling->period;
}

/* In nanoseconds, for the clock. */
static inline uint64_t wisp_clock_period(const struct wisp_sampling *sampling)
{
    return sampling->period ? sampling->period : WISP_NS_PER_SECOND / sampling->frequency;
}

/* The rung that samples one of its events. */
const char *wisp_source_name(const struct wisp_sampling *sampling, const struct wisp_event *event);

/* How unwinding went since the last round, for a source that can adapt. */
struct wisp_feedback {
    uint32_t stacks;
    uint32_t cut;        /* by the end of their copy */
    bool wants_haste;    /* rounds should follow each other closely */
    bool is_looking;     /* at sleepers: rounds should come even with nothing in them */
    bool is_paused;      /* samples are being dropped, and need not be taken */
    size_t deepest_need; /* the most bytes of a copy that a stack used */
};

struct wisp_source_client {
    struct wisp_raw_sink sink;
    /* Called after each batch of events, and every now and then when none come. */
    void (*end_round)(void *context, struct wisp_feedback *feedback);
    /* Stores a finding that arose during the run. */
    void (*report)(void *context, const struct wisp_finding *finding);
    /* Says that the clock samples this event from now on. Its samples have `stands_in` set. */
    void (*step_down)(void *context, uint32_t source);
    void *context;
};

/* Why a source lowered its rate by itself. */
enum wisp_overload {
    WISP_NO_OVERLOAD,
    WISP_OVERLOAD_BACKLOG, /* its client fell behind */
    WISP_OVERLOAD_CPU,     /* its client took WISP_OVERLOADED_CPU_PERCENT of the machine */
};

enum {
    WISP_OVERLOADED_BACKLOG_PERCENT = 50,
    WISP_OVERLOADED_CPU_PERCENT = 25,
    WISP_ECONOMY_DIVISOR = 4 /* of the rate */
};

struct wisp_source_status {
    uint64_t cpu_time;       /* that the target has used since the start; 0 for the whole system */
    bool cpu_time_is_rough;  /* some may have been counted twice */
    uint64_t longest_delay;  /* for which the source wanted a CPU and had none */
    bool was_held_up;        /* its client fell so far behind that it had to wait */
    bool out_of_memory;      /* it dropped records that no count shows */
    size_t buffer_size;      /* for each CPU */
    bool buffer_is_limited;  /* by the locked-memory limit */
    size_t longest_copy;     /* of a stack */
    bool has_monotonic_time; /* else times are of a clock that only the kernel can read */
    bool sees_whole_cpus;    /* it sends the states of all threads, not only of the target's */
    bool sees_wakers;
    enum wisp_overload overload; /* the latest, even if it is over */
};

struct wisp_source;

struct wisp_source_operations {
    /* Reports what the target looks like now to `sink`, and starts sampling. A command's begins at its exec. */
    bool (*start)(struct wisp_source *source, const struct wisp_raw_sink *sink, struct wisp_error *error);
    void (*run)(struct wisp_source *source, const struct wisp_source_client *client);
    void (*stop)(struct wisp_source *source);
    /* Any thread may ask. */
    struct wisp_source_status (*status)(struct wisp_source *source);
    void (*close)(struct wisp_source *source);
};

struct wisp_source {
    const struct wisp_source_operations *operations;
};

/* Lowers the rate or the kind of stacks in `sampling` if it must, with a finding. NULL on failure. */
struct wisp_source *wisp_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                     struct wisp_error *error);
