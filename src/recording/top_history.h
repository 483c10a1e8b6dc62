/* The latest segments of a recording that is being made, in flat memory, so that they can be saved. Zero-initialise. */
#pragma once

#include "base/buffer.h"

struct wisp_history {
    struct wisp_buffer file_header;
    struct wisp_buffer older, newer; /* each starts with a segment */
    uint32_t segment, sequence;      /* of the last chunk that was kept */
    bool lacks_start, lacks_end;
};

/* Reads the file's header, or else the next chunk, from wisprof's own writer into `piece`. False at the end. */
bool wisp_read_piece(int fd, bool is_first, struct wisp_buffer *piece);
void wisp_history_add(struct wisp_history *history, const struct wisp_buffer *piece);
/* Writes a complete recording. False with errno. */
bool wisp_history_save(const struct wisp_history *history, int fd);
void wisp_history_free(struct wisp_history *history);
