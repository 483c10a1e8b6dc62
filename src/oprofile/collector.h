/* One stretch of sampling into a session, as oprofiled and operf both do it. session_dir.h has the layout. */
#pragma once

#include "oprofile/settings.h"
#include "pipeline/live.h"

/* Zero-initialise, and fill in `settings`, which come to hold what was really used. */
struct wisp_collector {
    struct wisp_op_settings settings;
    struct wisp_live *live;     /* NULL unless it is open */
    struct wisp_kernel *kernel; /* its symbols, which are kept from one stretch to the next; the owner frees them */
    char *property, *filter;
    int fd; /* of the recording, once it has started */
    bool has_default_event, has_started;
    struct wisp_live_result result;
};

/* Does all that can be refused, and touches no file. `name` is the command's. */
bool wisp_collector_open(struct wisp_collector *collector, const char *name, const struct wisp_target *target,
                         const char *target_text, struct wisp_error *error);
/* Adds a recording to `folder`, and starts sampling. */
bool wisp_collector_start(struct wisp_collector *collector, int folder, struct wisp_error *error);
/* Completes the recording, and fills in `result`. `command` is as for wisp_live_finish. */
void wisp_collector_finish(struct wisp_collector *collector, const struct wisp_command *command);
/* At any stage. */
void wisp_collector_close(struct wisp_collector *collector);

/* Opens DIRECTORY/samples. -1 with errno. */
int wisp_session_open_samples(const char *directory, bool may_create);
/* Leaves the sentence for wisp_session_explain_empty, if it can. */
void wisp_session_note(int samples, const char *format, ...) WISP_PRINTF(2, 3);

/* Makes a path absolute. False if it gets too long. */
bool wisp_op_absolute_path(const char *path, char absolute[PATH_MAX]);
/* Stores a vmlinux by its absolute path. One that is of no use gives way to /proc/kallsyms, with a warning. */
void wisp_op_take_vmlinux(struct wisp_op_settings *settings, const char *path);
