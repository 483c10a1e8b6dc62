/*
 * The kernel's copy of a stack stops at a page that the program never touched, as in a big array that it uses only in
 * part. Reading such a page once maps the shared page of zeros there, at no cost in memory, and later copies go
 * through.
 */
#pragma once

#include "base/stack.h"

#define WISP_LONGEST_COPY (64 * WISP_KIB)

/* The page at which the copy stopped; 0 if it did not stop at one. The top of a stack looks the same as a gap. */
uint64_t wisp_stack_gap(const struct wisp_memory *memory);
/* Reads a byte of each page from `gap` on, as far as a copy could reach. False if there is none. */
bool wisp_fill_stack_gap(uint32_t tid, const struct wisp_memory *memory, uint64_t gap);
