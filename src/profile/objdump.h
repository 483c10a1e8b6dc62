/* Which programs on PATH may disassemble a file. */
#pragma once

#include "base/interner.h"
#include "image/elf.h"

/* Fills an empty interner with their names, the likeliest first. False when out of memory. */
bool wisp_list_objdumps(const struct wisp_elf *elf, struct wisp_interner *names);
/* objdump's name for the file's architecture, or NULL. */
const char *wisp_objdump_machine(const struct wisp_elf *elf);
/* The GNU triplet of Debian's toolchain for the file, for messages. NULL if the architecture is not known. */
const char *wisp_usual_triplet(const struct wisp_elf *elf);
