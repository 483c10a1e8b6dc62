/*
 * The frames between the workstation and the agent on a target. Both are of one release, so this is no stable format.
 *
 * A frame is one line: a mark, its kind, and its bytes with those escaped that a terminal or an old adb would alter. So
 * frames pass a shell that is not binary-safe, and whatever else that shell prints can be told from them.
 */
#pragma once

#include "base/buffer.h"

/* Raise the number with any change here. */
#define WISP_WIRE_GREETING WISPROF_VERSION ", protocol 1"
/* The agent's name starts so only when it is a copy that should remove itself. */
#define WISP_AGENT_PREFIX ".wisprof-"
/* What a job gives to -o, to write the stream WISP_STREAM_FILE. */
#define WISP_AGENT_FILE "/dev/fd/3"

enum {
    WISP_AGENT_FILE_FD = 3,
    WISP_LARGEST_FRAME = 16384,
    WISP_USUAL_PATIENCE = 30 /* seconds of silence, after which either end takes the link for lost */
};

enum wisp_stream {
    WISP_STREAM_OUTPUT,
    WISP_STREAM_ERRORS,
    WISP_STREAM_FILE,
    WISP_STREAM_COUNT
};

enum wisp_frame_kind {
    WISP_FRAME_PULSE = '.', /* from both ends, each second */

    /* From the agent. */
    WISP_FRAME_STREAM = '0', /* plus an enum wisp_stream */
    WISP_FRAME_HELLO = 'h',  /* the greeting */
    WISP_FRAME_HUNGRY = 'i', /* the last input was taken */
    WISP_FRAME_EXIT = 'x',   /* a byte: the status. The streams have ended */
    WISP_FRAME_IMAGE = 'f',  /* the next part; an empty one ends it */

    /* From the workstation. */
    WISP_FRAME_WORDS = 'W',    /* more of the job's arguments, each with its NUL */
    WISP_FRAME_APP = 'A',      /* the name of a process to wait for, and to give to the job as -p */
    WISP_FRAME_PATIENCE = 'T', /* seconds, as text */
    WISP_FRAME_START = 'S',    /* a byte: whether errors go into the output, which keeps their order */
    WISP_FRAME_INPUT = 'I',    /* an empty one ends it. The next may follow only when the agent is hungry */
    WISP_FRAME_SIGNAL = 'K',   /* a byte: an index into wisp_wire_signals */
    WISP_FRAME_CLOSE = 'C',    /* a byte: a stream that has lost its reader */
    WISP_FRAME_PULL = 'P',     /* the path of an image, which is sent if it has MiniDebugInfo */
    WISP_FRAME_BYE = 'B',
};

/* The signals that travel, since their numbers differ between architectures. It ends with 0. */
extern const int wisp_wire_signals[];

struct wisp_wire_frame {
    int kind;
    const uint8_t *data; /* a NUL follows it */
    size_t size;
};

/* The receiving end. Set `fd`, and zero the rest. */
struct wisp_wire {
    int fd;
    size_t start, end;
    uint8_t bytes[4 * WISP_LARGEST_FRAME];
};

void wisp_put_frame(struct wisp_buffer *buffer, int kind, const void *data, size_t size);

/* Reads once, which ends the life of earlier lines. False at the end of the input. */
bool wisp_wire_fill(struct wisp_wire *wire);
/* Takes the next whole line. One that is no frame comes as its text, with kind 0. False if there is none yet. */
bool wisp_wire_next(struct wisp_wire *wire, struct wisp_wire_frame *frame);
