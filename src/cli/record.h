/* `record`, for a caller that has parsed the options itself. */
#pragma once

#include "cli/record_options.h"

/* Returns the exit status. */
int wisp_record(struct wisp_record_options *options);
