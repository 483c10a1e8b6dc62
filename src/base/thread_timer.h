/* A timer whose signal goes to the thread that made it. */
#pragma once

#include <stdbool.h>
#include <time.h>

/* It is not yet set. False with errno. */
bool wisp_make_thread_timer(clockid_t clock, int signal, timer_t *timer);
