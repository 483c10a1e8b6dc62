#include "image/file.h"

#include <fcntl.h>
#include <string.h>

#include "base/hash.h"
#include "base/system.h"

static bool is_regular(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status->st_mode);
}

bool wisp_file_open(struct wisp_file *file, const char *path)
{
    *file = WISP_NO_FILE;
    /* Merely opening a device can act on it, so look first. */
    if (stat(path, &file->opened) != 0 || !is_regular(&file->opened))
        return false;
    WISP_SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &file->opened) != 0 || !is_regular(&file->opened))
        return false;
    file->fd = wisp_take_fd(&fd);
    file->size = (uint64_t)file->opened.st_size;
    return true;
}

void wisp_file_from_memory(struct wisp_file *file, uint8_t *memory, size_t size)
{
    *file = WISP_NO_FILE;
    file->memory = memory;
    file->size = size;
}

void wisp_file_close(struct wisp_file *file)
{
    wisp_drop_fd(&file->fd);
    free(file->memory);
    *file = WISP_NO_FILE;
}

bool wisp_file_has_changed(struct wisp_file *file)
{
    struct stat now;
    if (file->fd >= 0 && !file->changed && fstat(file->fd, &now) == 0 &&
        (now.st_size != file->opened.st_size ||
         wisp_timespec_ns(now.st_mtim) != wisp_timespec_ns(file->opened.st_mtim)))
        file->changed = true;
    return file->changed;
}

bool wisp_file_read(struct wisp_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (!wisp_file_holds(file, offset, size))
        return false;
    if (file->memory) {
        memcpy(bytes, file->memory + offset, size);
        return true;
    }
    bool was_read = !file->changed && wisp_read_at(file->fd, file->start + offset, bytes, size);
    return !wisp_file_has_changed(file) && was_read;
}

uint8_t *wisp_file_load(struct wisp_file *file, uint64_t offset, uint64_t size, size_t limit)
{
    if (size > limit || !wisp_file_holds(file, offset, size))
        return NULL;
    uint8_t *bytes = malloc((size_t)size + 1);
    if (!bytes || !wisp_file_read(file, offset, bytes, (size_t)size)) {
        free(bytes);
        return NULL;
    }
    bytes[size] = '\0';
    return bytes;
}

bool wisp_file_crc32(struct wisp_file *file, uint64_t offset, uint64_t size, uint32_t *crc)
{
    uint8_t block[16 * WISP_KIB];
    for (uint64_t done = 0; done < size; done += sizeof(block)) {
        size_t part = (size_t)WISP_MIN(size - done, sizeof(block));
        if (!wisp_file_read(file, offset + done, block, part))
            return false;
        *crc = wisp_crc32(*crc, block, part);
    }
    return true;
}
