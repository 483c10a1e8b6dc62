/*
 * What opcontrol is told, as daemonrc holds it. Each recording of a session carries the same text, with what was really
 * used, as its property WISP_PROPERTY_OPROFILE. The text is only ever parsed.
 */
#pragma once

#include <limits.h>

#include "base/error.h"
#include "source/source.h"

#define WISP_PROPERTY_OPROFILE "oprofile"
#define WISP_OP_NONE "none" /* in place of a vmlinux */

enum {
    WISP_OP_TEXT_SIZE = 96
};

/* NAME:count:mask:kernel:user */
struct wisp_op_event {
    char name[WISP_EVENT_NAME_SIZE];
    uint64_t count; /* in a recording: after any raise. 0 for TIMER */
    uint32_t unit_mask;
    bool kernel, user;
    /* Only in a recording: the name of its event there, such as "cycles", or "cpu-clock" where that stood in. */
    char recorded_as[WISP_EVENT_NAME_SIZE];
};

/* Zero-initialise. */
struct wisp_op_settings {
    char session_dir[PATH_MAX];
    struct wisp_op_event events[WISP_MAX_EVENTS]; /* in a recording: in the order of its events */
    size_t event_count;
    uint32_t separate_lib, separate_kernel, separate_thread, separate_cpu; /* 0 or 1; for reports to apply */
    uint32_t callgraph;          /* the callers that reports use. Above 0, recordings hold whole stacks */
    char vmlinux[PATH_MAX];      /* empty, or WISP_OP_NONE, for none */
    char image_filter[PATH_MAX]; /* paths with commas between. It has been applied to a recording */
    /* Kept and shown, but of no use to wisprof. */
    uint32_t buffer_size, buffer_watershed, cpu_buffer_size;
    char kernel_range[WISP_OP_TEXT_SIZE], xen_range[WISP_OP_TEXT_SIZE], xen_image[PATH_MAX];
    /* Only in a recording. */
    char collector[WISP_OP_TEXT_SIZE]; /* "oprofiled" or "operf" */
    char cpu_name[WISP_OP_TEXT_SIZE];
    uint32_t cpu_mhz; /* 0 if unknown */
};

/* Changes the settings that the text names. An error gives the line, and calls the text `origin`. */
bool wisp_op_settings_parse(struct wisp_op_settings *settings, const char *text, const char *origin,
                            struct wisp_error *error);
/* The caller frees it. NULL when out of memory. */
char *wisp_op_settings_format(const struct wisp_op_settings *settings);
/* Changes one setting, by its key in daemonrc. */
bool wisp_op_settings_set(struct wisp_op_settings *settings, const char *key, const char *value,
                          struct wisp_error *error);
bool wisp_op_has_vmlinux(const struct wisp_op_settings *settings);

/* Decimal, octal or hexadecimal, and nothing else. */
bool wisp_op_parse_number(const char *text, uint64_t most, uint64_t *number);
/* Only the form is checked. A missing count or mask is 0; ocount's form has no field for the count. */
bool wisp_op_event_parse(const char *text, bool has_count, struct wisp_op_event *event, struct wisp_error *error);
void wisp_op_event_print(FILE *out, const struct wisp_op_event *event);
