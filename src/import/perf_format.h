/* The numbers of perf.data that no system header has, or only a new one. */
#pragma once

#include "source/perf_record.h"

enum wisp_perf_type {
    WISP_PERF_KSYMBOL = 17,
    WISP_PERF_DEFERRED_CHAIN = 22,
    WISP_PERF_LAST_KERNEL_TYPE = WISP_PERF_DEFERRED_CHAIN,

    WISP_PERF_ATTRIBUTES = 64,
    WISP_PERF_EVENT_TYPE = 65,
    WISP_PERF_TRACING_DATA = 66,
    WISP_PERF_BUILD_ID = 67,
    WISP_PERF_ROUND = 68,
    WISP_PERF_HARDWARE_TRACE = 71,
    WISP_PERF_STAT = 76,
    WISP_PERF_EVENT_UPDATE = 78,
    WISP_PERF_FEATURE = 80,
    WISP_PERF_COMPRESSED = 81,
    WISP_PERF_COMPRESSED_2 = 83,
    WISP_PERF_LAST_TOOL_TYPE = 84,

    WISP_SIMPLEPERF_TYPES = 32768,
    WISP_SIMPLEPERF_KALLSYMS = 32769,
    WISP_SIMPLEPERF_OLD_FILE = 32770,
    WISP_SIMPLEPERF_OLD_SYMBOL = 32771,
    WISP_SIMPLEPERF_PIECE = 32772,
    WISP_SIMPLEPERF_LAST_PIECE = 32773,
    WISP_SIMPLEPERF_EVENT_IDS = 32774,
    WISP_SIMPLEPERF_CHAIN = 32775,
    WISP_SIMPLEPERF_LAST_TYPE = 32778,
};

enum wisp_perf_file_feature {
    WISP_FEATURE_BUILD_IDS = 2,
    WISP_FEATURE_HOST = 3,
    WISP_FEATURE_RELEASE = 4,
    WISP_FEATURE_ARCH = 6,
    WISP_FEATURE_CPUS = 7,
    WISP_FEATURE_COMMAND = 11,
    WISP_FEATURE_EVENT_NAMES = 12,
    WISP_FEATURE_FOLDER = 24,
    WISP_FEATURE_SIMPLEPERF_FILES = 128,
    WISP_FEATURE_SIMPLEPERF_FACTS = 129,
    WISP_FEATURE_SIMPLEPERF_FILES_2 = 132,
    WISP_FEATURE_SIMPLEPERF_FIRST_MAPS = 134,
    WISP_FEATURE_LIMIT = 256
};

/* A whole record. */
struct wisp_perf_entry {
    uint32_t type;
    uint16_t misc;
    struct wisp_bytes bytes;
    uint64_t offset; /* in the file: its own, or that of the record which held it */
    int fd;          /* from which it can be read again at `offset`, or -1 */
};

/* A cursor after the record's header. */
static inline struct wisp_cursor wisp_perf_body(const struct wisp_perf_entry *entry, bool big_endian)
{
    struct wisp_cursor cursor = wisp_cursor_over(entry->bytes, big_endian);
    wisp_skip(&cursor, WISP_PERF_HEADER_SIZE);
    return cursor;
}

/* Reads a header, and returns the size that it states. simpleperf's own records keep more of that in `misc`. */
static inline size_t wisp_perf_take_header(struct wisp_cursor *cursor, struct wisp_perf_entry *entry)
{
    entry->type = wisp_take_u32(cursor);
    entry->misc = wisp_take_u16(cursor);
    size_t size = wisp_take_u16(cursor);
    bool is_wide = entry->type > WISP_SIMPLEPERF_TYPES && entry->type <= UINT16_MAX;
    return is_wide ? (size_t)entry->misc << 16 | size : size;
}
