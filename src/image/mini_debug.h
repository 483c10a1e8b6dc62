/* MiniDebugInfo, an optional part: a small ELF file inside a stripped one, with the symbols that it does not export. */
#pragma once

#include "image/elf.h"

#define WISP_MINI_DEBUG_SECTION ".gnu_debugdata"

/* Whether the binary has such a file, and this build may read it. */
bool wisp_has_mini_debug(const struct wisp_elf *binary);
/* Unpacks it into memory from malloc; close it, then free it. NULL if there is none, or without liblzma. */
struct wisp_elf *wisp_open_mini_debug(struct wisp_elf *binary);
