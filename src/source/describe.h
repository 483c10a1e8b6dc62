/* Makes the raw events that describe processes which were running before the source started, from /proc. */
#pragma once

#include "recording/raw.h"

/* The names of its threads, and its executable mappings. */
void wisp_describe_process(uint32_t pid, uint64_t time, const struct wisp_raw_sink *sink);
void wisp_describe_mappings(uint32_t pid, uint64_t time, const struct wisp_raw_sink *sink);
void wisp_describe_all_processes(uint64_t time, const struct wisp_raw_sink *sink);
