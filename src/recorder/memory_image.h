/* Copies an image out of memory, for those that have no file. Each leaves elf->file open if it succeeds. */
#pragma once

#include "image/elf.h"
#include "image/mapped.h"

/* The vDSO and its like. */
void wisp_copy_builtin_image(const char *name, const struct wisp_mapped_file *mapped, struct wisp_elf *elf);
/* What a process has mapped of a file that is gone: its code, unwind tables and exported names. */
void wisp_copy_mapped_image(const struct wisp_mapped_file *mapped, struct wisp_elf *elf);
