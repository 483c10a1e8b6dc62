#include "source/ptrace_device.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#define BLOCK_SIZE (64 * WISP_KIB)

enum {
    PROC_PATH_SIZE = 48,
    MEMORY_DEVICES = 1,
    DEVICE_ZERO = 5,
    DEVICE_FULL = 7,
    DEVICE_RANDOM = 8,
    DEVICE_URANDOM = 9
};

static bool is_endless(const struct stat *file)
{
    unsigned device = minor(file->st_rdev);
    return S_ISCHR(file->st_mode) && major(file->st_rdev) == MEMORY_DEVICES &&
           (device == DEVICE_ZERO || device == DEVICE_FULL || device == DEVICE_RANDOM || device == DEVICE_URANDOM);
}

uint64_t wisp_read_device_for(uint32_t tid, uint32_t fd, uint64_t address, uint64_t size)
{
    char path[PROC_PATH_SIZE];
    struct stat file;
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fd/%" PRIu32, tid, fd);
    if (stat(path, &file) != 0 || !is_endless(&file))
        return 0;
    WISP_SCOPED_FD device = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    WISP_SCOPED_MEMORY void *block = malloc(BLOCK_SIZE);
    uint64_t done = 0;
    while (block && done < size) {
        ssize_t count = read(device, block, (size_t)WISP_MIN(size - done, BLOCK_SIZE));
        struct iovec here = {block, (size_t)count};
        struct iovec there = {(void *)(uintptr_t)(address + done), (size_t)count};
        ssize_t written = count > 0 ? process_vm_writev((pid_t)tid, &here, 1, &there, 1, 0) : 0;
        if (written <= 0)
            break;
        done += (uint64_t)written;
    }
    return done;
}
