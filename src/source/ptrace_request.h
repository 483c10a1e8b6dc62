/* The ptrace system call, alike with every C library. All requests for a thread must come from the one that attached.
 */
#pragma once

#include <linux/ptrace.h>
#include <sys/syscall.h>

#include "base/util.h"

/* False with errno. */
static inline bool wisp_ptrace(long request, uint32_t tid, uintptr_t address, uintptr_t data)
{
    return syscall(SYS_ptrace, request, (long)tid, address, data) == 0;
}
