/*
 * A loaded profile: the samples of a recording, summed by event, thread, CPU and stack.
 *
 * Its tables span all segments. Each is indexed from 0, and its strings last as long as the profile. The marks of a cut
 * or joined stack are functions like any other, in no image. So is the mark of a state, which ends the stack of a wait.
 *
 * Where debug info was found, each inlined call is a frame of its own in the stacks, so a view needs no code for them.
 */
#pragma once

#include "profile/reviser.h"

#define WISP_NONE UINT32_MAX

struct wisp_amount {
    uint64_t samples, weight;
};

static inline void wisp_amount_add(struct wisp_amount *sum, struct wisp_amount amount)
{
    sum->samples += amount.samples;
    sum->weight += amount.weight;
}

struct wisp_profile_event {
    const char *name;
    enum wisp_unit unit;
};

struct wisp_profile_source {
    uint32_t event;
    const char *name, *measured;
    uint64_t from, to;
};

/* A thread under one name, on one device. Equal names are the same pointer. */
struct wisp_profile_thread {
    uint32_t pid, tid;
    const char *name, *process_name;
    const char *device; /* NULL unless the recording is merged */
};

struct wisp_profile_image {
    struct wisp_image_entry entry;
    const char *name; /* the base name */
    struct wisp_image_files files;
};

struct wisp_profile_function {
    uint32_t image;   /* WISP_NONE for a mark */
    const char *name; /* readable; equal names are the same pointer */
    bool has_symbol;
    bool is_always_inlined; /* in this profile */
    uint64_t start, size;   /* offsets of its own code; the size is 0 if they are unknown */
};

/* A source line within one function. A function's code that has no known line counts as one more. */
struct wisp_profile_line {
    uint32_t function;
    uint32_t number;  /* 0 if unknown */
    const char *file; /* as it was compiled, or NULL; equal paths are the same pointer */
};

/* The frames of one address share its offset and flags. A caller's line is that of the call. */
struct wisp_profile_frame {
    uint32_t function, line;
    uint32_t inlined_in; /* a frame, which is its parent in every stack; WISP_NONE for a real call */
    uint8_t flags;
    uint64_t offset;
};

enum wisp_reach {
    WISP_REACH_WHOLE,
    WISP_REACH_JOINED,
    WISP_REACH_CUT,
    WISP_REACH_FLAT,
    WISP_REACH_COUNT
};

/* A stack comes after its parent. */
struct wisp_profile_stack {
    uint32_t parent; /* WISP_NONE for the outermost frame */
    uint32_t frame;
};

/* All samples that agree in these. */
struct wisp_cell {
    uint32_t source, thread, cpu, stack;
    enum wisp_reach reach;
    enum wisp_state state;
    struct wisp_amount amount;
    double squared_weights; /* summed over its samples; they say how noisy the weight is */
};

struct wisp_cells {
    struct wisp_cell *items;
    size_t count, capacity;
};

/* One sample, for views that need time. */
struct wisp_moment {
    uint64_t time; /* 0 if it has none; at most the profile's duration */
    struct wisp_amount amount;
    uint32_t cell;
};

/* A wait of a period or more, or a piece of one. */
struct wisp_wait {
    uint64_t to, length; /* the length is of the whole wait up to there */
    uint32_t thread;
    uint32_t cell;               /* WISP_NONE if it lies outside the range of time */
    uint32_t waker, waker_stack; /* who woke it, or held its CPU; each may be WISP_NONE */
    enum wisp_state state;
    bool goes_on;
};

struct wisp_profile_marker {
    uint64_t time;
    const char *text;
};

