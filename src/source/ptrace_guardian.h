/*
 * Before Linux 3.4 a tracer needs SIGSTOP, and one that is on its way when the tracer goes leaves the program stopped.
 * The guardian is a process that outlives the tracer, even through kill -9, and sends SIGCONT where that has happened.
 */
#pragma once

#include <sys/types.h>

#include "base/util.h"

enum wisp_ward {
    WISP_WARD_NONE,
    WISP_WARD_RUNNING,
    WISP_WARD_SUSPENDED, /* by job control, so it should stay stopped */
};

/* Zero-initialise. One that was not started does nothing. */
struct wisp_guardian {
    pid_t pid;
    int lifeline;
    uint8_t *wards; /* by pid, in memory that both share */
    size_t pid_limit;
};

/* Call it while there are no other threads. False with errno. */
bool wisp_guardian_start(struct wisp_guardian *guardian);
void wisp_guardian_note(struct wisp_guardian *guardian, uint32_t pid, enum wisp_ward ward);
/* Once the tracer's thread has ended: lets the guardian do its work, and waits for it. */
void wisp_guardian_finish(struct wisp_guardian *guardian);
