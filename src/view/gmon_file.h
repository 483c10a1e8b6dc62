/* Encodes a gmon.out: one image's samples at link-time addresses, in that image's word size and byte order. */
#pragma once

#include "base/buffer.h"
#include "base/vector.h"

enum {
    WISP_GMON_NARROWEST_BIN = 2
};

/* Set the first two fields, and zero the rest. The bytes are the caller's to check and free. */
struct wisp_gmon {
    uint8_t word_size;
    bool big_endian;
    struct wisp_buffer bytes;
};

struct wisp_gmon_spot {
    uint64_t address, count;
};

struct wisp_gmon_histogram {
    uint64_t low, high; /* the first and the last address */
    uint64_t bin_size;
    uint32_t hertz; /* 0 if the counts are not of time */
    WISP_VECTOR(struct wisp_gmon_spot) spots;
};

void wisp_gmon_put_header(struct wisp_gmon *gmon);
/* Whether the addresses lie close enough for one histogram. */
bool wisp_gmon_can_hold(const struct wisp_gmon_histogram *histogram);
/*
 * A bin holds 65,535, so this takes from the spots what fits, and returns the sum of what is left in them. gprof adds
 * up histograms of the same addresses.
 */
uint64_t wisp_gmon_put_histogram(struct wisp_gmon *gmon, struct wisp_gmon_histogram *histogram);
void wisp_gmon_put_arc(struct wisp_gmon *gmon, uint64_t caller, uint64_t callee, uint64_t count);
