/*
 * The oprofile driver's files. Opening takes the driver for this process alone, and closing puts back every setting.
 * If the process dies first, a child of it does that.
 *
 * Where /dev/oprofile is not mounted, the file system is mounted where no other process sees it. That needs no writable
 * folder, and it goes when the process does, however that ends.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "source/oprofilefs_keeper.h"

/* The driver chooses between counters and timer when it is loaded, and never again. */
#define WISP_OPROFILE_TIMER_FIX \
    "make the driver use its timer: boot with oprofile.timer=1, or run: rmmod oprofile; modprobe oprofile timer=1"
#define WISP_OPROFILE_PTRACE_FIX "for a command or -p, record with --source ptrace"

enum {
    WISP_CPU_TYPE_SIZE = 64,
    WISP_OPROFILE_MAX_COUNTERS = 32,
    WISP_OPROFILE_FILE_NAME_SIZE = 48
};

struct wisp_oprofile_settings {
    struct wisp_oprofile_counter {
        uint64_t code;  /* the event's number, and above its low byte x86's unit mask */
        uint64_t count; /* between two samples; 0: the counter is off */
    } counters[WISP_OPROFILE_MAX_COUNTERS];
    unsigned depth;        /* of call chains */
    size_t cpu_entries;    /* of each CPU's buffer */
    size_t buffer_words;   /* of the one that is read */
    bool splits_unit_mask; /* from `code` */
};

struct wisp_oprofile_setting {
    char name[WISP_OPROFILE_FILE_NAME_SIZE];
    uint64_t value;
};

struct wisp_oprofile_driver {
    char cpu_type[WISP_CPU_TYPE_SIZE];
    unsigned counter_count; /* 0: it has only its timer */
    size_t word_size;

    int folder, buffer;
    uint8_t *words;
    size_t read_size;
    WISP_VECTOR(struct wisp_oprofile_setting) found; /* as they were at the opening */
    struct wisp_keeper keeper;
};

/* Whether the running kernel has the driver loaded. If not, the finding says so, and how to get it. */
bool wisp_oprofile_is_loaded(struct wisp_finding *finding);
/* Whether it is there as a module. wisprof never loads it. */
bool wisp_oprofile_is_installed(void);
/* Close it even after a failure. */
bool wisp_oprofile_open(struct wisp_oprofile_driver *driver, struct wisp_error *error);
void wisp_oprofile_close(struct wisp_oprofile_driver *driver);

/* Ends any earlier session, whose cookies and statistics go with it, and sets up a new one. */
bool wisp_oprofile_set_up(struct wisp_oprofile_driver *driver, const struct wisp_oprofile_settings *settings,
                          struct wisp_error *error);
bool wisp_oprofile_enable(const struct wisp_oprofile_driver *driver, struct wisp_error *error);
void wisp_oprofile_disable(const struct wisp_oprofile_driver *driver);

/* Has the driver pass on what the calling thread's CPU has gathered. Left alone, it does so every 100 ms. */
void wisp_oprofile_flush_this_cpu(void);
/* What was passed on since the last read. It does not wait, and is valid until the next. */
struct wisp_bytes wisp_oprofile_read(struct wisp_oprofile_driver *driver);
/* A file's path; false if the kernel does not tell. */
bool wisp_oprofile_look_up(uint64_t cookie, char *path, size_t size);

/* A number of the stats folder, or of a CPU's own. They restart when the driver is enabled. Any thread may ask. */
uint64_t wisp_oprofile_statistic(const struct wisp_oprofile_driver *driver, const char *name);
uint64_t wisp_oprofile_cpu_statistic(const struct wisp_oprofile_driver *driver, unsigned cpu, const char *name);
