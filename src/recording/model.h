/*
 * What a recording holds, as the writer takes it and the reader gives it back. docs/format.md has the encoding.
 *
 * Entries refer to each other by ids, which count from 1 within one segment; 0 means none. Times are nanoseconds from
 * the recording's start. Strings and bytes belong to whoever passed the entry, and strings are never NULL.
 */
#pragma once

#include "base/arch.h"
#include "base/stack.h"

#define WISP_UNKNOWN_CPU_NUMBER UINT32_MAX
#define WISP_MAX_TOTAL (UINT64_C(1) << 62) /* of counts that come from outside */

/* Keys of the properties that describe a run. Their values are text. */
#define WISP_PROPERTY_VERSION "wisprof"
#define WISP_PROPERTY_TARGET "target" /* the command line, "pid 12 (name)" or "all CPUs" */
#define WISP_PROPERTY_HOST "host"
#define WISP_PROPERTY_KERNEL "kernel"
#define WISP_PROPERTY_MACHINE "machine"
#define WISP_PROPERTY_CPUS "cpus"
#define WISP_PROPERTY_STACKS "stacks"
#define WISP_PROPERTY_CLOCK "clock" /* "monotonic", or "kernel" where perf_event has no choice of clock */
#define WISP_PROPERTY_START_MONOTONIC "start.monotonic"
#define WISP_PROPERTY_START_REALTIME "start.realtime"
#define WISP_PROPERTY_START_LOG "start.log" /* by the clock of the kernel's log */
#define WISP_PROPERTY_EXIT_STATUS "exit"
#define WISP_PROPERTY_MERGED "merged" /* how many inputs `merge` was given */

/* The key of the label that holds the path of the process's executable. */
#define WISP_LABEL_APPLICATION "application"
/* Of the label that names the machine on which a merged sample was taken. */
#define WISP_LABEL_DEVICE "device"

/* The name of the event whose samples are of waiting as well as of running. */
#define WISP_WALL_CLOCK "wall-clock"

enum wisp_unit {
    WISP_UNIT_EVENTS,
    WISP_UNIT_NANOSECONDS
};

/* What a profile is of. All its samples weigh in one unit. */
struct wisp_event_entry {
    const char *name;
    enum wisp_unit unit;
};

/* One way in which an event was sampled, from some time on. */
struct wisp_source_entry {
    uint32_t event;
    const char *name;     /* pmu, clock and so on */
    const char *measured; /* what really caused the samples: the event's name, unless something stood in */
    uint64_t from;
    uint64_t period, frequency; /* as asked for; one is 0 */
};

/* A thread under one name. Renaming it makes another entry. */
struct wisp_thread_entry {
    uint32_t pid, tid;
    const char *name, *process_name;
};

enum wisp_image_kind {
    WISP_IMAGE_FILE,        /* offsets are file offsets */
    WISP_IMAGE_KERNEL,      /* offsets count from _text */
    WISP_IMAGE_MODULE,      /* offsets count from where the module's code was loaded */
    WISP_IMAGE_BUILTIN,     /* user code that the kernel supplies, such as [vdso]; offsets count from its start */
    WISP_IMAGE_ANONYMOUS,   /* one process's generated code; offsets are addresses */
    WISP_IMAGE_UNKNOWN,     /* code outside every known mapping; offsets are 0 */
    WISP_IMAGE_BARE_KERNEL, /* one that gave no symbols; see below */
    WISP_IMAGE_KIND_LIMIT
};

#define WISP_KERNEL_PATH "[kernel]"
/* The subject of the finding that a kernel gave no symbols. */
#define WISP_KALLSYMS_SUBJECT "kallsyms"

/*
 * A bare kernel's offsets are addresses on 32-bit ARM, which is not randomised. Elsewhere they count from an origin
 * that is not stored: so far below the aligned block that holds the first frame. Randomising leaves the alignment as it
 * is.
 */
#define WISP_BARE_KERNEL_REACH (UINT64_C(64) << 20)
#define WISP_BARE_KERNEL_ALIGNMENT (UINT64_C(64) << 10)

/* A loadable segment with code. It ties file offsets to the addresses that symbols and debug files use. */
struct wisp_code_range {
    uint64_t offset, address, size;
};

enum {
    WISP_MAX_CODE_RANGES = 4
};

