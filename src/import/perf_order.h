/*
 * Puts a file's records in time order, in bounded memory. Unlike the live merge it cannot count on rounds, on their
 * size, or on one layout. Set `deliver` and its context, and zero the rest.
 */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"
#include "import/perf_format.h"

struct wisp_waiting_record {
    uint64_t time, serial, offset;
    uint8_t *copy; /* NULL: it is read again from `fd` */
    uint32_t size;
    int fd;
};

struct wisp_perf_order {
    void (*deliver)(void *context, struct wisp_bytes record, uint64_t time, uint64_t offset);
    void *context;
    WISP_VECTOR(struct wisp_waiting_record) waiting;
    size_t copied_bytes;
    uint64_t serial;
    uint64_t latest_time, latest_of_last_round;
    struct wisp_buffer scratch;
    int failure; /* an errno */
};

void wisp_perf_order_add(struct wisp_perf_order *order, const struct wisp_perf_entry *entry, uint64_t time);
/* A round's records may be older than those of the round before, but not of any earlier one. */
void wisp_perf_order_end_round(struct wisp_perf_order *order);
/* Delivers the records up to this time. */
void wisp_perf_order_release(struct wisp_perf_order *order, uint64_t time);
void wisp_perf_order_free(struct wisp_perf_order *order);
