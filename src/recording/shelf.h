/*
 * Where the pieces of a long run go. Each piece is a whole recording. With rotation it is a file of a series. A flight
 * recorder holds the latest pieces in memory, and writes them out as one file for each catch.
 *
 * While a run lasts, the shelf is the writer's thread's.
 */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/vector.h"
#include "recording/series.h"
#include "recording/writer.h"

enum {
    /* A flight recorder's time and memory are cut into so many. */
    WISP_FLIGHT_PIECES = 4
};

/* Each is 0 where it does not apply. */
struct wisp_shelf_plan {
    uint64_t flight_time;
    size_t flight_bytes;
    uint64_t rotation_time;
    size_t rotation_bytes;
    uint64_t most_files;
    size_t most_bytes;
};

/* The end of one piece and the start of the next. */
struct wisp_cut {
    struct wisp_progress at;
    uint64_t keep_from;    /* pieces in memory that ended earlier can go */
    uint64_t triggered_at; /* 0 if no catch is under way */
    bool is_catch;
};

struct wisp_piece {
    struct wisp_buffer bytes;
    uint64_t end;
};

struct wisp_shelf {
    struct wisp_shelf_plan plan;
    struct wisp_file_series series;
    struct wisp_output output;
    WISP_VECTOR(struct wisp_piece) pieces;
    uint64_t lacks_until; /* what came before was dropped for want of memory */
    size_t bytes_since_trigger;
    atomic_uint crowded_piece; /* the last after which a catch had to be made, or its trigger would be pushed out */
    uint64_t files, bytes;
    int failure;            /* an errno */
    atomic_uint full_piece; /* the last that has reached its size, counting from 1 */
    unsigned piece;
    bool had_files;           /* the series, before this run */
    struct wisp_cut last_cut; /* set it before the close, unless the run failed to start */
    bool has_last_cut;
};

static inline bool wisp_plan_has_pieces(const struct wisp_shelf_plan *plan)
{
    return plan->flight_time || plan->rotation_time || plan->rotation_bytes;
}

static inline bool wisp_plan_has_series(const struct wisp_shelf_plan *plan)
{
    return plan->rotation_time || plan->rotation_bytes || plan->most_files || plan->most_bytes;
}

/* Begins the first file, for the caller to confirm. With a plan of zeros that is all. The path must outlive the shelf.
 */
bool wisp_shelf_open(struct wisp_shelf *shelf, const struct wisp_shelf_plan *plan, const char *path,
                     struct wisp_error *error);
/* What the writer is to be made with. */
int wisp_shelf_first_fd(const struct wisp_shelf *shelf);
/* Sets `full_piece` if it is time. */
void wisp_shelf_measure(struct wisp_shelf *shelf, const struct wisp_writer *writer);
/* Completes the writer's piece, and has it begin the next. */
void wisp_shelf_cut(struct wisp_shelf *shelf, struct wisp_writer *writer, const struct wisp_cut *cut);
/* Completes the last piece, and closes the file. */
void wisp_shelf_close(struct wisp_shelf *shelf, struct wisp_writer *writer);
