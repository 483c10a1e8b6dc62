/* Imports a file that was just converted and needs no revision, by copying the result. Only in the full build. */
#pragma once

#include "pipeline/import.h"

/* Fills in the import's samples and findings. Names are judged by the sampled functions, not by their callers. */
bool wisp_survey_converted(const struct wisp_opened_input *input, struct wisp_import *import, struct wisp_error *error);
/* Returns an errno, or 0. */
int wisp_copy_converted(const struct wisp_opened_input *input, int out, uint64_t *size);
