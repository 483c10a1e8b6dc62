/* What `record` and `stat` have in common on the command line: the target, and how long to measure it. */
#pragma once

#include "cli/options.h"
#include "target/supervise.h"

/* For -p and -a. */
bool wisp_take_target(struct wisp_target *target, const struct wisp_argument *argument, struct wisp_error *error);
/* Once all else is checked: finds the process that -p named, however long it takes to appear. */
bool wisp_settle_target(struct wisp_target *target, struct wisp_error *error);
/* For an option whose seconds must be more than 0. */
bool wisp_take_duration(const struct wisp_argument *argument, uint64_t *nanoseconds, struct wisp_error *error);
