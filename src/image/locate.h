/* Finds the separate debug file of a binary. A file counts only if it is of the same build. */
#pragma once

#include "image/elf.h"

/* Looks where distributions install them, by build id. False if there is none. */
bool wisp_open_installed_debug_file(const struct wisp_elf *binary, struct wisp_elf *debug);
