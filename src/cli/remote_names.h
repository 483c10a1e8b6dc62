/* After a remote recording: pulls the hot images whose names the lean build could not read, and says so. */
#pragma once

#include "profile/profile.h"
#include "remote/remote.h"

void wisp_pull_missing_names(struct wisp_remote *remote, const struct wisp_profile *profile, bool is_quiet);
