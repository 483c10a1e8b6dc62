/* gzip compression, an optional part. */
#pragma once

#include "base/util.h"

/* A build without zlib writes the bytes as they are. False when out of memory; a failed write shows on the stream. */
bool wisp_write_gzip(FILE *out, struct wisp_bytes bytes);
