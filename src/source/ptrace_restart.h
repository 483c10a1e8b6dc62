/*
 * Hides the tracing from system calls that the kernel does not restart, such as epoll_wait.
 *
 * They fail with EINTR when a stop comes just as the thread goes to sleep, or when a signal arrives that the program
 * ignores and that only its tracer would see. They are then made again. A signal with a handler still gives EINTR.
 */
#pragma once

#include "source/ptrace_registers.h"

struct wisp_system_call_site {
    uint64_t return_address, sp, number;
    uint64_t argument; /* the first, which ARM overwrites with the result */
};

/* For one thread. Zero-initialise. */
struct wisp_restarts {
    struct wisp_system_call_site rewound; /* at the last stop */
    struct wisp_system_call_site handled; /* the last call that a signal handler interrupted */
};

/* Call it at each stop on the way to user mode. `signal` is about to be delivered, or is 0. */
void wisp_restart_interrupted_call(struct wisp_stopped_thread *thread, int signal, struct wisp_restarts *restarts);
bool wisp_is_in_system_call(const struct wisp_stopped_thread *thread);
