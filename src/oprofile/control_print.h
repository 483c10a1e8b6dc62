/* opcontrol's longer texts. `daemon` is NULL if none is running. */
#pragma once

#include "oprofile/daemon_link.h"
#include "oprofile/settings.h"

extern const char wisp_control_usage[];

void wisp_control_print_status(const struct wisp_op_settings *settings, const struct wisp_daemon_reply *daemon);
void wisp_control_print_android_status(const struct wisp_op_settings *settings, const struct wisp_daemon_reply *daemon);
/* For --verbose. */
void wisp_control_print_parameters(const struct wisp_op_settings *settings);
