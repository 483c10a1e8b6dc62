/*
 * Joins: what lies beyond a stack that its copy cut short, read from the live process a little later.
 *
 * By then the thread has moved on, so one read proves nothing. Cuts at the same place share a join. It counts after
 * enough reads that all agree, and one that shows another caller withdraws it for good, for earlier samples too.
 *
 * A thread that has left the frame leaves the return address at the cut in place, under a stack that is now some other
 * call's. A read with a call that does not lead to the frame below it is taken for that, unless such reads are common:
 * a tail call looks the same. Zero-initialise.
 */
#pragma once

#include "unwind/walk.h"

enum {
    WISP_READS_TO_CONFIRM_JOIN = 16
};

struct wisp_join {
    uint32_t serial;
    uint32_t tid;
    uint64_t sp;
    struct wisp_frame place;
    struct wisp_walk walk; /* at the latest cut */
    uint64_t outer_hash;
    uint32_t odd_calls; /* of the agreeing reads */
    uint32_t agreeing_reads, stray_reads;
    uint64_t samples;
    bool is_fresh; /* sampled since the last read */
    bool withdrawn;

    uint32_t stored_in; /* for the caller: the segment that has its outer stack */
};

struct wisp_joins {
    WISP_VECTOR(struct wisp_join) all;
    struct wisp_map by_place;
    WISP_VECTOR(uint32_t) fresh;
    uint32_t last_serial;
    uint64_t joined_samples; /* of the joins that count */
};

enum wisp_join_news {
    WISP_JOIN_UNDECIDED,
    WISP_JOIN_COUNTS,
    WISP_JOIN_WITHDRAWN
};

/* Notes a sample whose walk stopped at `last_frame`. Returns the serial of its join, or 0 if it can have none. */
uint32_t wisp_joins_note_cut(struct wisp_joins *joins, uint32_t tid, const struct wisp_walk *walk,
                             const struct wisp_frame *last_frame);
/* So that threads that have ended do not fill the table. It takes time for each join that is kept. */
void wisp_joins_forget_thread(struct wisp_joins *joins, uint32_t tid);
/* A join that was sampled since its last read, or NULL. Valid until either of the above is called. */
struct wisp_join *wisp_joins_next_fresh(struct wisp_joins *joins);
/* Reads the live stack once. With WISP_JOIN_COUNTS, `frames` has the frame at the cut and all beyond it. */
enum wisp_join_news wisp_joins_read(struct wisp_joins *joins, struct wisp_join *join, const struct wisp_memory *live,
                                    const struct wisp_address_space *space, struct wisp_frames *frames);
void wisp_joins_free(struct wisp_joins *joins);
