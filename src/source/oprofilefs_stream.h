/*
 * Decodes what one read of the oprofile driver's buffer gives. It only reads bytes, of any word size and byte order.
 *
 * A read is a run of batches, each with what one CPU gathered since its last. Nothing carries over from one batch to
 * the next, so after damage decoding goes on at the next batch, and a read that an overflow cut short spoils no other.
 */
#pragma once

#include "base/cursor.h"

enum {
    WISP_OPROFILE_MAX_FRAMES = 128
};

/* A cookie stands for a file. With cookie 0 the offset is an address: in the kernel, or in anonymous memory. */
struct wisp_oprofile_frame {
    uint64_t cookie, offset;
    bool in_kernel;
};

enum wisp_oprofile_kind {
    WISP_OPROFILE_BATCH, /* only `cpu` is set */
    WISP_OPROFILE_SAMPLE,
    WISP_OPROFILE_UNMAPPED, /* a sample that the driver dropped, as no mapping held it; it has no counter or frames */
    WISP_OPROFILE_ORPHAN,   /* a sample whose task or file the stream does not tell */
};

struct wisp_oprofile_record {
    enum wisp_oprofile_kind kind;
    uint32_t cpu, pid, tid;
    uint64_t program; /* the cookie of the task's executable; 0 for a kernel thread, and for a task that has ended */
    uint64_t counter;
    size_t frame_count;
    struct wisp_oprofile_frame frames[WISP_OPROFILE_MAX_FRAMES]; /* innermost first; deeper ones are left out */
};

struct wisp_oprofile_stream {
    struct wisp_cursor cursor;
    size_t word_size;
    bool may_be_cut; /* set it for a read that filled the buffer */
    unsigned damaged_batches;
    struct wisp_oprofile_batch {
        bool is_open, has_task, has_mode, has_cookie, in_kernel;
        uint32_t cpu, pid, tid;
        uint64_t program, cookie;
    } batch;
};

/* `word_size` is 4 or 8. */
struct wisp_oprofile_stream wisp_oprofile_stream_over(struct wisp_bytes bytes, size_t word_size, bool big_endian);
/* False at the end. */
bool wisp_oprofile_stream_next(struct wisp_oprofile_stream *stream, struct wisp_oprofile_record *record);
