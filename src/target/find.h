/* Finds a process by its name, and waits for one to appear. */
#pragma once

#include "base/error.h"

/*
 * The name is a process's own, or that of the file that it was started as. Children that share their parent's name do
 * not count. It fails if several are there at the first look. `on_wait` is called once, if there is none yet.
 */
bool wisp_await_process(const char *name, void (*on_wait)(const char *name), uint32_t *pid, struct wisp_error *error);
