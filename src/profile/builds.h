/* Makes the builds of a merged recording look like one, for views that go by names and have no use for addresses. */
#pragma once

#include "profile/profile.h"

/*
 * Frames then refer to one image for each path, and within it to one function for each name and one entry for each
 * line. Their offsets mean nothing afterwards. False when out of memory.
 */
bool wisp_unite_builds(struct wisp_profile *profile);
