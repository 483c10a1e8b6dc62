/* Opens whatever a command was given as its recording, and loads it. */
#pragma once

#include "profile/profile.h"

/* "-" is standard input. Free the profile even after a failure. */
bool wisp_load_file(struct wisp_profile *profile, const char *path, const struct wisp_load_options *options,
                    struct wisp_error *error);
