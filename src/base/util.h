/* Small things that every folder uses: units, array sizes, and resources tied to a scope. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WISP_KIB ((size_t)1024)
#define WISP_MIB (1024 * WISP_KIB)

#define WISP_NS_PER_US UINT64_C(1000)
#define WISP_NS_PER_MS UINT64_C(1000000)
#define WISP_NS_PER_SECOND UINT64_C(1000000000)

#define WISP_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
/* Both may evaluate an argument twice. */
#define WISP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define WISP_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort. */
#define WISP_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define WISP_PRINTF(format_index, first_argument) __attribute__((format(printf, format_index, first_argument)))

/* Bytes that belong to someone else. */
struct wisp_bytes {
    const uint8_t *data;
    size_t size;
};

/* Closes *fd if it is open and marks it closed. Keeps errno. */
static inline void wisp_drop_fd(int *fd)
{
    int keep = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = keep;
}

static inline void wisp_drop_memory(void *pointer_to_pointer)
{
    free(*(void **)pointer_to_pointer);
}

static inline void wisp_drop_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

/* Initialise these at the declaration. Close a file that was written by hand, since that close can fail. */
#define WISP_SCOPED(drop) __attribute__((cleanup(drop)))
#define WISP_SCOPED_FD WISP_SCOPED(wisp_drop_fd) int
#define WISP_SCOPED_STREAM WISP_SCOPED(wisp_drop_stream) FILE
#define WISP_SCOPED_MEMORY WISP_SCOPED(wisp_drop_memory)

/* Hands a descriptor out of its scope. */
static inline int wisp_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline double wisp_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0.0;
}

static inline double wisp_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)WISP_NS_PER_SECOND;
}
