/* Zstandard decompression, an optional part. */
#pragma once

#include "base/util.h"

/* The method in a compressed ELF section's header. Older C libraries do not name it. */
#define WISP_ELFCOMPRESS_ZSTD 2

/* Exactly `size` bytes in memory from malloc. NULL if the input does not give them, or without libzstd. */
uint8_t *wisp_unzstd(struct wisp_bytes compressed, size_t size);