struct wisp_image_entry {
    enum wisp_image_kind kind;
    const char *path;
    struct wisp_bytes build_id;
    uint64_t file_size;
    uint32_t code_checksum; /* identifies a file that has no build id; 0 if not taken */
    uint16_t elf_machine;
    uint8_t word_size;
    uint32_t pid; /* of an anonymous image */
    struct wisp_code_range ranges[WISP_MAX_CODE_RANGES];
    size_t range_count;
    struct wisp_bytes contents; /* of an image that has no file */
};

struct wisp_function_entry {
    uint32_t image;
    uint64_t start, size; /* offsets; the size is 0 if unknown */
    const char *name;     /* mangled; empty if only the start is known */
};

struct wisp_frame_entry {
    uint32_t image, function;
    uint64_t offset;
    uint8_t flags;
};

/* A stack is its caller's stack and one more frame. Ids start at WISP_ENDING_LIMIT. */
struct wisp_stack_entry {
    uint32_t parent, frame;
    uint16_t depth;
    uint8_t ending;
};

struct wisp_label {
    const char *key, *value;
};

enum {
    WISP_MAX_LABELS = 8
};

struct wisp_labels_entry {
    struct wisp_label labels[WISP_MAX_LABELS];
    size_t count;
};

enum wisp_state {
    WISP_STATE_RUNNING,
    WISP_STATE_RUNNABLE,
    WISP_STATE_BLOCKED,
    WISP_STATE_COUNT
};

extern const char *const wisp_state_names[WISP_STATE_COUNT + 1]; /* ends with NULL */

/* A thread's registers and the top of its stack, to unwind again later. */
struct wisp_snapshot {
    const struct wisp_arch *arch;
    struct wisp_registers registers;
    struct wisp_bytes stack; /* from the stack pointer up */
    bool big_endian;
};

struct wisp_sample {
    uint64_t time;
    uint64_t weight; /* of all `count` samples together; for a wait, its length */
    uint64_t count;  /* more than 1 for samples that came already summed */
    uint32_t source, thread, cpu, stack;
    uint32_t join; /* what may lie beyond a cut stack */
    uint32_t labels;
    enum wisp_state state;
    bool timeless;
    /* Who ended a blocked thread's wait, or held a runnable one's CPU. */
    uint32_t waker_thread, waker_stack;
    /*
     * A wait of a period or more is stored exactly, and a long one in pieces. A piece is the `weight` before `time`,
     * and this is the whole wait's length up to then. It is 0 for a shorter wait, which is only sampled.
     */
    uint64_t waited;
    bool goes_on; /* the wait does not end with this piece */
    const struct wisp_snapshot *snapshot;
};

/* Samples that were dropped, and pauses that the kernel forced. */
struct wisp_loss {
    uint64_t time;
    uint32_t source; /* 0: of any */
    uint32_t cpu;
    uint64_t lost, throttled;
};

/* Stored when it is first hit in a segment, and again, with `to`, when it has ended. */
struct wisp_mapping_note {
    uint32_t pid, image;
    uint64_t start, size, offset;
    uint64_t from, to; /* `to` is 0 while it lasts */
};

struct wisp_marker {
    uint64_t time;
    uint32_t thread;
    const char *text;
};

/* The starts of the markers that the recorder sets itself. */
#define WISP_TRIGGER_MARKER "[trigger]"
#define WISP_PAUSE_MARKER "[paused]"
#define WISP_RESUME_MARKER "[resumed]"

/* Samples in which one frame called another, from a tool that kept no stacks. */
struct wisp_arc {
    uint32_t source, thread, cpu;
    uint32_t caller, callee;
    uint64_t count;
};

/* How far the recording has come. */
struct wisp_progress {
    uint64_t time;
    uint64_t cpu_time; /* that the target has used; 0 if unknown */
};

/* The value for a key, or NULL. */
const char *wisp_label_value(const struct wisp_labels_entry *labels, const char *key);
/* For an image that is no ELF file: whether its name says that it holds generated code, or one of ARM's two pages. */
bool wisp_names_generated_code(const char *path);
/* The link-time address of an offset in an image; the offset itself where the image does not say. */
uint64_t wisp_image_entry_address(const struct wisp_image_entry *image, uint64_t offset);
/* What to call a function that has no name. `function` is NULL if not even its start is known. */
void wisp_name_by_address(char *name, size_t size, const struct wisp_image_entry *image,
                          const struct wisp_function_entry *function);
