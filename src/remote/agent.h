/*
 * The target's end of a remote run. It speaks frames on standard input and output, runs one of wisprof's commands in a
 * child, and then serves images. When the link ends or falls silent before that command does, it ends every process
 * that the command started.
 */
#pragma once

#include "remote/agent_job.h"

/* Returns the exit status. */
int wisp_serve_as_agent(wisp_command_runner *run);
