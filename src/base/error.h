/*
 * Errors as values. A function that can fail returns false or NULL and fills in the caller's struct wisp_error, which
 * needs no allocation. An error is a finding that stopped the work; its id is empty if none of the table applies.
 */
#pragma once

#include "base/finding.h"

struct wisp_error {
    struct wisp_finding finding;
};

/* All three return false, so that `return wisp_fail(...)` ends a function. */
bool wisp_fail(struct wisp_error *error, const char *format, ...) WISP_PRINTF(2, 3);
/* Appends the text of the current errno. */
bool wisp_fail_errno(struct wisp_error *error, const char *format, ...) WISP_PRINTF(2, 3);
bool wisp_fail_memory(struct wisp_error *error);
