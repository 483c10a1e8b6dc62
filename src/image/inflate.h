/* zlib decompression, an optional part. */
#pragma once

#include "base/util.h"

/* Exactly `size` bytes in memory from malloc. NULL if the input does not give them, or if this build has no zlib. */
uint8_t *wisp_inflate(struct wisp_bytes compressed, size_t size);
