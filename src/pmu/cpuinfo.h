/* Reads /proc/cpuinfo, or a copy of it, for cores.c. */
#pragma once

#include "pmu/cores.h"

/* Fills in the cores that it lists, without their PMUs. Fails if it lists none, or is no such file. */
bool wisp_cpuinfo_read(const char *path, struct wisp_cores *cores, struct wisp_error *error);
