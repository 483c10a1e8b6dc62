/*
 * The compiled-in knowledge of ARM cores: each model's name and its table of events, from data/events.
 * Every string is static, and any thread may call. Names match in any letter case, and '-' matches '_'.
 */
#pragma once

#include "base/util.h"

/* Zero-initialised, it is the model of a core that has no table, such as an x86 one. */
struct wisp_core_model {
    const char *name;
    uint32_t id;          /* implementer << 12 | part; 0 for the stand-ins of unknown cores */
    unsigned counters;    /* beside the cycle counter; 0 if unknown or none */
    const char *cpu_type; /* OProfile's name, such as arm/armv7-ca9; empty if it had none */
    const char *events;   /* which events of which lists; empty if it has no PMU that we know */
};

struct wisp_table_event {
    const char *name, *description;
    const char *aliases;    /* OProfile's spellings where they differ, separated by spaces */
    uint32_t code;          /* for perf_event's raw type, and for the event-select register */
    uint32_t oprofile_code; /* for the oprofile driver; differs on Scorpion */
};

struct wisp_name {
    char text[64];
};

bool wisp_is_same_name(const char *left, const char *right);
bool wisp_name_contains(const char *text, const char *part);
/* The spelling that all forms of a name share. */
struct wisp_name wisp_fold_name(const char *name);
/* For names that are separated by spaces. The first takes the next one, and is false at the end. */
bool wisp_take_name(const char **names, struct wisp_name *name);
bool wisp_names_include(const char *names, const char *name);

/* Steps through all models. Start with a zeroed one; false after the last. */
bool wisp_model_next(struct wisp_core_model *model);
bool wisp_model_by_midr(uint32_t midr, struct wisp_core_model *model);
bool wisp_model_by_name(const char *name, struct wisp_core_model *model);
/* White space after the type is ignored, as vendor kernels add some. */
bool wisp_model_by_cpu_type(const char *cpu_type, struct wisp_core_model *model);
/* Whether it has only its architecture's events, for want of a table of its own. */
bool wisp_model_is_architectural(const struct wisp_core_model *model);

/* Calls `visit` for each event of the model, until it returns false. Returns whether it never did. */
bool wisp_model_each_event(const struct wisp_core_model *model,
                           bool (*visit)(const struct wisp_table_event *event, void *context), void *context);
/* By name, else by alias. */
bool wisp_model_find_event(const struct wisp_core_model *model, const char *name, struct wisp_table_event *event);
bool wisp_model_find_code(const struct wisp_core_model *model, uint64_t code, struct wisp_table_event *event);
/* The number by which the oprofile driver selects the cycle counter: 0xff, 0xfe on XScale and PJ4, 0x11 on ARMv8. */
uint32_t wisp_model_oprofile_cycles(const struct wisp_core_model *model);