struct wisp_profile {
    struct wisp_overview overview;
    WISP_VECTOR(struct wisp_profile_event) events;
    WISP_VECTOR(struct wisp_profile_source) sources;
    WISP_VECTOR(struct wisp_profile_thread) threads;
    WISP_VECTOR(struct wisp_profile_image) images;
    WISP_VECTOR(struct wisp_profile_function) functions;
    WISP_VECTOR(struct wisp_profile_line) lines;
    WISP_VECTOR(struct wisp_profile_frame) frames;
    WISP_VECTOR(struct wisp_profile_stack) stacks;
    struct wisp_cells cells;
    struct wisp_cells task_cells;                    /* with no stacks; empty unless they were asked for */
    WISP_VECTOR(struct wisp_moment) moments;         /* as recorded; likewise */
    WISP_VECTOR(struct wisp_wait) waits;             /* in pieces; likewise */
    WISP_VECTOR(struct wisp_profile_marker) markers; /* by time, whatever the range */
    uint64_t duration;
    uint64_t lost, throttled;
    uint64_t samples_out_of_range;
    bool has_united_builds; /* an image then stands for all builds at its path */
    struct wisp_interner strings;
};

struct wisp_load_options {
    /* Only samples from `from` up to but not including `to` are loaded. */
    uint64_t from, to;
    const struct wisp_reviser *reviser; /* may be NULL */
    bool no_inline;     /* inlined code counts for the function that holds it, at the line of the call */
    bool no_debug_info; /* saves the time, for a view that shows neither lines nor inlined calls */
    bool keeps_moments, keeps_waits;
    bool unites_tasks;  /* every cell is then of the first thread and no CPU, and there are far fewer */
    bool sums_tasks;    /* with that, `task_cells` still has the amounts of each thread and CPU */
    bool unites_builds; /* of a merged recording, as profile/builds.h says */
};

/* Reads a .wisp recording into a zeroed profile. Free it even after a failure. */
bool wisp_profile_load(struct wisp_profile *profile, int fd, const char *name, const struct wisp_load_options *options,
                       struct wisp_error *error);
void wisp_profile_free(struct wisp_profile *profile);

static inline bool wisp_profile_is_merged(const struct wisp_profile *profile)
{
    return *wisp_overview_property(&profile->overview, WISP_PROPERTY_MERGED);
}

/* Empty if it is unknown. */
static inline const char *wisp_thread_device(const struct wisp_profile *profile,
                                             const struct wisp_profile_thread *thread)
{
    return thread->device ? thread->device : wisp_overview_property(&profile->overview, WISP_PROPERTY_HOST);
}

static inline uint32_t wisp_stack_function(const struct wisp_profile *profile, uint32_t stack)
{
    return profile->frames.items[profile->stacks.items[stack].frame].function;
}

static inline uint32_t wisp_stack_line(const struct wisp_profile *profile, uint32_t stack)
{
    return profile->frames.items[profile->stacks.items[stack].frame].line;
}

/* The frame of the real function that holds a frame's code. */
static inline uint32_t wisp_real_frame(const struct wisp_profile *profile, uint32_t frame)
{
    while (profile->frames.items[frame].inlined_in != WISP_NONE)
        frame = profile->frames.items[frame].inlined_in;
    return frame;
}

static inline uint32_t wisp_stack_image(const struct wisp_profile *profile, uint32_t stack)
{
    return profile->functions.items[wisp_stack_function(profile, stack)].image;
}

/* Where a cell's samples ran or waited: its stack without the mark of a state. */
static inline uint32_t wisp_cell_site(const struct wisp_profile *profile, const struct wisp_cell *cell)
{
    return cell->state == WISP_STATE_RUNNING ? cell->stack : profile->stacks.items[cell->stack].parent;
}

static inline bool wisp_event_is_wall(const struct wisp_profile_event *event)
{
    return strcmp(event->name, WISP_WALL_CLOCK) == 0;
}

/* What an event's weights are of, for people. */
static inline const char *wisp_event_measure(const struct wisp_profile_event *event)
{
    if (event->unit != WISP_UNIT_NANOSECONDS)
        return event->name;
    return wisp_event_is_wall(event) ? "wall-clock time" : "CPU time";
}

/* The base name of a function's image; empty for a mark. */
static inline const char *wisp_function_image_name(const struct wisp_profile *profile, uint32_t function)
{
    uint32_t image = profile->functions.items[function].image;
    return image == WISP_NONE ? "" : profile->images.items[image].name;
}
