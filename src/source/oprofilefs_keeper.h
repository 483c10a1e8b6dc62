/* A small process that outlives this one just long enough to tidy up after it, whatever signal ended it. */
#pragma once

#include "base/system.h"

/* Zero-initialise. */
struct wisp_keeper {
    pid_t pid;
    int lifeline;
};

/*
 * `tidy` sees memory as it is now and no descriptor but `kept_fd`, and must neither allocate nor take a lock. If no
 * process can be made, nobody tidies up.
 */
void wisp_keeper_start(struct wisp_keeper *keeper, int kept_fd, void (*tidy)(const void *context), const void *context);
/* Ends it without its tidying. */
void wisp_keeper_dismiss(struct wisp_keeper *keeper);
