/* Undoes gzip for the tables that are compiled in. The lean builds and the counter library cannot have zlib. */
#pragma once

#include "base/util.h"

/* `packed` is a gzip file with no name or other extra in its header. False unless it gives exactly `size` bytes. */
bool wisp_unpack(struct wisp_bytes packed, char *out, size_t size);
