/*
 * Where opcontrol keeps its settings: /root/.oprofile/daemonrc. On Android, and where that file cannot be written, they
 * go to the daemon's folder instead, and last until the next boot. For root.
 */
#pragma once

#include "oprofile/settings.h"

void wisp_daemonrc_defaults(struct wisp_op_settings *settings);
/* Starts from the defaults. A missing file is no failure. */
bool wisp_daemonrc_load(struct wisp_op_settings *settings, struct wisp_error *error);
/* The same for any file. */
bool wisp_daemonrc_read(const char *path, struct wisp_op_settings *settings, struct wisp_error *error);
bool wisp_daemonrc_exists(void);
/* The old text stays whole until the new one is. */
bool wisp_daemonrc_store(const char *text, struct wisp_error *error);
