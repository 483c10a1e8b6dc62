/*
 * A file that someone else may overwrite while it is being read, or a copy of one in memory.
 *
 * It is read with pread and never mapped, so a file that shrinks raises no SIGBUS. Once its size or time of change
 * differs from what it was at the opening, every read fails: bytes of two builds are never mixed. Any thread may read.
 */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/util.h"

struct wisp_file {
    int fd;          /* -1 for a copy in memory */
    uint8_t *memory; /* owned */
    uint64_t start;  /* in the descriptor's file, of which it may be a part */
    uint64_t size;
    struct stat opened;
    atomic_bool changed;
};

#define WISP_NO_FILE ((struct wisp_file){.fd = -1})

/* Opens a regular file and nothing else, without blocking. False with errno. */
bool wisp_file_open(struct wisp_file *file, const char *path);
/* Takes over memory from malloc. */
void wisp_file_from_memory(struct wisp_file *file, uint8_t *memory, size_t size);
void wisp_file_close(struct wisp_file *file);

static inline bool wisp_file_is_open(const struct wisp_file *file)
{
    return file->fd >= 0 || file->memory;
}

static inline bool wisp_file_holds(const struct wisp_file *file, uint64_t offset, uint64_t size)
{
    return offset <= file->size && size <= file->size - offset;
}

/* Looks at the file again. */
bool wisp_file_has_changed(struct wisp_file *file);
bool wisp_file_read(struct wisp_file *file, uint64_t offset, void *bytes, size_t size);
/* Reads into memory from malloc and adds a NUL. NULL if that fails, or if `size` is above `limit`. */
uint8_t *wisp_file_load(struct wisp_file *file, uint64_t offset, uint64_t size, size_t limit);
/* Goes on from `*crc` over a range of the file. */
bool wisp_file_crc32(struct wisp_file *file, uint64_t offset, uint64_t size, uint32_t *crc);
