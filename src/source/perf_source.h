/* The perf_event source, behind source.h. */
#pragma once

#include "source/source.h"

struct wisp_source *wisp_perf_source_open(struct wisp_sampling *sampling, struct wisp_findings *findings,
                                          struct wisp_error *error);

/* Whether this kernel can copy user stacks into samples, on an architecture that wisprof can unwind. */
bool wisp_perf_copies_stacks(void);
