/*
 * Cuts the data of a perf.data into records. It unpacks compressed ones, joins simpleperf's pieces, and passes over
 * what follows a record without counting in its size. Set the first four fields, and zero the rest.
 */
#pragma once

#include "image/unzstd.h"
#include "import/feed.h"
#include "import/perf_format.h"

struct wisp_perf_stream {
    struct wisp_feed *feed;
    uint64_t end; /* UINT64_MAX: that of the input */
    bool big_endian;
    bool is_unfinished; /* its writer was stopped, so it may end in anything */

    bool is_cut;
    uint64_t offset; /* of the latest record in the file */
    uint64_t to_skip, unpacked_to_skip;
    struct wisp_unzstd_stream *unzstd;
    struct wisp_bytes packed; /* what is left of the latest compressed record */
    bool may_unpack_more;
    struct wisp_window unpacked;
    struct wisp_buffer pieces;
};

enum wisp_perf_step {
    WISP_PERF_NEXT,
    WISP_PERF_END,
    WISP_PERF_FAILED
};

/* The entry's bytes are valid until the next call. */
enum wisp_perf_step wisp_perf_stream_next(struct wisp_perf_stream *stream, struct wisp_perf_entry *entry,
                                          struct wisp_error *error);
void wisp_perf_stream_free(struct wisp_perf_stream *stream);
