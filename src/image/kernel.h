/*
 * Names for kernel addresses, from /proc/kallsyms and /proc/modules. Reading them takes tens of milliseconds, so load
 * this only when a kernel frame needs a name. For one thread.
 */
#pragma once

#include "image/symbols.h"

enum wisp_kernel_visibility {
    WISP_KERNEL_VISIBLE,
    WISP_KERNEL_ADDRESSES_HIDDEN, /* kallsyms shows zeros */
    WISP_KERNEL_NO_KALLSYMS,
};

/* The kernel itself, or a module. */
struct wisp_kernel_part {
    const char *name; /* [kernel], or the module's in brackets */
    bool is_module;
    uint64_t start, end;
    struct wisp_build_id build_id;
    bool build_id_read;
};

struct wisp_kernel;

/* `proc` is where procfs is mounted. NULL when out of memory. */
struct wisp_kernel *wisp_kernel_load(const char *proc);
void wisp_kernel_free(struct wisp_kernel *kernel);
enum wisp_kernel_visibility wisp_kernel_visibility(const struct wisp_kernel *kernel);

/* Of the kernel itself. It is known even where the symbols are not. */
struct wisp_bytes wisp_kernel_build_id(struct wisp_kernel *kernel);
/* Fills in the build id of a part of the running kernel. A zeroed part is the kernel itself. */
void wisp_kernel_read_build_id(struct wisp_kernel_part *part);
/* Where the kernel's own code starts. */
uint64_t wisp_kernel_start(const struct wisp_kernel *kernel);
/* The part that holds an address, or NULL. */
const struct wisp_kernel_part *wisp_kernel_part_at(struct wisp_kernel *kernel, uint64_t address);
/* kallsyms gives no sizes, so a function reaches to the next symbol of its part. */
bool wisp_kernel_find(struct wisp_kernel *kernel, const struct wisp_kernel_part *part, uint64_t address,
                      struct wisp_symbol *symbol);
/* Whether modules were loaded or unloaded since. */
bool wisp_kernel_is_outdated(const struct wisp_kernel *kernel);
