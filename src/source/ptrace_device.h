/*
 * A stop cuts short a long read of /dev/zero or /dev/urandom, and programs such as dd count on getting all. The tracer
 * supplies the rest itself, so that nothing is left half done if it is killed.
 */
#pragma once

#include "base/util.h"

/* Fills the thread's memory as its descriptor `fd` would. Returns how many bytes: 0 for any other kind of file. */
uint64_t wisp_read_device_for(uint32_t tid, uint32_t fd, uint64_t address, uint64_t size);
