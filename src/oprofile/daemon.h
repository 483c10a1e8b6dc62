/* The daemon: it samples the whole system into a session while it is told to, and answers orders (daemon_link.h). */
#pragma once

#include "oprofile/settings.h"

/*
 * Returns in the caller's process once the daemon is ready, or has failed. Unless `is_paused`, it samples from the
 * start. Notices and errors go to standard error.
 */
bool wisp_daemon_launch(const struct wisp_op_settings *settings, bool is_paused);
