/* The FIFO of --markers. Each line that is written to it raises SIGIO. Start with `.fd = -1`. */
#pragma once

#include "pipeline/live.h"

struct wisp_marker_pipe {
    const char *path;
    int fd;
    bool is_created;
    char line[WISP_MARKER_SIZE]; /* so far; the rest of a longer one is dropped */
    size_t length;
};

/* Makes the FIFO unless it is there. Block SIGIO first. */
bool wisp_marker_pipe_open(struct wisp_marker_pipe *pipe, const char *path, struct wisp_error *error);
/* Sets a marker for each whole line that has come, or with a `live` of NULL drops them. It does not wait for more. */
void wisp_marker_pipe_read(struct wisp_marker_pipe *pipe, struct wisp_live *live);
/* Sets a marker for a last line that has no end. */
void wisp_marker_pipe_flush(struct wisp_marker_pipe *pipe, struct wisp_live *live);
/* Removes a FIFO that it made. */
void wisp_marker_pipe_close(struct wisp_marker_pipe *pipe);
