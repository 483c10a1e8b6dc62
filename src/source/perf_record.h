/* Decodes the records that perf_event writes, into raw events. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "recording/raw.h"

enum {
    WISP_PERF_HEADER_SIZE = 8,
    WISP_PERF_MAX_RECORD_SIZE = 65535,
    WISP_PERF_RECORD_TICK = 0x7773 /* of wisprof's own making, with no fields but those that end every record */
};

/* What an event's attributes say of its records. */
struct wisp_perf_layout {
    uint64_t sample_type;
    uint64_t period;                     /* a sample's weight, where it carries none */
    const struct wisp_arch *kernel_arch; /* whose perf_mask was asked for, if registers were */
    bool sample_id_all;
    bool big_endian;
    bool has_states;  /* switches and ticks are of use */
    size_t read_size; /* of the counters that a sample carries */
    /* The rest is for other tools' events. */
    uint64_t register_mask; /* 0: the perf_mask of `kernel_arch`. With a mask, that may be NULL. */
    size_t member_size;     /* if not 0, the counters start with a number, and so many of these follow `read_size` */
    size_t branch_header_size, branch_size; /* what follows the number of branches: once, and for each */
    bool may_omit_used_size;                /* of a stack copy, as some Android kernels do */
};

/* Where the registers of a sample go, in bytes from the start of their values and of a struct wisp_registers. */
struct wisp_register_plan {
    const struct wisp_arch *arch;
    uint64_t mask;
    uint32_t known;
    uint16_t size, count;
    struct wisp_register_move {
        uint16_t from, to;
    } moves[WISP_MAX_REGISTERS + 1];
};

/* A decoded record. `event` points into the struct and into the record's bytes. Zero it before its first use. */
struct wisp_perf_record {
    struct wisp_raw_event event;
    uint64_t id; /* of the perf event that it comes from */
    struct wisp_bytes counters;
    struct wisp_bytes tracepoint_data, branches;
    size_t chain_length;
    struct wisp_raw_sample sample;
    struct wisp_register_plan register_plan; /* of the last sample, and most likely of the next */
    uint64_t chain[WISP_PERF_MAX_RECORD_SIZE / sizeof(uint64_t)];
};

/* A group reads as the number of its events, then the count and the id of each. */
static inline size_t wisp_perf_group_size(size_t event_count)
{
    return (1 + 2 * event_count) * sizeof(uint64_t);
}

/* The time of a whole record; 0 if it has none. */
uint64_t wisp_perf_record_time(const struct wisp_perf_layout *layout, struct wisp_bytes bytes);
/* False for a malformed record, and for the kinds that wisprof has no use for. The caller sets the source ids. */
bool wisp_perf_record_decode(const struct wisp_perf_layout *layout, struct wisp_bytes bytes,
                             struct wisp_perf_record *record);
/* The size of the fields that come before a sample's call chain, its header included. */
size_t wisp_perf_sample_fixed_size(const struct wisp_perf_layout *layout);
