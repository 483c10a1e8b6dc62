/* Imports what perf and simpleperf record, through the decoder and the recorder of live runs. */
#pragma once

#include "import/feed.h"
#include "import/machine.h"
#include "recording/writer.h"

bool wisp_is_perf_data(struct wisp_bytes start);
/* Finishes the recording. `folder` is the one that holds the file and its data.N, or -1. */
bool wisp_import_perf(struct wisp_feed *feed, int folder, const struct wisp_places *places, struct wisp_writer *writer,
                      struct wisp_error *error);
