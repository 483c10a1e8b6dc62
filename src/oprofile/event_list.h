/* The events of a CPU as OProfile lists them, for ophelp and opcontrol. */
#pragma once

#include "oprofile/cpu.h"

struct wisp_op_listed_event {
    struct wisp_name name;
    const char *description;
    uint32_t number, unit_mask;
    uint64_t least_count;
    bool is_cycles;
};

enum wisp_op_listing {
    WISP_OP_LIST_TEXT,
    WISP_OP_LIST_XML,
    WISP_OP_LIST_ANDROID
};

void wisp_op_list_events(const struct wisp_op_cpu *cpu, enum wisp_op_listing listing);
bool wisp_op_find_event(const struct wisp_op_cpu *cpu, const char *name, struct wisp_op_listed_event *event);
