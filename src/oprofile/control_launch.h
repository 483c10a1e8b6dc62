/* The programs that opcontrol runs. */
#pragma once

#include "oprofile/settings.h"

/* Starts oprofiled, paused, and waits until it is ready. With a `verbosity`, it prints the command line first. */
bool wisp_control_launch(const struct wisp_op_settings *settings, const char *verbosity, struct wisp_error *error);
/* Loads the oprofile driver, if it is a module and the kernel has nothing better. */
void wisp_control_load_driver(void);
