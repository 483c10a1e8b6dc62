/*
 * Raw events: what every sample source and importer produces, in time order, and what the recorder consumes.
 * Times are the source's own, in nanoseconds. Whatever an event points to is valid until the sink returns.
 */
#pragma once

#include "base/system.h"
#include "recording/model.h"

enum wisp_sample_role {
    WISP_OF_RUNNING,
    WISP_OF_WAIT,  /* only the stack with which the thread is about to leave its CPU */
    WISP_OF_WAKER, /* it is waking `woken` */
};

struct wisp_raw_sample {
    enum wisp_sample_role role;
    uint32_t woken;    /* a tid */
    bool in_interrupt; /* for a waker: the thread just happened to be there */
    uint32_t source;   /* an id from the recorder */
    bool stands_in;    /* the clock took it, in place of that source */
    uint64_t weight;
    uint64_t ip;
    bool in_kernel;
    bool kernel_thread;                             /* known to have no user side */
    struct wisp_addresses kernel_chain, user_chain; /* as the kernel walked them; may be empty */
    bool chain_is_unwound;                          /* in an import: another tool made `user_chain` */
    bool is_flat;                                   /* in an import: its event has no stacks */
    const struct wisp_arch *arch;                   /* of `registers`; NULL if there are none */
    struct wisp_registers registers;
    struct wisp_memory memory;
    /* From a source that is not told of mappings, else NULL: sends those that there are now. True if they changed. */
    bool (*find_new_mappings)(void *context);
    void *context;
};

/* An executable mapping. It replaces whatever it overlaps. */
struct wisp_raw_map {
    uint64_t start, size, offset;
    const char *path;
    struct wisp_file_identity file;
    struct wisp_bytes build_id; /* where the kernel gives it in place of `file` */
    uint32_t protection;        /* 0 if unknown */
    bool preexisting;           /* made at some unknown time before this event's */
};

enum wisp_raw_kind {
    WISP_RAW_SAMPLE,
    WISP_RAW_MAP,
    WISP_RAW_NAME,
    WISP_RAW_FORK,
    WISP_RAW_EXIT,
    WISP_RAW_LOST,
    WISP_RAW_THROTTLE,
    WISP_RAW_STATE, /* a thread comes onto a CPU, or leaves one */
    WISP_RAW_TICK,  /* all earlier events are in */
};

/* A task at the very end of its exit has no numbers left, and has this for its tid or for both. */
#define WISP_RELEASED_TASK UINT32_MAX

struct wisp_raw_event {
    enum wisp_raw_kind kind;
    uint64_t time;
    uint32_t pid, tid, cpu;
    union {
        const struct wisp_raw_sample *sample;
        struct wisp_raw_map map;
        enum wisp_state state;
        struct {
            const char *text;
            bool by_exec;
        } name;
        struct {
            uint32_t pid, tid;
        } parent;
        struct {
            uint32_t source;
            uint64_t count;
            bool of_switches; /* no thread's state is known any more */
        } lost;               /* also for a throttle */
    };
};

struct wisp_raw_sink {
    void (*take)(void *context, const struct wisp_raw_event *event);
    void *context;
};

static inline void wisp_raw_send(const struct wisp_raw_sink *sink, const struct wisp_raw_event *event)
{
    sink->take(sink->context, event);
}
