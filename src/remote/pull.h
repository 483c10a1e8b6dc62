/* Brings images whose names the lean build could not read from a target into the cache of builds. */
#pragma once

#include "recording/model.h"
#include "remote/remote.h"

/* `size` is 0 if it is cached already, or has nothing to add. A failure is a `no-symbols` finding. */
bool wisp_pull_image(struct wisp_remote *remote, const struct wisp_image_entry *image, uint64_t *size,
                     struct wisp_error *error);
