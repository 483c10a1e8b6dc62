/* The reader's time of day. A lean build has UTC, since time zones would take 6 KiB. */
#pragma once

#include <stdbool.h>
#include <time.h>

bool wisp_local_time(time_t seconds, struct tm *parts);
