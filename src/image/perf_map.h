/*
 * Names for generated code, from the /tmp/perf-PID.map that a JIT compiler appends "START SIZE NAME" lines to. Where
 * two lines cover an address, the later one holds. Names stay in the file until they are asked for. For one thread.
 *
 * Anyone can write in /tmp, so the file counts only if it is a regular one with no other name, belongs to the process's
 * user or to root, and was written since the process started.
 */
#pragma once

#include "image/symbols.h"

struct wisp_perf_map;

/*
 * The file need not exist yet. It is sought in the process's own /tmp, under the id that the process has there.
 * `started_after` is by the wall clock, for a process that has ended already. NULL when out of memory.
 */
struct wisp_perf_map *wisp_perf_map_new(uint32_t pid, uint64_t started_after);
void wisp_perf_map_free(struct wisp_perf_map *map);

/* Reads the lines that have been added. */
void wisp_perf_map_update(struct wisp_perf_map *map);
/* A number for the line that covers the address, or 0. */
uint32_t wisp_perf_map_find(const struct wisp_perf_map *map, uint64_t address);
/* The name is valid until the next call. False if the line can no longer be read. */
bool wisp_perf_map_read(struct wisp_perf_map *map, uint32_t number, struct wisp_symbol *symbol);
