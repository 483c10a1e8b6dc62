/* The agent's child, in a session of its own, with a pipe for each stream. It runs in the agent's own program. */
#pragma once

#include <sys/types.h>

#include "remote/wire.h"

/* The first argument is the command's name. Returns the exit status. */
typedef int wisp_command_runner(int count, char **arguments);

struct wisp_agent_job {
    /* To set. */
    struct wisp_buffer words; /* each with its NUL */
    char *app;                /* NULL, or the name of the process to profile */
    bool merges_errors;

    pid_t group; /* 0 until it starts */
    bool has_ended;
    uint8_t exit_status;
    int input, streams[WISP_STREAM_COUNT]; /* they never block */
};

/* False with errno. */
bool wisp_agent_job_start(struct wisp_agent_job *job, wisp_command_runner *run);
void wisp_agent_job_signal(const struct wisp_agent_job *job, int number);
/* Does not wait. */
void wisp_agent_job_reap(struct wisp_agent_job *job);
/* Asks it to end, and soon kills it and all that it started. */
void wisp_agent_job_abort(struct wisp_agent_job *job);
