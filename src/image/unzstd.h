/* Zstandard decompression, an optional part. */
#pragma once

#include "base/util.h"

/* The method in a compressed ELF section's header. Older C libraries do not name it. */
#define WISP_ELFCOMPRESS_ZSTD 2

/* Exactly `size` bytes in memory from malloc. NULL if the input does not give them, or without libzstd. */
uint8_t *wisp_unzstd(struct wisp_bytes compressed, size_t size);

/* One stream that arrives in pieces. */
struct wisp_unzstd_stream;

/* NULL without libzstd, or when out of memory. */
struct wisp_unzstd_stream *wisp_unzstd_open(void);
/* Uses up some of `input`, and fills at most `*size` bytes of `output`, whose count it leaves there. False for damage.
 */
bool wisp_unzstd_continue(struct wisp_unzstd_stream *stream, struct wisp_bytes *input, void *output, size_t *size);
void wisp_unzstd_close(struct wisp_unzstd_stream *stream);
