/* Reads a perf event of the calling thread with no system call, from its counter and the page that the kernel keeps. */
#pragma once

#include "counters/registers.h"
#include "pmu/count.h"

/*
 * False unless the event is on a counter that user mode may read. The times are those of the kernel's last visit; as
 * both have run since, their difference is exact.
 */
bool wisp_read_in_user_mode(const volatile struct perf_event_mmap_page *page, wisp_counter_reader *read_counter,
                            struct wisp_reading *reading);
